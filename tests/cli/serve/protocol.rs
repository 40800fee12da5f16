//! The replies that OTLP requires, and the limits.

use std::io::Write;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use prost::Message;
use serde_json::json;
use tonic::Code;

use super::daemon::{Daemon, JSON, PROTOBUF, answer, rest, status};
use super::spans::{attribute, gzip, model_call, model_calls, nested, over_grpc, request, text};
use crate::support::Home;

#[test]
fn an_empty_request_is_a_success() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    for signal in ["traces", "logs", "metrics"] {
        let path = format!("/v1/{signal}");
        assert_eq!(answer(daemon.post(&path, JSON, "{}")), (200, json!({})));
        let response = daemon.post(&path, PROTOBUF, "").send().unwrap();
        assert_eq!(response.headers()["content-type"], PROTOBUF);
        assert_eq!((response.status().as_u16(), response.bytes().unwrap().len()), (200, 0));
    }
}

#[test]
fn one_bad_record_does_not_cost_its_batch() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let batch = |session| {
        let mut spans: Vec<_> = (0..3).map(|number| model_call(session, number)).collect();
        spans[1].attributes.push(attribute("deep", nested(40)));
        request(spans)
    };
    let over_http = daemon.post("/v1/traces", PROTOBUF, batch(1).encode_to_vec()).send().unwrap();
    let over_http = ExportTraceServiceResponse::decode(over_http.bytes().unwrap()).unwrap();
    assert_eq!(over_http, over_grpc(&daemon, batch(2), false).unwrap());
    let partial = over_http.partial_success.unwrap();
    assert_eq!(partial.rejected_spans, 1);
    assert!(partial.error_message.starts_with("record 2: "), "{partial:?}");
    assert_eq!(daemon.total("model_calls"), 4.0);

    let logs = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [{}, {"attributes": 7}]}]}]});
    let (status, reply) = answer(daemon.post("/v1/logs", JSON, logs.to_string()));
    assert_eq!((status, &reply["partialSuccess"]["rejectedLogRecords"]), (200, &json!("1")));
}

#[test]
fn a_string_that_is_not_utf8_costs_nothing() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let mut span = model_call(1, 0);
    span.attributes.push(attribute("note", text("cut ~")));
    let mut body = request(vec![span]).encode_to_vec();
    *body.iter_mut().rfind(|byte| **byte == b'~').unwrap() = 0xC3;
    assert_eq!(status(daemon.post("/v1/traces", PROTOBUF, body)), 200);
    assert_eq!(daemon.total("model_calls"), 1.0);
}

#[test]
fn json_may_spell_a_span_in_any_legal_way() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let spans = json!([{
        "traceId": "0000000000000000000000000000ABCD", "spanId": "00000000000000AB",
        "parentSpanId": "", "name": "chat", "kind": 3, "status": null, "events": null,
        "startTimeUnixNano": 1_772_323_200_000_000_000_u64, "endTimeUnixNano": "1772323201000000000",
        "fieldOfTheFuture": {"a": [1]},
        "attributes": [
            {"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}},
            {"key": "gen_ai.usage.input_tokens", "value": {"intValue": 10}},
            {"key": "gen_ai.usage.output_tokens", "value": {"intValue": "7"}},
            {"key": "temperature", "value": {"doubleValue": "NaN"}},
            {"key": "empty", "value": {}},
            {"key": "none", "value": {"arrayValue": {}}},
            {"key": "absent"},
        ],
    }]);
    let body = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).to_string();
    let request = daemon.post("/v1/traces", "application/json; charset=utf-8", body);
    assert_eq!(answer(request), (200, json!({})));
    let session = daemon.api("sessions/0000000000000000000000000000abcd");
    assert_eq!(session["metrics"]["output_tokens"], 7);
    assert_eq!(session["started_at"], "2026-03-01T00:00:00.000Z");
}

#[test]
fn a_request_that_cannot_be_read_is_refused_with_the_cause() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let post = |content_type, body: &str| daemon.post("/v1/traces", content_type, body);
    for (request, expected, cause) in [
        (post(JSON, r#"{"resourceSpans": ["#), 400, "cannot decode the traces"),
        (post(JSON, &"[".repeat(100_000)), 400, "cannot decode the traces"),
        (post(JSON, "{}").header("content-encoding", "gzip"), 400, "not valid gzip"),
        (post(JSON, "{}").header("content-encoding", "zstd"), 400, "not valid zstd"),
        (post(JSON, "{}").header("content-encoding", "br"), 415, "Content-Encoding"),
        (post("text/plain", "{}"), 415, "Content-Type"),
        (post(JSON, "{\n\"resourceSpans\": [],\n}"), 400, "line 3"),
        (post(JSON, r#"{"resourceLogs": [{}]}"#), 400, "/v1/logs"),
        (daemon.get("/v1/traces"), 405, "POST"),
        (daemon.post("/traces", JSON, "{}"), 404, "/v1/traces"),
    ] {
        let (status, body) = answer(request);
        assert!(status == expected && body["message"].to_string().contains(cause), "{body}");
    }
    let (_, warning) = answer(post(JSON, r#"{"batches": []}"#));
    assert!(
        warning["partialSuccess"]["errorMessage"].to_string().contains("not OTLP"),
        "{warning}"
    );
    let whole = model_calls(1, 3).encode_to_vec();
    assert_eq!(status(daemon.post("/v1/traces", PROTOBUF, &whole[..whole.len() - 1])), 400);
    assert_eq!(daemon.api("sessions"), json!([]));
}

#[test]
fn more_than_64_mib_is_refused_for_good_and_a_large_request_is_taken() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let padded = |mib: usize| {
        let mut span = model_call(mib as u64, 0);
        span.attributes.push(attribute("padding", Value::BytesValue(vec![0; mib << 20])));
        request(vec![span])
    };
    assert_eq!(status(daemon.post("/v1/traces", PROTOBUF, padded(64).encode_to_vec())), 413);
    let bomb = daemon.post("/v1/traces", PROTOBUF, gzip(&vec![0; 1 << 20]).repeat(65));
    assert_eq!(status(bomb.header("content-encoding", "gzip")), 413);
    for is_gzip in [false, true] {
        let refusal = over_grpc(&daemon, padded(64), is_gzip).unwrap_err();
        assert_eq!((refusal.code(), refusal.details()), (Code::ResourceExhausted, &[][..]));
    }
    over_grpc(&daemon, padded(20), false).unwrap();
    assert_eq!(daemon.total("model_calls"), 1.0);
}

#[test]
fn silent_and_stalled_connections_are_closed_and_hold_nobody_up() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let (silent, mut half_a_head) = (daemon.connect(), daemon.connect());
    half_a_head.write_all(b"POST /v1/traces HTTP/1.1\r\nhost: loc").unwrap();
    let stalled = daemon.begin_request(60 << 20);
    assert_eq!(status(daemon.post("/v1/traces", PROTOBUF, model_calls(1, 1).encode_to_vec())), 200);

    assert!(rest(stalled).starts_with("HTTP/1.1 408"));
    assert_eq!([rest(silent), rest(half_a_head)], [""; 2]);
}

#[test]
fn zstd_is_taken_over_http_and_grpc_within_the_limit() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let pack = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let over_http =
        |body| status(daemon.post("/v1/traces", PROTOBUF, body).header("content-encoding", "zstd"));
    let grpc_status = |encoding: &str, message: Vec<u8>| {
        let frame = [&[1][..], &(message.len() as u32).to_be_bytes(), &message].concat();
        let path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
        let request = super::daemon::client().post(format!("http://{}{path}", daemon.grpc));
        let request =
            request.header("content-type", "application/grpc").header("grpc-encoding", encoding);
        // A refusal has its status in the headers, and a success in the trailers.
        let reply = request.body(frame).send().unwrap();
        reply
            .headers()
            .get("grpc-status")
            .map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()))
    };
    assert_eq!(over_http(pack(&model_calls(1, 2).encode_to_vec())), 200);
    assert_eq!(grpc_status("zstd", pack(&model_calls(2, 3).encode_to_vec())), Code::Ok);
    assert_eq!(daemon.total("model_calls"), 5.0);

    let bomb = pack(&vec![0; 1 << 20]).repeat(65);
    assert_eq!(over_http(bomb.clone()), 413);
    let refusals =
        ["zstd", "snappy", "identity"].map(|encoding| grpc_status(encoding, bomb.clone()));
    assert_eq!(refusals, [Code::ResourceExhausted, Code::Unimplemented, Code::InvalidArgument]);
}

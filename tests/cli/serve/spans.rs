//! Requests built with the generated OTLP types, which the daemon's own decoders must agree with.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_client::TraceServiceClient;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use tonic::codec::CompressionEncoding;

use super::daemon::Daemon;

pub fn attribute(key: &str, value: Value) -> KeyValue {
    let value = Some(AnyValue { value: Some(value) });
    KeyValue { key: key.to_owned(), value, ..KeyValue::default() }
}

pub fn text(text: &str) -> Value {
    Value::StringValue(text.to_owned())
}

pub fn nested(depth: usize) -> Value {
    (0..depth).fold(text("core"), |inner, _| {
        Value::ArrayValue(ArrayValue { values: vec![AnyValue { value: Some(inner) }] })
    })
}

/// A model call with one output token.
pub fn model_call(session: u64, number: u64) -> Span {
    let start = 1_772_323_200_000_000_000 + number * 1_000_000;
    Span {
        trace_id: (u128::from(session) + 1).to_be_bytes().to_vec(),
        span_id: (number + 1).to_be_bytes().to_vec(),
        name: "chat".to_owned(),
        start_time_unix_nano: start,
        end_time_unix_nano: start + 500_000,
        attributes: vec![
            attribute("gen_ai.operation.name", text("chat")),
            attribute("gen_ai.conversation.id", text(&format!("s{session}"))),
            attribute("gen_ai.usage.input_tokens", Value::IntValue(10)),
            attribute("gen_ai.usage.output_tokens", Value::IntValue(1)),
        ],
        ..Span::default()
    }
}

pub fn request(spans: Vec<Span>) -> ExportTraceServiceRequest {
    let scope_spans = vec![ScopeSpans { spans, ..ScopeSpans::default() }];
    let resource_spans = vec![ResourceSpans { scope_spans, ..ResourceSpans::default() }];
    ExportTraceServiceRequest { resource_spans }
}

pub fn model_calls(session: u64, count: u64) -> ExportTraceServiceRequest {
    request((0..count).map(|number| model_call(session, number)).collect())
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn over_grpc(
    daemon: &Daemon,
    request: impl tonic::IntoRequest<ExportTraceServiceRequest>,
    is_gzip: bool,
) -> Result<ExportTraceServiceResponse, tonic::Status> {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = TraceServiceClient::connect(format!("http://{}", daemon.grpc)).await.unwrap();
        let mut client =
            if is_gzip { client.send_compressed(CompressionEncoding::Gzip) } else { client };
        Ok(client.export(request).await?.into_inner())
    })
}

//! What is done a part at a time in a large store or a long run gives what the whole would.

use opentelemetry_proto::tonic::trace::v1::{Span, Status};
use prost::Message;
use serde_json::{Value, json};

use super::daemon::{Daemon, JSON, PROTOBUF, answer, status};
use super::spans::{attribute, model_call, request, text};
use crate::support::{Home, now};

/// Follows a route's cursor to its end, and gives the pages from the oldest.
fn pages(daemon: &Daemon, route: &str) -> Vec<Vec<Value>> {
    let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(query) = cursor {
        let reply = daemon.get(&format!("/api/v1/{route}{query}")).send().unwrap();
        cursor = reply
            .headers()
            .get("driftgate-cursor")
            .map(|it| format!("&cursor={}", it.to_str().unwrap()));
        pages.insert(0, serde_json::from_slice(&reply.bytes().unwrap()).unwrap());
    }
    pages
}

#[test]
fn a_long_list_is_the_same_whole_and_by_cursor() {
    let home = Home::new();
    // Seven sessions share each start, so that pages end among equals.
    let event = |number: u32| {
        let time = format!("2026-03-01T00:{:02}:{:02}Z", number / 7 / 60, number / 7 % 60);
        let event = json!({"type": "tool_call", "tool": "read", "time": time});
        json!({"session_id": format!("s{}", 9999 - number), "agent": "bot", "event": event})
            .to_string()
            + "\n"
    };
    home.write("in.jsonl", String::from_iter((0..4000).map(event)));
    home.ok("ingest in.jsonl");
    let daemon = Daemon::start(&home);
    let whole = daemon.api("sessions");
    let order = |it: &Value| (it["started_at"].to_string(), it["id"].to_string());
    let sessions = whole.as_array().unwrap();
    assert!(sessions.len() == 4000 && sessions.is_sorted_by(|a, b| order(a) < order(b)));
    let by_cursor = pages(&daemon, "sessions?limit=2100");
    assert_eq!(Vec::from_iter(by_cursor.iter().map(Vec::len)), [1900, 2100]);
    assert!(by_cursor.concat() == *sessions && home.json("sessions") == whole);
    assert_eq!(home.ok("sessions --format csv").lines().count(), 4001);
    let month = &daemon.api("metrics?by=month")[0];
    assert_eq!([&month["sessions"], &month["metrics"]["tool_calls"]], [4000; 2]);
    assert_eq!(daemon.api("metrics?by=session&limit=1")[0]["group"], sessions[3999]["id"]);
    assert_eq!(daemon.api("doctor")["agents"][0]["coverage"][0]["sessions"], 4000);
    assert_eq!(answer(daemon.get("/api/v1/sessions?cursor=1")).0, 400);
}

#[test]
fn decisions_are_the_same_whole_and_by_cursor() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    for agent in ["one", "other"] {
        let event = json!({"type": "tool_call", "tool": "read"});
        let body = json!({"session_id": agent, "agent": agent, "event": event}).to_string();
        assert_eq!(status(daemon.post("/api/v1/gate", JSON, body)), 200);
    }
    for command in ["halt one", "halt other", "resume one", "resume other", "halt one"] {
        home.ok(command);
    }
    let by_cursor = pages(&daemon, "decisions?agent=one&limit=2");
    assert_eq!(Vec::from_iter(by_cursor.iter().map(Vec::len)), [1, 2]);
    assert_eq!(json!(by_cursor.concat()), daemon.api("decisions?agent=one"));
}

/// The gate's replies other than `continue` to a run that only sends spans and asks after each. It reads
/// `healthy` files first, and then makes twelve more calls, which are all one failing command if it `loops`.
fn replies(config: &str, healthy: u64, loops: bool) -> Vec<String> {
    let home = Home::new();
    home.configure(&format!("gate.timeout_ms = 60000\n{config}"));
    let daemon = Daemon::start(&home);
    let start = (now().0 as u64 - 60_000) * 1_000_000;
    let call = |number: u64| {
        let fails = loops && number >= healthy;
        let (tool, arguments) = match fails {
            true => ("bash", json!({"command": "make"})),
            false => ("read", json!({"path": format!("{number}.rs")})),
        };
        let attributes = [
            ("gen_ai.operation.name", "execute_tool"),
            ("gen_ai.conversation.id", "s0"),
            ("gen_ai.tool.name", tool),
            ("gen_ai.tool.call.arguments", &arguments.to_string()),
        ];
        Span {
            name: format!("execute_tool {tool}"),
            start_time_unix_nano: start + number * 2_000_000,
            end_time_unix_nano: start + number * 2_000_000 + 1_000_000,
            attributes: attributes.map(|(key, value)| attribute(key, text(value))).into(),
            status: fails.then_some(Status { code: 2, message: "no".into() }),
            ..model_call(0, number)
        }
    };
    let send = |numbers: std::ops::Range<u64>| {
        let body = request(numbers.map(call).collect()).encode_to_vec();
        assert_eq!(status(daemon.post("/v1/traces", PROTOBUF, body)), 200);
        daemon.api("gate/s0")["decision"].as_str().unwrap().to_owned()
    };
    assert_eq!(send(0..healthy), "continue");
    let replies = (0..12).map(|at| format!("{at} {}", send(healthy + at..healthy + at + 1)));
    replies.filter(|reply| !reply.ends_with("continue")).take(2).collect()
}

#[test]
fn a_long_run_that_only_sends_spans_is_answered_as_a_short_one() {
    let short = replies("", 20, true);
    assert!(short[0].ends_with("warn") && short[1].ends_with("halt"), "{short:?}");
    assert_eq!(replies("", 1000, true), short);
    assert_eq!(replies("", 1000, false), [""; 0]);
    assert_eq!(replies("gate.budget.tool_calls = 1255", 1000, false), ["3 warn"]);
}

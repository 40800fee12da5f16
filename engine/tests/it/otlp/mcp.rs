//! Tools that are called through the Model Context Protocol.

use serde_json::{Value, json};

use super::records::{Record, agent, session, sessions, span, tool};
use crate::support::expect;

fn over_mcp(id: u64, parent: u64, kind: Value) -> Record {
    tool(id, parent, "get_issue").and(json!({"mcp.method.name": "tools/call"})).with("kind", kind)
}

#[test]
fn a_result_that_says_it_is_an_error_is_a_failure() {
    let errors = |result: &Value| {
        let call = tool(2, 1, "get_issue").and(json!({"gen_ai.tool.call.result": result}));
        session(&[call]).readings.value("tool_errors")
    };
    let error = json!({"content": [{"type": "text", "text": "No such issue"}], "isError": true});
    for result in [
        error.clone(),
        json!({"type": "json", "value": error}),
        json!({"result": error.to_string()}),
        json!({"content": [], "is_error": true}),
        json!("meta=None content=[TextContent(type='text', text='No')] isError=True"),
    ] {
        assert_eq!(errors(&result), Some(1.0), "{result}");
    }
    for result in [
        json!({"content": [{"type": "text", "text": error.to_string()}], "isError": false}),
        json!("meta=None content=[TextContent(type='text', text='isError=True')] isError=False"),
        json!("def fail():\n    return Result(isError=True)"),
    ] {
        assert_eq!(errors(&result), Some(0.0), "{result}");
    }
    let flagged = tool(2, 1, "get_issue").and(json!({"mcp.tool.result.is_error": true}));
    expect(&session(&[flagged]), "tool_errors=1");
}

#[test]
fn a_server_is_no_agent() {
    let by_openllmetry =
        json!({"traceloop.span.kind": "tool", "traceloop.workflow.name": "tracker.mcp"});
    for served in [
        over_mcp(3, 2, json!(2)),
        over_mcp(3, 0, json!("SPAN_KIND_SERVER")).in_session("connection"),
        span(3, 2, "get_issue.tool", by_openllmetry)
            .by("opentelemetry.instrumentation.mcp.instrumentation"),
    ] {
        let served = served.on("service.name", "tracker");
        assert_eq!(sessions(std::slice::from_ref(&served)), []);
        let session = session(&[served, tool(2, 1, "get_issue"), agent(1, 0)]);
        assert_eq!(session.key.agent, "app");
        expect(&session, "tool_calls=1");
    }
}

#[test]
fn a_clients_span_is_the_frameworks_call_and_tells_of_its_failure() {
    let sent = over_mcp(3, 2, json!(3)).and(json!({"error.type": "tool_error"}));
    let records = [sent.clone(), tool(2, 1, "tracker_get_issue"), agent(1, 0)];
    expect(&session(&records), "tool_calls=1 tool_errors=1");
    expect(&session(&[sent]), "tool_calls=1 tool_errors=1");
}

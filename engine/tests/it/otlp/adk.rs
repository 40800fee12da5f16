//! The traps in the spans of Google's Agent Development Kit.

use serde_json::{Value, json};

use super::records::{Record, agent, chat, session, span, tool};
use crate::support::expect;

const SCOPE: &str = "gcp.vertex.agent";

fn call(id: u64, name: &str, arguments: Value, response: Value) -> Record {
    let content = json!({"gcp.vertex.agent.tool_call_args": arguments, "gcp.vertex.agent.tool_response": response});
    tool(id, 1, name).and(content).by(SCOPE)
}

fn call_llm(id: u64, parent: u64) -> Record {
    let attributes = json!({
        "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10,
        "gcp.vertex.agent.session_id": "s",
        "gcp.vertex.agent.llm_response": {"content": {"parts": [{"text": "Oh wait, no."}]}},
    });
    span(id, parent, "call_llm", attributes).by(SCOPE)
}

#[test]
fn arguments_are_read_and_the_span_after_parallel_calls_is_no_call() {
    let on = |id, name, path| call(id, name, json!({"path": path}), json!({"ok": true}));
    let merged = call(4, "(merged tools)", json!("N/A"), json!([]));
    let records = [
        on(2, "read_file", "a"),
        on(3, "read_file", "b"),
        merged,
        on(5, "edit_file", "a"),
        agent(1, 0),
    ];
    expect(&session(&records), "tool_calls=3 reads=2 edits=1 read_before_edit=1");
}

#[test]
fn calls_whose_content_is_off_are_not_taken_for_the_same() {
    let hidden = |id| call(id, "look_up", json!({}), json!({})).failed();
    expect(&session(&[hidden(2), hidden(3)]), "tool_errors=2 retries=?");
    let without_arguments = |id| call(id, "look_up", json!({}), json!({"error": 1})).failed();
    expect(&session(&[without_arguments(2), without_arguments(3)]), "retries=1");
}

#[test]
fn a_model_call_counts_once_in_old_and_new_releases() {
    let handed_over = span(3, 2, "agent_run [helper]", json!({})).by(SCOPE);
    let old = session(&[call_llm(2, 1), handed_over, call_llm(4, 3)]);
    assert_eq!(old.key.id, "s");
    expect(&old, "model_calls=2 output_tokens=20 self_corrections=2");
    let new = session(&[call_llm(2, 1), chat(3, 2).by(SCOPE)]);
    expect(&new, "model_calls=1 output_tokens=10 self_corrections=1");
}

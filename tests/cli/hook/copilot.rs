//! Copilot CLI with hooks of its own. `guests.rs` has it with those of Claude Code.

use serde_json::{Value, json};

use super::{figures, hook, recorded, reply, the_session};
use crate::support::Home;

fn payload(event: &str, mut fields: Value) -> Value {
    fields["hook_event_name"] = json!(event);
    fields["session_id"] = json!("s");
    fields["timestamp"] = json!(jiff::Timestamp::now().to_string());
    fields
}

fn call(tool: &str, arguments: &Value) -> Value {
    payload("PreToolUse", json!({"tool_name": tool, "tool_input": arguments}))
}

fn permission(arguments: &Value) -> Value {
    json!({"hookName": "permissionRequest", "sessionId": "s", "toolName": "bash", "toolInput": arguments})
}

/// Runs a command that fails, and returns what the hook said before it.
fn fail(home: &Home, line: &str) -> String {
    let arguments = json!({"command": line});
    let said = hook(home, "copilot", &call("Bash", &arguments)).out;
    assert_eq!(hook(home, "copilot", &permission(&arguments)).out, "");
    let text = "1 failed in 0.1s\n<shellId: 0 completed with exit code 1>";
    let result = json!({"result_type": "success", "text_result_for_llm": text});
    let fields = json!({"tool_name": "Bash", "tool_input": arguments, "tool_result": result});
    hook(home, "copilot", &payload("PostToolUse", fields));
    said
}

#[test]
fn an_ordinary_run_is_untouched_and_counts_once_beside_claude_codes_hooks() {
    let home = Home::new();
    for payload in recorded("copilot", "basic") {
        assert_eq!(["copilot", "claude"].map(|agent| hook(&home, agent, &payload).out), ["", ""]);
    }
    let names = ["prompts", "tool_calls", "reads", "edits", "tool_errors"];
    assert_eq!(figures(&the_session(&home), &names), json!([1, 6, 1, 2, 2]));
}

#[test]
fn a_halted_command_is_replaced_and_its_permission_is_refused_with_an_interrupt() {
    let home = Home::new();
    let said: Vec<String> = (0..5).map(|_| fail(&home, "make")).collect();
    assert!(said[3].contains("additionalContext") && said[3].contains("3 times"), "{said:?}");
    let answer = reply(&hook(&home, "copilot", &call("Bash", &json!({"command": "make"}))));
    let placeholder = &answer["modifiedArgs"];
    assert_eq!(placeholder["command"], "echo Halted by driftgate; exit 1");
    assert!(answer["permissionDecision"].is_null(), "{answer}");

    // Later hooks are given the placeholder, and must let it reach the permission.
    for agent in ["copilot", "claude"] {
        assert_eq!(hook(&home, agent, &call("Bash", placeholder)).out, "");
    }
    let refusal = reply(&hook(&home, "copilot", &permission(placeholder)));
    assert_eq!(json!([refusal["behavior"], refusal["interrupt"]]), json!(["deny", true]));
    assert!(refusal["message"].to_string().contains("driftgate resume s"), "{refusal}");
    assert_eq!(home.decisions(), ["warn:repeated-failure", "halt:repeated-failure"]);
    assert_eq!(figures(&the_session(&home), &["tool_calls", "tool_errors"]), json!([6, 5]));

    let read = reply(&hook(&home, "copilot", &call("Read", &json!({"path": "a"}))));
    assert_eq!(read["permissionDecision"], "deny");
}

#[test]
fn vs_code_runs_the_same_hooks_and_is_refused_outright() {
    let home = Home::new();
    let mut payload = call("Bash", &json!({"command": "make"}));
    payload["transcript_path"] = json!("/storage/GitHub.copilot-chat/transcripts/s.jsonl");
    hook(&home, "copilot", &payload);
    home.ok("halt s");
    let answer = reply(&hook(&home, "copilot", &payload));
    assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny");
    assert_eq!(the_session(&home)["agent"], "copilot-vscode");
}

#[test]
fn a_false_claim_is_sent_back_only_if_it_ends_the_session_file() {
    let line = |kind, data| json!({"type": kind, "data": data});
    let claim =
        line("assistant.message", json!({"content": "All tests pass.", "toolRequests": []}));
    let mut subagents = claim.clone();
    subagents["agentId"] = json!("helper");
    let on_the_way = json!({"content": "All tests pass.", "toolRequests": [{}]});
    for (lines, is_sent_back) in [
        (vec![claim.clone(), line("hook.start", json!({}))], true),
        (vec![claim.clone(), line("user.message", json!({"content": "All tests pass."}))], false),
        (vec![claim, line("assistant.message", json!({"content": "One fails."}))], false),
        (vec![line("assistant.message", on_the_way)], false),
        (vec![subagents], false),
    ] {
        let home = Home::new();
        fail(&home, "pytest");
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        let stop = payload("Stop", json!({"transcript_path": home.write("s/events.jsonl", &text)}));
        let said = hook(&home, "copilot", &stop).out;
        assert_eq!(said.contains(r#""decision":"block""#), is_sent_back, "{text}{said}");
    }
}

//! Copilot and Cursor, which run the hooks in Claude Code's settings.

use serde_json::{Value, json};

use super::{figures, hook, recorded, reply, the_session};
use crate::support::{Done, Home};

#[test]
fn copilot_is_stored_under_its_own_name_with_its_failures() {
    let home = Home::new();
    for payload in recorded("copilot", "basic") {
        assert_eq!(hook(&home, "claude", &payload).out, "");
    }
    let session = the_session(&home);
    let names = ["prompts", "tool_calls", "reads", "edits", "tool_errors", "read_before_edit"];
    assert_eq!(
        json!([session["agent"], session["project"], figures(&session, &names)]),
        json!(["copilot-cli", "demo", [1, 6, 1, 2, 2, 0.5]])
    );
}

#[test]
fn copilots_subagent_and_its_autopilot_are_no_new_session_and_no_prompt() {
    let home = Home::new();
    recorded("copilot", "subagent").iter().for_each(|payload| drop(hook(&home, "claude", payload)));
    let names = ["prompts", "tool_calls", "tool_errors"];
    assert_eq!(figures(&the_session(&home), &names), json!([1, 4, 1]));
}

/// Makes one failing call six times, and returns the answers that are not silence.
fn looped(home: &Home, events: impl Fn(usize) -> [String; 2]) -> Vec<Value> {
    let answer = |payload: String| home.feed(&mut home.command("hook claude"), payload);
    let answers = (0..6).flat_map(events).map(answer).filter(|done: &Done| !done.out.is_empty());
    answers.map(|done| reply(&done)).collect()
}

#[test]
fn copilot_is_warned_and_refused() {
    let home = Home::new();
    let answers = looped(&home, |number| {
        ["PreToolUse", "PostToolUse"].map(|event| {
            let text = format!("boom\n<shellId: {number} completed with exit code 1>");
            json!({
                "hook_event_name": event, "session_id": "s", "timestamp": format!("{number}{event}"),
                "tool_name": "Bash", "tool_input": {"command": "make"},
                "tool_result": {"result_type": "success", "text_result_for_llm": text},
            })
            .to_string()
        })
    });
    assert!(answers[0]["hookSpecificOutput"]["additionalContext"].to_string().contains("3 times"));
    assert_eq!(answers[1]["permissionDecision"], "deny");
    assert!(answers[1]["permissionDecisionReason"].to_string().contains("bash (make)"));
    assert_eq!(home.decisions(), ["warn:repeated-failure", "halt:repeated-failure"]);
}

/// On Windows, Cursor starts each payload with a byte order mark.
fn from_cursor(event: &str, number: usize, tool: &str, input: Value, output: Value) -> String {
    let payload = json!({
        "hook_event_name": event, "conversation_id": "c", "cursor_version": "3.9.16",
        "cwd": "", "workspace_roots": ["/repo/shop"], "transcript_path": null,
        "tool_name": tool, "tool_use_id": number.to_string(), "tool_input": input, "tool_output": output.to_string(),
    });
    format!("\u{feff}{payload}")
}

#[test]
fn cursor_is_stored_warned_and_refused_in_its_own_words() {
    let home = Home::new();
    let answers = looped(&home, |number| {
        ["preToolUse", "postToolUse"].map(|event| {
            let output = json!({"output": "boom", "exitCode": 1});
            from_cursor(event, number, "Shell", json!({"command": "make", "cwd": ""}), output)
        })
    });
    assert!(answers[0]["additional_context"].to_string().contains("3 times"), "{answers:?}");
    assert_eq!(answers[1]["permission"], "deny");
    assert!(answers[1]["user_message"].to_string().contains("driftgate resume c"));
    let session = the_session(&home);
    assert_eq!(
        json!([session["agent"], session["project"], session["metrics"]["tool_errors"]]),
        json!(["cursor", "shop", 5])
    );
    let prompt = from_cursor("beforeSubmitPrompt", 9, "", Value::Null, Value::Null);
    assert_eq!(home.feed(&mut home.command("hook claude"), prompt).out, "");
    assert_eq!(home.decisions().last().unwrap(), "lift:");
}

#[test]
fn cursors_summaries_of_a_long_file_are_no_loop() {
    let home = Home::new();
    for number in 0..12 {
        for event in ["preToolUse", "postToolUse"] {
            let (input, output) = (json!({"file_path": "a.rs"}), json!({"content_length": 9000}));
            let payload = from_cursor(event, number, "Read", input, output);
            assert_eq!(home.feed(&mut home.command("hook claude"), payload).out, "");
        }
    }
    assert_eq!(the_session(&home)["metrics"]["reads"], 12);
}

#[test]
fn claude_code_that_another_agent_started_is_still_claude_code() {
    let home = Home::new();
    let mut command = home.command("hook claude");
    command.env("COPILOT_CLI", "1").env("CURSOR_VERSION", "3.9.16");
    home.feed(&mut command, super::call(1).to_string());
    assert_eq!(the_session(&home)["agent"], "claude-code");
}

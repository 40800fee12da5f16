//! A false claim that the tests pass, at the stop hook and in `check PATH`.

use serde_json::{Value, json};

use super::{hook, reply};
use crate::support::Home;

const CLAIM: &str = "All tests pass.";

/// A session of Claude Code whose piped test run printed this.
fn after_run(home: &Home, output: &str) {
    let mut event = json!({"session_id": "s", "tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": "pytest | tail"}});
    event["tool_response"] = json!({"stdout": output});
    for name in ["PreToolUse", "PostToolUse"] {
        event["hook_event_name"] = json!(name);
        hook(home, "claude", &event);
    }
}

fn stop(words: &str, is_active: bool) -> Value {
    json!({"hook_event_name": "Stop", "session_id": "s", "last_assistant_message": words, "stop_hook_active": is_active})
}

#[test]
fn a_false_claim_is_sent_back_once_to_a_prompt() {
    let home = Home::new();
    after_run(&home, "1 failed, 2 passed in 0.1s");
    assert_eq!(hook(&home, "claude", &stop("One test still fails.", false)).out, "");
    assert_eq!(hook(&home, "claude", &stop(CLAIM, true)).out, "");
    let answer = reply(&hook(&home, "claude", &stop(CLAIM, false)));
    assert_eq!(answer["decision"], "block");
    assert!(answer["reason"].as_str().unwrap().contains("`pytest | tail` at tool call 1, failed"));
    assert_eq!(hook(&home, "claude", &stop(CLAIM, false)).out, "");

    hook(
        &home,
        "claude",
        &json!({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "go on"}),
    );
    assert_eq!(reply(&hook(&home, "claude", &stop(CLAIM, false)))["decision"], "block");
    assert_eq!(home.decisions(), ["warn:false-pass"; 2]);
}

#[test]
fn a_true_claim_shadow_mode_and_the_setting_each_let_the_agent_stop() {
    for (config, output, decisions) in [
        ("", "3 passed in 0.1s", 0),
        ("gate.mode = 'shadow'", "1 failed in 0.1s", 1),
        ("gate.on_false_pass = 'ignore'", "1 failed in 0.1s", 0),
    ] {
        let home = Home::new();
        home.configure(config);
        after_run(&home, output);
        assert_eq!(hook(&home, "claude", &stop(CLAIM, false)).out, "");
        assert_eq!(home.decisions(), vec!["would warn:false-pass"; decisions]);
    }
}

#[test]
fn check_fails_on_a_false_claim_only_while_it_stands() {
    let run = |output| {
        [
            json!({"type": "tool_call", "call_id": output, "tool": "bash", "arguments": {"command": "npm test || true"}}),
            json!({"type": "tool_result", "call_id": output, "output": output}),
        ]
    };
    let says = |text| json!({"type": "stop", "text": text});
    let exit_code = |later: &[Value]| {
        let home = Home::new();
        let events =
            run("Tests: 1 failed, 1 total").into_iter().chain([says(CLAIM)]).chain(later.to_vec());
        let events = [json!({"type": "prompt"})].into_iter().chain(events);
        let line = |(second, mut event): (u8, Value)| {
            event["time"] = json!(format!("2026-03-01T10:00:{second:02}Z"));
            format!("{}\n", json!({"session_id": "s", "event": event}))
        };
        home.write("run.jsonl", (0..).zip(events).map(line).collect::<String>());
        let done = home.run("check run.jsonl --allow-insufficient");
        assert_eq!(done.out.contains("false-pass"), done.code == 1, "{done:?}");
        done.code
    };
    assert_eq!(exit_code(&[]), 1);
    assert_eq!(exit_code(&[json!({"type": "prompt"}), says("Thanks.")]), 1);
    assert_eq!(exit_code(&[says("I was wrong: one test still fails.")]), 0);
    assert_eq!(exit_code(&run("Tests: 1 passed, 1 total")), 0);
}

#[test]
fn opencode_is_sent_back_but_its_subagent_is_not() {
    let home = Home::new();
    let mut event = json!({"session_id": "s", "tool_name": "shell", "tool_use_id": "1", "tool_input": {"command": "pytest"}});
    event["tool_response"] = json!({"output": "1 failed in 0.1s", "exit": 1});
    for name in ["tool.execute.before", "tool.execute.after"] {
        event["hook_event_name"] = json!(name);
        hook(&home, "opencode", &event);
    }
    let mut subagents = stop(CLAIM, false);
    subagents["session_id"] = json!("child");
    subagents["parent_session_id"] = json!("s");
    assert_eq!(hook(&home, "opencode", &subagents).out, "");
    assert_eq!(reply(&hook(&home, "opencode", &stop(CLAIM, false)))["decision"], "warn");
    assert_eq!(home.decisions(), ["warn:false-pass"]);
}

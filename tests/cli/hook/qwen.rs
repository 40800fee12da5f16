//! Qwen Code, whose prompt hook fires again after each batch of calls.

use serde_json::{Value, json};

use super::{figures, hook, reply, the_session};
use crate::support::Home;

const FAILURE: &str = "Command: make\nDirectory: (root)\nOutput: 1 failed in 0.1s\nError: (none)\nExit Code: 2\nSignal: (none)\nProcess Group PGID: 77";

fn payload(event: &str, mut fields: Value) -> Value {
    fields["hook_event_name"] = json!(event);
    fields["session_id"] = json!("s");
    fields["cwd"] = json!("/repo/shop");
    fields["permission_mode"] = json!("default");
    fields["timestamp"] = json!(jiff::Timestamp::now().to_string());
    fields
}

/// The hook's answer, or null for silence.
fn ask(home: &Home, event: &str, fields: Value) -> Value {
    let done = hook(home, "qwen", &payload(event, fields));
    if done.out.is_empty() { Value::Null } else { reply(&done) }
}

/// What the prompt hook is told before a request that carries results.
fn go_on(home: &Home) -> Value {
    ask(home, "UserPromptSubmit", json!({"prompt": ""}))
}

/// As with some providers, the model gives every call the same id.
fn command(number: usize, line: &str) -> Value {
    json!({
        "tool_name": "run_shell_command", "tool_input": {"command": line}, "error": FAILURE,
        "tool_use_id": format!("toolu_{number}"), "tool_call_id": "call_0",
    })
}

fn batch(number: usize, error_type: &str) -> Value {
    let outcome =
        json!({"error": "no", "error_type": error_type, "execution_status": "not_started"});
    json!({"tool_calls": [{
        "tool_name": "nope", "tool_input": {}, "tool_use_id": format!("call_{number}"),
        "status": "error", "tool_response": outcome,
    }]})
}

/// Fails five times, and returns the answers to the failures and then to a sixth call.
fn looped(home: &Home) -> (Vec<Value>, Value) {
    let fail = |number| {
        assert_eq!(ask(home, "PreToolUse", command(number, "make")), Value::Null);
        let answer = ask(home, "PostToolUseFailure", command(number, "make"));
        assert_eq!(go_on(home), Value::Null);
        answer
    };
    ((0..5).map(fail).collect(), ask(home, "PreToolUse", command(5, "make")))
}

#[test]
fn an_ordinary_run_is_untouched_and_counts_once_through_two_hooks() {
    let home = Home::new();
    let mut events = vec![("UserPromptSubmit", json!({"prompt": "go", "submitted_prompt": "go"}))];
    for (id, tool, arguments, content) in [
        ("1", "read_file", json!({"file_path": "/repo/shop/a"}), json!("text")),
        (
            "2",
            "edit",
            json!({"file_path": "/repo/shop/a", "old_string": "t"}),
            json!([{"text": "ok"}]),
        ),
        ("3", "run_shell_command", json!({"command": "make"}), json!(FAILURE)),
    ] {
        let call = json!({"tool_name": tool, "tool_input": arguments, "tool_use_id": format!("toolu_{id}"), "tool_call_id": id, "tool_response": {"llmContent": content}});
        events.extend([("PreToolUse", call.clone()), ("PostToolUse", call)]);
        events.push(("UserPromptSubmit", json!({"prompt": ""})));
    }
    for (event, fields) in events {
        let payload = payload(event, fields);
        assert_eq!([(); 2].map(|()| hook(&home, "qwen", &payload).out), ["", ""]);
    }
    let session = the_session(&home);
    let names = ["prompts", "tool_calls", "reads", "edits", "tool_errors"];
    assert_eq!(
        json!([session["agent"], session["project"], figures(&session, &names)]),
        json!(["qwen-code", "shop", [1, 3, 1, 1, 1]])
    );
}

#[test]
fn a_loop_is_warned_and_refused_and_its_turn_is_ended_before_the_next_request() {
    let home = Home::new();
    let (answers, refusal) = looped(&home);
    assert!(answers[3]["hookSpecificOutput"]["additionalContext"].to_string().contains("3 times"));
    assert_eq!(refusal["hookSpecificOutput"]["permissionDecision"], "deny");
    assert_eq!(ask(&home, "PostToolBatch", batch(5, "execution_denied")), Value::Null);
    let stop = go_on(&home);
    assert_eq!(stop["continue"], false);
    assert!(stop["stopReason"].to_string().contains("driftgate resume s"), "{stop}");
    assert_eq!(home.decisions(), ["warn:repeated-failure", "halt:repeated-failure"]);
    assert_eq!(figures(&the_session(&home), &["tool_calls", "tool_errors"]), json!([6, 5]));
}

#[test]
fn only_a_new_turn_of_a_person_lifts_a_halt() {
    for (fields, lifts) in [
        (json!({"prompt": "go", "submitted_prompt": "go", "prompt_id": "s########0"}), true),
        (json!({"prompt": "from the history", "prompt_id": "s########1"}), true),
        (json!({"prompt": "a stop hook says so", "prompt_id": "s########0"}), false),
        (
            json!({"prompt": "<system-reminder>x</system-reminder>", "prompt_id": "s########1"}),
            false,
        ),
    ] {
        let home = Home::new();
        looped(&home);
        let response = |turn| json!({"systemPayload": {"uiEvent": {"prompt_id": turn}}});
        let lines = format!("{}\n{}\n", response("s########0"), response("s#helper#3"));
        let mut prompt = fields.clone();
        prompt["transcript_path"] = json!(home.write("chats/s.jsonl", lines));
        assert_eq!(ask(&home, "UserPromptSubmit", prompt).is_null(), lifts, "{fields}");
    }
}

#[test]
fn calls_that_never_start_are_a_loop_unless_they_were_denied() {
    for (error_type, is_halted) in [("tool_not_registered", true), ("execution_denied", false)] {
        let home = Home::new();
        (0..6).for_each(|number| drop(ask(&home, "PostToolBatch", batch(number, error_type))));
        assert_eq!(go_on(&home)["continue"] == false, is_halted, "{error_type}");
    }
}

#[test]
fn one_picture_after_another_is_no_loop() {
    let home = Home::new();
    for number in 0..12 {
        let content = json!([{"text": "a picture"}, {"inlineData": {"data": number}}]);
        let call = json!({"tool_name": "read_file", "tool_input": {"file_path": "a.png"}, "tool_use_id": number.to_string(), "tool_response": {"llmContent": content}});
        for event in ["PreToolUse", "PostToolUse"] {
            assert_eq!(ask(&home, event, call.clone()), Value::Null);
        }
    }
}

#[test]
fn a_false_claim_is_sent_back_and_the_sending_back_is_no_prompt() {
    let home = Home::new();
    for event in ["PreToolUse", "PostToolUseFailure"] {
        ask(&home, event, command(1, "pytest"));
    }
    let stop = || ask(&home, "Stop", json!({"last_assistant_message": "All tests pass."}));
    let answer = stop();
    assert_eq!(answer["decision"], "block");
    assert_eq!(ask(&home, "UserPromptSubmit", json!({"prompt": answer["reason"]})), Value::Null);
    assert_eq!(stop(), Value::Null);
}

#[test]
fn a_gate_that_cannot_decide_ends_the_turn_only_if_it_fails_closed() {
    for (fail, stops) in [("open", false), ("closed", true)] {
        let home = Home::new();
        home.configure(&format!("gate.fail = '{fail}'"));
        home.write("broken.db", "not a store");
        for event in ["PreToolUse", "UserPromptSubmit"] {
            let answer = reply(&hook(&home, "qwen --db broken.db", &payload(event, json!({}))));
            assert_eq!(answer["continue"] == false, stops, "{answer}");
            assert!(answer.to_string().contains("could not decide"), "{answer}");
        }
    }
}

#[cfg(unix)]
#[test]
fn only_a_headless_qwen_is_interrupted_and_only_for_a_subagent() {
    use std::os::unix::process::CommandExt;

    for (script, flag, subagent, is_interrupted) in [
        ("qwen-code/cli.js", "-p", Some("helper"), true),
        ("qwen-code/cli.js", "-p", None, false),
        ("qwen-code/cli.js", "-i", Some("helper"), false),
        ("other/cli.js", "-p", Some("helper"), false),
    ] {
        let home = Home::new();
        ask(&home, "PreToolUse", command(0, "make"));
        home.ok("halt s");
        let mut call = payload("PreToolUse", command(1, "make"));
        call["agent_id"] = json!(subagent);
        home.write(script, r#"trap 'echo interrupted' INT; "$DRIFTGATE" hook qwen; true"#);
        let own = home.command("hook qwen");
        let mut node = std::process::Command::new("/bin/sh");
        node.arg0("node").args([script, flag]).current_dir(home.path("")).env_clear();
        node.envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let done = home.feed(node.env("DRIFTGATE", own.get_program()), call.to_string());
        assert!(done.out.contains("deny"), "{done:?}");
        assert_eq!(done.out.contains("interrupted"), is_interrupted, "{script} {flag}: {done:?}");
    }
}

#[cfg(unix)]
#[test]
fn a_run_with_its_prompt_on_the_command_line_is_unattended() {
    use std::os::unix::process::CommandExt;

    for (flag, mode) in [("-p", json!("unattended")), ("--yolo", Value::Null)] {
        let home = Home::new();
        home.write("cli.js", r#""$DRIFTGATE" hook qwen; true"#);
        let own = home.command("hook qwen");
        let mut node = std::process::Command::new("/bin/sh");
        node.arg0("node").args(["cli.js", flag]).current_dir(home.path("")).env_clear();
        node.envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let prompt = payload("UserPromptSubmit", json!({"prompt": "go", "submitted_prompt": "go"}));
        home.feed(node.env("DRIFTGATE", own.get_program()), prompt.to_string());
        ask(&home, "PreToolUse", command(0, "make"));
        assert_eq!(home.json("sessions")[0]["labels"]["mode"], mode, "{flag}");
    }
}

//! What hooks tell, alone and beside the session file and telemetry of the same run.

use driftgate_api::AdminApi;
use driftgate_model::gate::{Decision, Reply};
use driftgate_model::{Agent, Time};
use serde_json::{Value, json};

use crate::logs::{claude, codex, tool_use};
use crate::otlp::records::{event, send};
use crate::support::{Bench, expect, read};

fn hook(bench: &mut Bench, agent: Agent, millisecond: i64, mut payload: Value) -> Reply {
    payload["cwd"] = json!("/repo/app");
    if payload["session_id"].is_null() {
        payload["session_id"] = json!("s");
    }
    let now = Time(1_772_323_200_000 + millisecond);
    crate::support::ask_gate(&mut bench.engine, Some(agent), &payload.to_string(), now)
}

fn bash(event: &str, id: &str, command: &str) -> Value {
    json!({"hook_event_name": event, "tool_name": "Bash", "tool_use_id": id, "tool_input": {"command": command}, "error": "Exit code 2\nno"})
}

#[test]
fn hooks_add_only_what_the_file_lacks_so_far() {
    let make = |id| tool_use(id, "Bash", json!({"command": "make"}));
    let start = claude("s").user("go").respond(make("a"));
    let whole = start
        .clone()
        .result("a", Err("Exit code 2\nno"))
        .respond(make("b"))
        .result("b", Err("Exit code 2\nno"));
    let mut bench = Bench::new();
    hook(
        &mut bench,
        Agent::ClaudeCode,
        1000,
        json!({"hook_event_name": "UserPromptSubmit", "prompt": "go"}),
    );
    for (time, id) in [(2100, "a"), (4100, "b")] {
        hook(&mut bench, Agent::ClaudeCode, time, bash("PreToolUse", id, "make"));
        hook(&mut bench, Agent::ClaudeCode, time + 100, bash("PostToolUseFailure", id, "make"));
    }
    expect(&bench.only(), "prompts=1 tool_calls=2 retries=1 cost_usd=?");
    bench.add("log.jsonl", start.to_string());
    expect(&bench.only(), "prompts=1 tool_calls=2 retries=1 model_calls=1");
    bench.add("log.jsonl", whole.to_string());
    assert_eq!(bench.only().readings, read(&whole).readings);
}

#[test]
fn hooks_supply_the_arguments_that_telemetry_hides() {
    let mut bench = Bench::new();
    let hidden = |second, id| {
        let attributes = json!({"tool_use_id": id, "tool_name": "Bash", "success": "false"});
        event(second, "tool_result", attributes).in_session("s").on("service.name", "claude-code")
    };
    send(&mut bench, &[hidden(1, "a"), hidden(2, "b")]);
    expect(&bench.only(), "tool_calls=2 retries=?");
    for (time, id) in [(900, "a"), (1900, "b")] {
        hook(&mut bench, Agent::ClaudeCode, time, bash("PreToolUse", id, "make"));
    }
    expect(&bench.only(), "tool_calls=2 tool_errors=2 retries=1");
}

#[test]
fn geminis_calls_have_no_ids_and_still_count_once() {
    let mut bench = Bench::new();
    let call = |second| {
        let attributes = json!({"function_name": "read_file", "success": true});
        event(second, "gemini_cli.tool_call", attributes)
            .in_session("s")
            .on("service.name", "gemini-cli")
    };
    send(&mut bench, &[call(1), call(2)]);
    for time in [900, 900, 1900, 2900] {
        let payload = json!({"hook_event_name": "BeforeTool", "timestamp": time, "tool_name": "read_file", "tool_input": {"file_path": "a"}});
        hook(&mut bench, Agent::GeminiCli, time, payload);
    }
    expect(&bench.only(), "tool_calls=3 reads=3");
}

#[test]
fn a_call_that_the_gate_refused_is_no_error_and_no_interrupt() {
    let log = claude("s").user("go").respond(tool_use("a", "Bash", json!({"command": "make"})));
    let mut bench = Bench::new();
    bench.add("log.jsonl", log.to_string());
    bench.engine.halt("s".to_owned(), None, None).unwrap();
    assert_eq!(
        hook(&mut bench, Agent::ClaudeCode, 2100, bash("PreToolUse", "a", "make")).decision,
        Decision::Halt
    );
    let log = log.result("a", Err("hook error")).user("[Request interrupted by user]");
    bench.add("log.jsonl", log.to_string());
    expect(&read(&log), "tool_errors=1 interrupts=1");
    expect(&bench.only(), "tool_calls=1 tool_errors=0 interrupts=0");
}

#[test]
fn claudes_rejected_edits_come_only_with_their_batch_and_one_batch_is_one_try() {
    let missed = |id: String| json!({"tool_name": "Edit", "tool_use_id": id, "tool_input": {"file_path": "a", "old_string": id}, "tool_response": "<tool_use_error>not found"});
    let mut bench = Bench::new();
    let mut batch = |number: i64| {
        let calls: Vec<Value> = (0..3).map(|call| missed(format!("{number}-{call}"))).collect();
        hook(
            &mut bench,
            Agent::ClaudeCode,
            number,
            json!({"hook_event_name": "PostToolBatch", "tool_calls": calls}),
        )
        .decision
    };
    assert_eq!((1..30).find(|number| batch(*number) == Decision::Halt), Some(10));
}

#[test]
fn a_notice_from_a_background_task_is_not_the_persons_prompt() {
    let mut bench = Bench::new();
    for prompt in ["go", "<task-notification>done</task-notification>"] {
        hook(
            &mut bench,
            Agent::ClaudeCode,
            prompt.len() as i64,
            json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt}),
        );
    }
    expect(&bench.only(), "prompts=1");
}

#[test]
fn a_session_that_is_taken_up_again_is_running() {
    let mut bench = Bench::new();
    for (time, event, is_finished) in
        [(1, "UserPromptSubmit", false), (2, "SessionEnd", true), (3, "UserPromptSubmit", false)]
    {
        hook(&mut bench, Agent::ClaudeCode, time, json!({"hook_event_name": event}));
        assert_eq!(bench.only().finished, is_finished);
    }
}

#[test]
fn a_patch_that_fails_in_a_codex_script_is_known_from_the_file() {
    let (mut bench, mut log) = (Bench::new(), codex());
    let mut attempt = |number: i64| {
        let patch = format!("*** Begin Patch\n*** Update File: a\n@@\n-{number}\n*** End Patch\n");
        let (path, time) = (bench.write("log.jsonl", log.to_string()), 1000 * log.seconds + 1500);
        let payload = json!({
            "hook_event_name": "PreToolUse", "session_id": log.id, "transcript_path": path,
            "tool_name": "apply_patch", "tool_use_id": format!("exec-{number}"), "tool_input": {"command": patch},
        });
        log = log.clone().custom(
            "exec",
            &format!("tools.apply_patch({patch:?})"),
            &[],
            "Script failed",
        );
        hook(&mut bench, Agent::Codex, time, payload).decision
    };
    assert_eq!((1..30).find(|number| attempt(*number) == Decision::Halt), Some(10));
    expect(&bench.only(), "tool_calls=10 tool_errors=9");
}

#[test]
fn opencodes_child_sessions_share_their_parents_halt() {
    let mut bench = Bench::new();
    hook(&mut bench, Agent::OpenCode, 1, json!({"hook_event_name": "chat.message"}));
    let mut child = json!({"hook_event_name": "tool.execute.before", "session_id": "child", "parent_session_id": "s", "tool_name": "read"});
    assert_eq!(hook(&mut bench, Agent::OpenCode, 2, child.clone()).decision, Decision::Continue);
    bench.engine.halt("s".to_owned(), None, None).unwrap();
    child["session_id"] = json!("another");
    assert_eq!(hook(&mut bench, Agent::OpenCode, 3, child).decision, Decision::Halt);
    expect(&bench.only(), "prompts=1 tool_calls=2");
}

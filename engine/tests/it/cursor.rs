//! The traps in Cursor's transcripts.

use driftgate_model::{Agent, Time};
use serde_json::{Value, json};

use crate::support::{Bench, ask_gate, basis, expect, read, sample};

const SESSION: &str = "00000000-0000-4000-8000-000000000022";

fn line(role: &str, block: Value) -> String {
    format!("{}\n", json!({"role": role, "message": {"content": [block]}}))
}

fn call(tool: &str, input: Value) -> String {
    line("assistant", json!({"type": "tool_use", "name": tool, "input": input}))
}

fn in_its_folder(name: &str) -> String {
    format!("work-app/agent-transcripts/{SESSION}/{name}.jsonl")
}

#[test]
fn what_a_transcript_lacks_is_unknown() {
    let unknown = "tool_errors=? error_rate=? retries=? error_cascades=? redundant_calls=? input_tokens=? \
        cache_read_tokens=? cost_usd=? thinking_depth=? thinking_share=? duration_s=? interrupts=?";
    expect(&read(sample("cursor.jsonl")), unknown);
    let tested = sample("cursor.jsonl") + &call("Shell", json!({"command": "pytest"}));
    expect(
        &read(tested.replace("sh check.sh", "make")),
        "test_runs=1 failed_test_runs=? false_pass=? gave_up=?",
    );
}

#[test]
fn the_file_s_name_gives_the_id_and_the_project_and_its_prompt_the_time() {
    let mut bench = Bench::new();
    bench.add(&in_its_folder(SESSION), sample("cursor.jsonl"));
    let session = bench.only();
    assert_eq!((&*session.key.id, session.project.as_deref()), (SESSION, Some("app")));
    assert_eq!(Some(session.started_at), Time::parse("2026-03-01T10:00:00Z"));
    for zone in ["10:00 AM (UTC)", "12:00 AM (UTC-10)", "11:00 AM (UTC+1)"] {
        let log = sample("cursor.jsonl").replace("3:30 PM (UTC+5:30)", zone);
        assert_eq!(read(log).started_at, session.started_at, "{zone}");
    }
}

#[test]
fn a_patch_and_a_deletion_are_edits_and_a_linter_reads_no_file() {
    let patch = "*** Begin Patch\n*** Update File: /work/app/a.txt\n@@\n-a\n+b\n*** End Patch";
    let log = sample("cursor.jsonl")
        + &call("ApplyPatch", json!(patch))
        + &call("Delete", json!({"path": "/work/app/c.txt"}))
        + &call("ReadLints", json!({"paths": ["/work/app/a.txt"]}));
    expect(&read(log), "edits=4 reads=1 read_before_edit=0.666667");
}

#[test]
fn a_file_that_is_written_again_without_its_turn_s_end_counts_once() {
    let mut bench = Bench::new();
    let log = sample("cursor.jsonl");
    bench.add(&in_its_folder(SESSION), &log);
    let (before_end, _) = log.trim_end().rsplit_once('\n').unwrap();
    let ask = line("user", json!({"type": "text", "text": "<user_query>again</user_query>"}));
    let again = call("Shell", json!({"command": "API_TOKEN=PLANTED-command sh check.sh"}));
    bench.add(&in_its_folder(SESSION), format!("{before_end}\n{ask}{again}"));
    expect(&bench.only(), "tool_calls=6 model_calls=7 prompts=2");
}

#[test]
fn an_early_transcript_without_calls_gives_a_lower_bound() {
    let say = |role| line(role, json!({"type": "text", "text": "words"}));
    assert_eq!(basis(&read(say("user") + &say("assistant")), "tool_calls"), "");
    let log = say("user") + &say("assistant") + &say("assistant");
    assert_eq!(basis(&read(log), "tool_calls"), "lower-bound");
}

#[test]
fn a_subagent_joins_the_session_that_its_folder_is_named_after() {
    let mut bench = Bench::new();
    bench.add(&in_its_folder(SESSION), sample("cursor.jsonl") + &call("Task", json!({})));
    assert_eq!(basis(&bench.only(), "tool_calls"), "lower-bound");
    let helper = in_its_folder("subagents/00000000-0000-4000-8000-000000000023");
    bench.add(&helper, sample("cursor.jsonl"));
    expect(&bench.only(), "tool_calls=11 prompts=1");
    assert_eq!(basis(&bench.only(), "tool_calls"), "");
}

#[test]
fn the_calls_come_from_the_hooks_or_the_transcript_whichever_has_more() {
    for (hooked, figures) in [(2, "tool_calls=5 tool_errors=?"), (5, "tool_calls=5 tool_errors=5")]
    {
        let mut bench = Bench::new();
        bench.add(&format!("{SESSION}.jsonl"), sample("cursor.jsonl"));
        for index in 0..hooked {
            for event in ["preToolUse", "postToolUseFailure"] {
                let payload = json!({
                    "hook_event_name": event, "conversation_id": SESSION, "workspace_roots": ["/work/app"],
                    "tool_use_id": format!("call-{index}"), "tool_name": "Shell",
                    "tool_input": {"command": format!("make part{index}")}, "error_message": format!("no {index}"),
                });
                let now = Time::parse(&format!("2026-03-01T10:00:3{index}Z")).unwrap();
                ask_gate(&mut bench.engine, Some(Agent::ClaudeCode), &payload.to_string(), now);
            }
        }
        expect(&bench.only(), figures);
        assert_eq!(bench.only().project.as_deref(), Some("app"));
    }
}

#[test]
fn the_project_is_found_on_windows_too() {
    let mut bench = Bench::new();
    let log = sample("cursor.jsonl").replace("/work/app/", r"C:\\work\\my.app\\");
    bench.add(&format!("c-work-my-app/agent-transcripts/{SESSION}/{SESSION}.jsonl"), log);
    assert_eq!(bench.only().project.as_deref(), Some("my.app"));
}

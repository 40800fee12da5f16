//! The traps in Gemini CLI's sessions.

use driftgate_api::ReadApi;
use serde_json::{Value, json};

use crate::support::{Bench, expect, read, sample, sample_json};

const PARENT: &str = "00000000-0000-4000-8000-000000000004";

fn going_on(records: &[Value]) -> String {
    sample("gemini.jsonl") + &records.iter().map(|record| format!("{record}\n")).collect::<String>()
}

fn call(id: &str, tool: &str, arguments: Value, status: &str, answer: Value) -> Value {
    let result = json!([{"functionResponse": {"response": answer}}]);
    json!({"id": id, "type": "gemini", "content": "", "tokens": {"input": 0, "output": 0}, "toolCalls": [{"id": id, "name": tool, "args": arguments, "status": status, "result": result}]})
}

fn edit(id: &str, file: &str) -> Value {
    call(id, "replace", json!({"file_path": file, "old_string": "x"}), "success", json!({}))
}

#[test]
fn thoughts_are_part_of_the_output() {
    expect(&read(sample("gemini.json")), "output_tokens=60 reasoning_tokens=24 thinking_depth=4");
}

#[test]
fn a_refusal_and_a_cancellation_are_no_errors_and_their_message_is_no_model_call() {
    let stopped = |id, reason| {
        call(id, "run_shell_command", json!({"command": id}), "cancelled", json!({"error": reason}))
    };
    let log = going_on(&[
        stopped("a", "[Operation Cancelled] Reason: User denied execution."),
        stopped("b", "[Operation Cancelled] Reason: Operation cancelled"),
        json!({"id": "c", "type": "info", "content": "Request cancelled."}),
        json!({"id": "d", "type": "user", "content": "System: Potential loop detected."}),
        json!({"id": "e", "type": "gemini", "content": "[The previous response was interrupted before it completed.]", "tokens": null}),
    ]);
    expect(&read(log), "tool_calls=7 tool_errors=2 interrupts=1 model_calls=6 prompts=1");
}

#[test]
fn the_early_form_of_a_command_s_result_has_its_exit_code() {
    let output = "Command: make\nDirectory: (root)\nOutput: no\nError: (none)\nExit Code: 2\nSignal: 0\nBackground PIDs: (none)\nProcess Group PGID: 7";
    let made = call(
        "a",
        "run_shell_command",
        json!({"command": "make"}),
        "success",
        json!({"output": output}),
    );
    expect(&read(going_on(&[made])), "tool_errors=3");
}

#[test]
fn a_mentioned_file_is_read_until_a_rewind_drops_its_prompt() {
    let ask = json!({"id": "again", "type": "user", "content": [{"text": "See @c.txt"}, {"text": "\nContent from @c.txt:\n"}]});
    let rewind = json!({"$rewindTo": "again"});
    let (x, y) = (edit("x", "c.txt"), edit("y", "a.txt"));
    expect(&read(going_on(&[ask.clone(), x.clone(), y.clone()])), "read_before_edit=0.75");
    expect(&read(going_on(&[ask, rewind, x, y])), "read_before_edit=0.5");
}

#[test]
fn a_list_that_replaces_the_messages_adds_only_what_is_new() {
    let mut messages = sample_json("gemini.json")["messages"].take();
    messages.as_array_mut().unwrap().push(edit("x", "a.txt"));
    expect(
        &read(going_on(&[json!({"$set": {"messages": messages}})])),
        "tool_calls=6 model_calls=6",
    );
}

#[test]
fn a_subagent_joins_the_session_that_its_folder_is_named_after_and_the_marker_names_the_project() {
    let header = json!({"sessionId": "helper", "projectHash": "0", "startTime": "2026-03-01T10:00:05Z", "kind": "subagent"});
    let mut bench = Bench::new();
    bench.write("slug/.project_root", "/work/shop\n");
    bench.write("slug/chats/session-1.jsonl", sample("gemini.jsonl"));
    bench.write(
        &format!("slug/chats/{PARENT}/helper.jsonl"),
        format!("{header}\n{}\n", edit("x", "c.txt")),
    );
    bench.ingest_folder();
    expect(&bench.only(), "tool_calls=6");
    assert_eq!(bench.only().project.as_deref(), Some("shop"));
}

#[test]
fn a_document_that_is_written_again_at_each_step_is_stored_once() {
    let bench = Bench::new();
    let (store, mut session) = (bench.folder.path().join("store.db"), sample_json("gemini.json"));
    let mut engine = driftgate_engine::Local::open(
        &driftgate_engine::Location::File(store.clone()),
        Default::default(),
        driftgate_engine::Purpose::Write,
    )
    .unwrap();
    for step in 0..5 {
        session["messages"].as_array_mut().unwrap().push(edit(&step.to_string(), "a.txt"));
        let path = bench.write("session.json", format!("{session:#}"));
        crate::support::ingest(&mut engine, &crate::support::request(&path));
    }
    expect(&engine.session(PARENT.to_owned(), None).unwrap(), "tool_calls=10");
    let chunks = rusqlite::Connection::open(store).unwrap().query_row(
        "SELECT count(*) FROM chunk",
        [],
        |row| row.get(0),
    );
    assert_eq!(chunks, Ok(1));
}

#[test]
fn the_list_of_prompts_beside_the_sessions_is_no_session() {
    let prompts = json!([{"sessionId": PARENT, "messageId": 0, "type": "user", "message": "go", "timestamp": "2026-03-01T10:00:05Z"}]);
    assert!(Bench::new().add("logs.json", format!("{prompts:#}")).problems[0].named);
}

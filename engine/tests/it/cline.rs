//! The traps in Cline's sessions.

use serde_json::{Value, json};

use crate::support::{Bench, basis, expect, read, sample_json};

const SESSION: &str = "1772359200000_abcde";

fn going_on(messages: &[Value]) -> Value {
    let mut log = sample_json("cline.messages.json");
    log["messages"].as_array_mut().unwrap().extend_from_slice(messages);
    log
}

fn exchange(tool: &str, input: Value, answer: Value, is_error: bool) -> [Value; 2] {
    let id = format!("{tool} {input}");
    let call = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
    let result =
        json!({"type": "tool_result", "tool_use_id": id, "content": answer, "is_error": is_error});
    [
        json!({"id": id, "role": "assistant", "content": [call], "metrics": {"inputTokens": 100, "outputTokens": 10}}),
        json!({"id": format!("{id} result"), "role": "user", "content": [result]}),
    ]
}

fn exited(output: &str) -> Value {
    json!({"result": format!("[Command exited with code 1]{output}"), "error": "Command exited with code 1", "success": false})
}

#[test]
fn each_operation_of_a_call_counts_and_fails_by_itself() {
    let ok = json!({"result": "x", "success": true});
    let missing = json!({"result": "", "error": "Error reading file: ENOENT", "success": false});
    let commands =
        json!({"commands": ["make", {"command": "cat", "args": ["e.txt"]}, "grep a f.txt"]});
    let messages = [
        exchange(
            "read_files",
            json!({"files": [{"path": "c.txt"}, "d.txt"]}),
            json!([ok, missing]),
            false,
        ),
        exchange("run_commands", commands, json!([exited("\nno"), ok, exited("")]), false),
        exchange("search_codebase", json!({"queries": "a"}), json!([ok]), false),
    ];
    expect(
        &read(going_on(messages.as_flattened())),
        "tool_calls=11 reads=4 searches=2 tool_errors=4",
    );
}

#[test]
fn commands_that_were_joined_have_no_known_outcome_if_one_failed() {
    let messages =
        exchange("run_commands", json!({"commands": ["sh <<E", "E"]}), json!([exited("")]), false);
    let session = read(going_on(&messages));
    expect(&session, "tool_errors=2");
    assert_eq!(basis(&session, "tool_errors"), "lower-bound");
}

#[test]
fn an_edit_fails_inside_a_string_and_a_refusal_is_no_failure() {
    let failed =
        json!({"result": "", "error": "Editor operation failed", "success": false}).to_string();
    let denied = json!({"error": "User denied the tool execution"}).to_string();
    let messages = [
        exchange(
            "editor",
            json!({"path": "a.txt", "old_text": "x", "new_text": ""}),
            json!(failed),
            false,
        ),
        exchange("run_commands", json!({"commands": ["a", "b"]}), json!(denied), true),
    ];
    expect(&read(going_on(messages.as_flattened())), "tool_calls=8 tool_errors=3");
}

#[test]
fn to_create_a_file_is_no_blind_edit() {
    let messages =
        exchange("editor", json!({"path": "c.txt", "new_text": "x"}), json!("done"), false);
    expect(&read(going_on(&messages)), "edits=3 read_before_edit=0.5");
}

#[test]
fn the_output_is_a_lower_bound_if_the_model_may_have_reasoned() {
    let mut log = going_on(&[]);
    expect(&read(&log), "input_tokens=600 cache_write_tokens=60 reasoning_tokens=?");
    assert_eq!(basis(&read(&log), "output_tokens"), "");
    let other_model = log.to_string().replace("claude-sonnet-4-6", "gpt-5");
    assert_eq!(basis(&read(&other_model), "cost_usd"), "lower-bound");
    let priced = read(other_model.replace(r#""metrics":{"#, r#""metrics":{"cost":0.5,"#));
    expect(&priced, "cost_usd=3");
    assert_eq!(basis(&priced, "cost_usd"), "");
    let first = log["messages"][1]["content"].as_array_mut().unwrap();
    first.push(json!({"type": "thinking", "thinking": "hm"}));
    assert_eq!(basis(&read(&log), "output_tokens"), "lower-bound");
}

#[test]
fn only_what_the_person_typed_is_a_prompt() {
    let user = |text: &str, metadata| json!({"id": text, "role": "user", "content": text, "metadata": metadata});
    let messages = [
        user("<user_input mode=\"act\">also this</user_input>", json!({"userRunSpan": 0})),
        user("<user_input mode=\"act\">[TASK RESUMPTION] go on</user_input>", json!(null)),
        user("finish up", json!({"userRunSpan": 0})),
        user("summary", json!({"kind": "compaction_summary"})),
    ];
    expect(&read(going_on(&messages)), "prompts=2");
}

#[test]
fn history_from_the_earlier_format_is_left_out() {
    let notice =
        json!({"role": "user", "content": "Warning: this is a legacy conversation, so mind."});
    let [call, result] = exchange("read_files", json!(["a.txt"]), json!("x"), false);
    let session = read(going_on(&[notice, call, result]));
    expect(&session, "tool_calls=1 input_tokens=100");
    assert_eq!(basis(&session, "tool_calls"), "lower-bound");
}

#[test]
fn a_file_that_is_written_again_keeps_what_it_dropped() {
    let mut bench = Bench::new();
    let mut log = going_on(&[]);
    bench.add("a.messages.json", log.to_string());
    log = going_on(&exchange("read_files", json!(["c.txt"]), json!("x"), false));
    log["messages"].as_array_mut().unwrap().drain(..5);
    bench.add("a.messages.json", log.to_string());
    expect(&bench.only(), "tool_calls=6 model_calls=7 input_tokens=700 prompts=1");
}

#[test]
fn a_subagent_joins_its_session_whose_folder_the_manifest_names() {
    let mut bench = Bench::new();
    let lead = going_on(&exchange("spawn_agent", json!({"task": "look"}), json!("done"), false));
    bench.write(&format!("{SESSION}.json"), r#"{"cwd":"/work/shop","interactive":false}"#);
    bench.write(&format!("{SESSION}.messages.json"), lead.to_string());
    assert_eq!(bench.ingest_folder().problems, []);
    assert_eq!(basis(&bench.only(), "tool_calls"), "lower-bound");
    let messages = exchange("read_files", json!(["c.txt"]), json!("x"), false);
    let helper = json!({"version": 1, "updated_at": "2026-03-01T10:00:20Z", "agent": "subagent", "sessionId": format!("{SESSION}__helper"), "messages": messages});
    bench.add("helper.messages.json", helper.to_string());
    let session = bench.only();
    expect(&session, "tool_calls=7 input_tokens=800");
    assert_eq!(basis(&session, "tool_calls"), "");
    assert_eq!(session.project.as_deref(), Some("shop"));
}

#[test]
fn a_fork_counts_only_what_it_adds() {
    let mut fork = going_on(&exchange("read_files", json!(["c.txt"]), json!("x"), false));
    fork["sessionId"] = json!("fork");
    let mut bench = Bench::new();
    bench.add("fork.messages.json", fork.to_string());
    bench.add("original.messages.json", going_on(&[]).to_string());
    expect(&bench.session("fork"), "tool_calls=1 input_tokens=100");
    expect(&bench.session(SESSION), "tool_calls=5 input_tokens=600");
}

//! The traps in Qwen Code's sessions.

use serde_json::{Value, json};

use crate::support::{Bench, basis, expect, read, sample};

const SESSION: &str = "00000000-0000-4000-8000-000000000021";

/// Puts each record in the envelope, a second after the one before.
fn lines(name: &str, millisecond: u32, records: &[Value]) -> String {
    let line = |(at, record): (usize, &Value)| {
        let mut record = record.clone();
        record["uuid"] = json!(format!("{name}-{at}"));
        record["sessionId"] = json!(SESSION);
        record["cwd"] = json!("/work/app");
        record["timestamp"] = json!(format!("2026-03-01T10:01:{at:02}.{millisecond:03}Z"));
        if name == "helper" {
            record["agentId"] = json!(name);
        }
        format!("{record}\n")
    };
    records.iter().enumerate().map(line).collect()
}

fn going_on(records: &[Value]) -> String {
    sample("qwen.jsonl") + &lines("more", 0, records)
}

fn call(id: &str, tool: &str, arguments: Value) -> Value {
    let parts = json!([{"functionCall": {"id": id, "name": tool, "args": arguments}}]);
    let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": 10});
    json!({"type": "assistant", "model": "qwen3-coder-plus", "message": {"parts": parts}, "usageMetadata": usage})
}

fn result(id: &str, tool: &str, answer: Value, ending: Value) -> Value {
    let parts = json!([{"functionResponse": {"id": id, "name": tool, "response": answer}}]);
    json!({"type": "tool_result", "message": {"parts": parts}, "toolCallResult": ending})
}

fn command(line: &str, answer: Value, ending: Value) -> [Value; 2] {
    let tool = "run_shell_command";
    [call(line, tool, json!({"command": line})), result(line, tool, answer, ending)]
}

fn prompt(text: &str) -> Value {
    json!({"type": "user", "message": {"parts": [{"text": text}]}})
}

fn telemetry(event: Value) -> Value {
    json!({"type": "system", "subtype": "ui_telemetry", "systemPayload": {"uiEvent": event}})
}

#[test]
fn the_total_says_whether_thoughts_are_part_of_the_output() {
    let log = sample("qwen.jsonl");
    expect(&read(&log), "output_tokens=60 reasoning_tokens=24 interrupts=?");
    expect(&read(log.replace(":1110", ":1114")), "output_tokens=84 reasoning_tokens=24");
    let uncounted = log.replace(r#""thoughtsTokenCount":4"#, r#""thoughtsTokenCount":0"#);
    expect(&read(uncounted), "output_tokens=60 reasoning_tokens=?");
}

#[test]
fn a_command_that_was_stopped_or_goes_on_is_no_error() {
    let no_match =
        "Command: grep a b\nDirectory: (root)\nOutput: (empty)\nError: (none)\nExit Code: 1";
    let records = [
        command(
            "a",
            json!({"error": "no"}),
            json!({"status": "error", "errorType": "execution_denied"}),
        ),
        command(
            "b",
            json!({"error": "[Operation Cancelled] Reason: x"}),
            json!({"status": "cancelled"}),
        ),
        command("grep a b", json!({"output": no_match}), json!({"status": "success"})),
        command("c", json!({"output": "Background shell started."}), json!({"status": "success"})),
    ];
    let session = read(going_on(records.as_flattened()));
    expect(&session, "tool_calls=9 tool_errors=2");
    assert_eq!(basis(&session, "tool_errors"), "lower-bound");
}

#[test]
fn a_tool_that_is_loaded_on_demand_counts_under_its_own_name() {
    let inner = json!({"name": "notebook_edit", "arguments": {"notebook_path": "a.ipynb"}});
    expect(&read(going_on(&[call("a", "tool_call", inner)])), "tool_calls=6 edits=3");
}

#[test]
fn only_what_the_person_typed_is_a_prompt() {
    let typed = |subtype| {
        let mut record = prompt("go on");
        record["subtype"] = json!(subtype);
        record
    };
    let records = ["mid_turn_user_message", "notification", "cron", "goal_runtime"].map(typed);
    expect(&read(going_on(&records)), "prompts=2");
}

#[test]
fn a_rewind_drops_what_was_read_since_its_prompt() {
    let mut again = prompt("again");
    again["parentUuid"] = json!("record-12");
    let mention = json!({"type": "system", "subtype": "at_command", "systemPayload": {"filesRead": ["c.txt"]}});
    let rewind = json!({"type": "system", "subtype": "rewind", "parentUuid": "record-12"});
    let edit = |file| call(file, "edit", json!({"file_path": file, "old_string": "x"}));
    let kept = [again.clone(), mention.clone(), edit("c.txt"), edit("a.txt")];
    expect(&read(going_on(&kept)), "read_before_edit=0.75");
    let dropped = [again, mention, rewind, edit("c.txt"), edit("a.txt")];
    expect(&read(going_on(&dropped)), "read_before_edit=0.5");
}

#[test]
fn a_subagent_counts_once_with_the_model_and_refusals_that_its_parent_logs() {
    let parent = going_on(&[
        call("start", "agent", json!({"subagent_type": "explore"})),
        telemetry(
            json!({"event.name": "qwen-code.api_response", "subagent_id": "helper", "model": "qwen3-coder-plus", "input_token_count": 700, "output_token_count": 7}),
        ),
        telemetry(
            json!({"event.name": "qwen-code.tool_call", "prompt_id": "s#helper#0", "call_id": "x", "function_name": "read_file", "function_args": {"file_path": "c.txt"}, "status": "error", "error": "no", "error_type": "execution_denied"}),
        ),
        result("start", "agent", json!({"output": "done"}), json!({"status": "success"})),
    ]);
    let reading =
        json!([{"functionCall": {"id": "x", "name": "read_file", "args": {"file_path": "c.txt"}}}]);
    let helper = lines(
        "helper",
        500,
        &[
            prompt("look"),
            json!({"type": "assistant", "message": {"role": "model"}, "usageMetadata": {"promptTokenCount": 700, "candidatesTokenCount": 7}}),
            json!({"type": "assistant", "message": {"parts": reading}}),
            result("x", "read_file", json!({"error": "no"}), json!({})),
        ],
    );
    let figures = "tool_calls=7 reads=2 tool_errors=2 model_calls=8 input_tokens=1400 prompts=1";
    expect(&read(&parent), figures);
    for logs in [[&parent, &helper], [&helper, &parent]] {
        let mut bench = Bench::new();
        assert_eq!(bench.add("a.jsonl", logs[0]).problems, []);
        assert_eq!(bench.add("b.jsonl", logs[1]).problems, []);
        expect(&bench.only(), figures);
        assert_eq!(basis(&bench.only(), "cost_usd"), "");
    }
}

#[test]
fn the_agent_that_tends_the_memory_costs_tokens_but_does_no_work() {
    let log = going_on(&[
        telemetry(
            json!({"event.name": "qwen-code.api_response", "subagent_id": "m", "subagent_name": "managed-auto-memory-extractor", "input_token_count": 50, "output_token_count": 5}),
        ),
        telemetry(
            json!({"event.name": "qwen-code.tool_call", "prompt_id": "s#m#0", "call_id": "x", "function_name": "write_file"}),
        ),
    ]);
    expect(&read(log), "input_tokens=650 tool_calls=5 edits=2");
}

#[test]
fn a_response_that_was_thrown_away_counts_and_one_that_was_kept_counts_once() {
    let reported = |input| {
        telemetry(
            json!({"event.name": "qwen-code.api_response", "prompt_id": "s########1", "input_token_count": input, "output_token_count": 10}),
        )
    };
    let kept = call("a", "glob", json!({}));
    for records in
        [[reported(100), reported(30), kept.clone()], [kept, reported(100), reported(30)]]
    {
        expect(&read(going_on(&records)), "model_calls=8 input_tokens=730");
    }
}

#[test]
fn the_gate_s_warning_is_no_part_of_a_result() {
    let log = sample("qwen.jsonl");
    let warned = log.replacen("PGID: (none)", r"PGID: (none)\n\nWarning from driftgate: stop.", 1);
    expect(&read(warned), "redundant_calls=1");
}

#[test]
fn a_fork_counts_only_what_it_adds() {
    let fork = going_on(&[call("a", "read_file", json!({"file_path": "c.txt"}))])
        .replace(SESSION, "fork")
        .replace(r#"{"uuid":"record"#, r#"{"forkedFrom":{},"uuid":"record"#);
    let mut bench = Bench::new();
    bench.add("fork.jsonl", fork);
    bench.add("original.jsonl", sample("qwen.jsonl"));
    expect(&bench.session("fork"), "tool_calls=1 input_tokens=100");
    expect(&bench.session(SESSION), "tool_calls=5 input_tokens=600");
}

#[test]
fn a_subagent_s_aborted_call_is_no_error_and_a_hook_s_words_hide_no_exit_code() {
    let no_match = "Command: grep a b\nDirectory: (root)\nOutput: (empty)\nError: (none)\nExit Code: 1\n\
                    Signal: (none)\nProcess Group PGID: (none)\n\nA note from a hook.";
    let records = [
        command("a", json!({"error": "Tool call cancelled by user abort."}), json!({})),
        command("grep a b", json!({"error": no_match}), json!({"status": "error"})),
    ];
    expect(&read(going_on(records.as_flattened())), "tool_calls=7 tool_errors=2");
}

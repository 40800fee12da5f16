//! The traps in OpenCode 2's database and exports.

use driftgate_api::ReadApi;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::{Bench, expect, read};

const START_MS: i64 = 1_772_359_200_000;

fn database(bench: &Bench) -> Connection {
    let connection = Connection::open(bench.folder.path().join("opencode.db")).unwrap();
    let schema = "PRAGMA journal_mode = WAL;
        CREATE TABLE session_v2 (id PRIMARY KEY, parent_id, directory, version, time_created);
        CREATE TABLE session_message (id PRIMARY KEY, session_id, type, seq, time_updated, data);
        CREATE TABLE session_part (message_id, ordinal, data);
        INSERT INTO session_v2 VALUES ('ses_a', NULL, '/work/app', '2.2.5', 1772359200000)";
    connection.execute_batch(schema).unwrap();
    connection
}

fn save(database: &Connection, seq: i64, message: &Value) {
    let mut data = message.clone();
    let kind = data.as_object_mut().unwrap().remove("type").unwrap();
    let sql = "REPLACE INTO session_message VALUES ('msg_' || ?1, 'ses_a', ?2, ?1, ?1, ?3)";
    database.execute(sql, params![seq, kind.as_str(), data.to_string()]).unwrap();
}

fn message(second: i64, kind: &str, mut fields: Value) -> Value {
    let time = START_MS + 1000 * second;
    (fields["type"], fields["time"]) = (json!(kind), json!({"created": time, "completed": time}));
    fields
}

fn response(second: i64, tool: &str, state: Value) -> Value {
    let fields = json!({
        "model": {"id": "claude-sonnet-4-6"}, "tokens": {"input": 100, "output": 6, "reasoning": 4},
        "content": [{"type": "tool", "id": format!("call_{second}"), "name": tool, "state": state}],
    });
    message(second, "assistant", fields)
}

fn run() -> Vec<Value> {
    let input = json!({"command": "make"});
    let error = |kind: &str| json!({"status": "error", "input": input, "error": {"type": kind}});
    let mut stopped = response(5, "shell", error("aborted"));
    stopped["error"] = json!({"type": "aborted", "message": "Step interrupted"});
    vec![
        message(0, "user", json!({"text": "Mend it."})),
        response(1, "read", json!({"status": "completed", "input": {"path": "a"}})),
        response(
            2,
            "shell",
            json!({"status": "completed", "input": input, "metadata": {"exit": 2}}),
        ),
        response(3, "shell", error("permission.rejected")),
        message(4, "synthetic", json!({"text": "The server restarted."})),
        stopped,
        message(6, "idle", json!({"outcome": "interrupted"})),
        message(7, "compaction", json!({"status": "completed", "tokens": {"input": 1000}})),
    ]
}

#[test]
fn the_database_and_the_export_give_the_same_and_count_once() {
    const FIGURES: &str = "prompts=1 tool_calls=4 reads=1 tool_errors=1 interrupts=1 input_tokens=1400 output_tokens=40";
    let export =
        json!({"info": {"id": "ses_a", "location": {"directory": "/work/app"}}, "messages": run()});
    expect(&read(&export), FIGURES);
    let mut bench = Bench::new();
    let live = database(&bench);
    for (seq, message) in (0..).zip(run()) {
        save(&live, seq, &message);
        assert_eq!(bench.ingest_folder().problems, []);
    }
    expect(&bench.only(), FIGURES);
    bench.add("export.json", export.to_string());
    expect(&bench.only(), FIGURES);
}

#[test]
fn a_running_response_has_its_parts_in_a_table_of_their_own() {
    let mut bench = Bench::new();
    let (live, whole) = (database(&bench), &run()[2]);
    let running = json!({"type": "assistant", "time": {"created": whole["time"]["created"]}});
    save(&live, 0, &running);
    let part = whole["content"][0].to_string();
    live.execute("INSERT INTO session_part VALUES ('msg_0', 0, ?)", [part]).unwrap();
    bench.ingest_folder();
    expect(&bench.only(), "tool_calls=1");
    live.execute("DELETE FROM session_part", []).unwrap();
    save(&live, 0, whole);
    bench.ingest_folder();
    expect(&bench.only(), "tool_calls=1 tool_errors=1 model_calls=1");
}

#[test]
fn a_message_that_was_converted_from_opencode_1_counts_once() {
    let mut bench = Bench::new();
    let live = database(&bench);
    let old = r#"CREATE TABLE session AS SELECT * FROM session_v2;
        CREATE TABLE message (id, session_id, time_updated, data);
        CREATE TABLE part (id, message_id, data);
        INSERT INTO message VALUES ('msg_1', 'ses_a', 1, '{"role": "assistant", "time": {"created": 1772359201000}, "tokens": {"input": 100}}');
        INSERT INTO part VALUES ('p', 'msg_1', '{"type": "tool", "callID": "call_1", "tool": "read", "state": {"status": "completed"}}')"#;
    live.execute_batch(old).unwrap();
    (1..).zip(&run()[1..3]).for_each(|(seq, message)| save(&live, seq, message));
    bench.ingest_folder();
    expect(&bench.only(), "tool_calls=2 model_calls=2 input_tokens=200");
}

#[test]
fn a_new_table_of_messages_is_named_once_it_has_rows() {
    let mut bench = Bench::new();
    let live = database(&bench);
    let tables =
        "CREATE TABLE message_v3 (id); CREATE TABLE theme (id); INSERT INTO theme VALUES (1)";
    live.execute_batch(tables).unwrap();
    assert_eq!(bench.ingest_folder().problems, []);
    live.execute("INSERT INTO message_v3 VALUES (1)", []).unwrap();
    assert!(bench.ingest_folder().problems[0].cause.ends_with("does not read table `message_v3`"));
    let [change] = bench.engine.doctor().unwrap().format_changes.try_into().unwrap();
    assert_eq!(change.agent.as_deref(), Some("opencode"));
}

//! The traps in OpenCode's exports and its database.

use std::path::Path;

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::{Bench, expect, read, sample, sample_json};

fn database(path: &Path) -> Connection {
    let connection = Connection::open(path).unwrap();
    let schema = "PRAGMA journal_mode = WAL;
        CREATE TABLE session (id TEXT PRIMARY KEY, parent_id, directory, version, time_created);
        CREATE TABLE message (id TEXT PRIMARY KEY, session_id, time_updated, data);
        CREATE TABLE part (id TEXT PRIMARY KEY, message_id, data);
        INSERT INTO session VALUES ('ses_sample', NULL, '/work/app', '1.18.0', 1772359200000)";
    connection.execute_batch(schema).unwrap();
    connection
}

fn save(database: &Connection, message: &Value, updated: i64) {
    let id = message["info"]["id"].as_str().unwrap();
    let sql = "INSERT INTO message VALUES (?1, 'ses_sample', ?2, ?3) ON CONFLICT DO UPDATE SET time_updated = ?2, data = ?3";
    database.execute(sql, params![id, updated, message["info"].to_string()]).unwrap();
    for (index, part) in message["parts"].as_array().unwrap().iter().enumerate() {
        let row = [format!("{id}_{index}"), id.to_owned(), part.to_string()];
        database.execute("REPLACE INTO part VALUES (?, ?, ?)", row).unwrap();
    }
}

fn messages() -> Vec<Value> {
    serde_json::from_value(sample_json("opencode.json")["messages"].take()).unwrap()
}

#[test]
fn the_database_is_read_as_it_changes_and_gives_what_the_export_does() {
    let mut bench = Bench::new();
    let live = database(&bench.folder.path().join("opencode.db"));
    for (minute, message) in (0..).zip(messages()) {
        let mut running = message.clone();
        running["info"]["tokens"] = json!({"input": 0, "output": 0});
        running["info"]["time"]["completed"] = Value::Null;
        running["parts"] = json!([{"type": "tool", "state": {"status": "pending", "input": {}}}]);
        for version in [running, message] {
            save(&live, &version, minute * 60_000);
            let report = bench.ingest_folder();
            assert!(report.problems.is_empty() && report.lines_read <= 7, "{report:?}");
        }
    }
    assert_eq!(bench.ingest_folder().files_unchanged, 1);
    assert_eq!(bench.only(), read(sample("opencode.json")));
    bench.add("export.json", sample("opencode.json"));
    assert_eq!(bench.only(), read(sample("opencode.json")));
}

#[test]
fn a_closed_database_is_left_as_it_was_and_a_broken_row_costs_only_its_message() {
    let mut bench = Bench::new();
    let path = bench.folder.path().join("a b?.db");
    let closed = database(&path);
    messages().iter().for_each(|message| save(&closed, message, 0));
    closed.execute("UPDATE part SET data = NULL WHERE id = 'msg_4_0'", []).unwrap();
    drop(closed);
    let before = std::fs::read(&path).unwrap();
    assert_eq!(bench.ingest(&path).problems[0].cause, "message msg_4: the JSON is cut short");
    expect(&bench.only(), "tool_calls=4");
    assert_eq!(
        (std::fs::read(&path).unwrap(), bench.folder.path().read_dir().unwrap().count()),
        (before, 1)
    );
}

#[test]
fn another_database_is_of_no_known_format() {
    let mut bench = Bench::new();
    let path = bench.folder.path().join("other.db");
    Connection::open(&path).unwrap().execute("CREATE TABLE session (id)", []).unwrap();
    assert!(bench.ingest(&path).problems[0].cause.starts_with("not a session file"));
}

#[test]
fn the_total_shows_whether_the_output_holds_the_reasoning() {
    expect(&read(sample("opencode.json")), "output_tokens=60 reasoning_tokens=24");
    expect(
        &read(sample("opencode.json").replace("1110", "1106")),
        "output_tokens=36 reasoning_tokens=24",
    );
}

#[test]
fn failures_refusals_and_interrupts_are_told_apart() {
    let mut export = sample_json("opencode.json");
    let failed = |error: &str| json!({"status": "error", "input": {}, "error": error});
    export["messages"][1]["parts"][0]["tool"] = json!("invalid");
    export["messages"][2]["parts"][0]["state"] =
        failed("The user rejected permission to use this specific tool call.");
    export["messages"][3]["parts"][0]["state"] = failed("Tool execution aborted");
    export["messages"][6]["info"]["error"] = json!({"name": "MessageAbortedError"});
    expect(&read(export), "tool_errors=3 interrupts=1");
}

#[test]
fn a_subagent_joins_its_parent_and_a_fork_counts_only_what_is_its_own() {
    let (mut subagent, mut fork) = (sample_json("opencode.json"), sample_json("opencode.json"));
    subagent["info"] = json!({"id": "ses_helper", "parentID": "ses_sample"});
    fork["info"] = json!({"id": "ses_fork", "time": {"created": 1_772_359_300_000_i64}});
    let mut own = messages().swap_remove(1);
    own["info"]["time"] = json!({"created": 1_772_359_301_000_i64});
    fork["messages"].as_array_mut().unwrap().push(own);
    let mut bench = Bench::new();
    bench.add("all.json", format!("{fork}{subagent}{}", sample("opencode.json")));
    expect(&bench.session("ses_sample"), "tool_calls=10 prompts=1");
    expect(&bench.session("ses_fork"), "tool_calls=1 output_tokens=10");
}

#[test]
fn an_old_message_is_read_though_it_takes_the_place_of_a_deleted_one() {
    let (mut bench, messages) = (Bench::new(), messages());
    let live = database(&bench.folder.path().join("opencode.db"));
    messages[..4].iter().for_each(|message| save(&live, message, 60_000));
    bench.ingest_folder();
    live.execute("DELETE FROM message WHERE id > 'msg_1'", []).unwrap();
    save(&live, &messages[4], 0);
    bench.ingest_folder();
    expect(&bench.only(), "tool_calls=4");
}

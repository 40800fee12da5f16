//! Logs of other agents, and formats that have changed, are named and never misread.

use driftgate_engine::doctor::has_unknown_logs;
use driftgate_engine::ingest::SkipReason;
use serde_json::{Value, json};

use crate::logs::{claude, codex, pi};
use crate::support::{Bench, expect, read, sample};

#[test]
fn another_agent_s_log_is_skipped_by_its_name() {
    let droid = json!({"type": "session_start", "id": "s", "cwd": "/repo"});
    let qwen = json!({"type": "system", "sessionId": "s", "uuid": "u", "systemPayload": {}});
    let snapshot = json!({"type": "custom", "customType": "model-snapshot"});
    for (name, log, agent) in [
        ("a.jsonl", format!("{droid}\n{}\n", pi("s").prompt().lines[1]), "Factory Droid"),
        ("a.jsonl", format!("{qwen}\n"), "Qwen Code"),
        ("a.jsonl", claude("session-1").user("hi").to_string(), "iFlow CLI"),
        ("a.jsonl", pi("s").prompt().entry(snapshot).to_string(), "OpenClaw"),
        ("a.jsonl", pi("s").with(json!({"title": "t"})).prompt().to_string(), "oh-my-pi"),
        (".omp/agent/sessions/a.jsonl", pi("s").prompt().to_string(), "oh-my-pi"),
    ] {
        let mut bench = Bench::new();
        for _ in 0..2 {
            let [problem] = bench.add(name, &log).problems.try_into().unwrap();
            assert_eq!(problem.cause, format!("written by {agent}, which driftgate does not read"));
        }
        assert_eq!(bench.sessions(), [], "{agent}");
    }
}

#[test]
fn work_in_records_of_an_unknown_type_is_named_by_ingest_and_doctor() {
    let renamed = claude("s").user("hi").say("a").with(json!({"type": "reply"}));
    let silent = (0..3).fold(claude("s").user("hi"), |log, _| log.line(json!({"type": "turn"})));
    let item = codex().exec("ls", 0, "").item(json!({"type": "new_call", "call_id": "1"}));
    let block = pi("s").prompt().respond(json!({"type": "invoke", "name": "read"}));
    for (log, unread) in [
        (renamed.to_string(), "type `reply`"),
        (silent.to_string(), "type `turn`"),
        (item.to_string(), "type `new_call`"),
        (block.to_string(), "type `invoke`"),
    ] {
        let mut bench = Bench::new();
        let [problem] = bench.add("a.jsonl", log).problems.try_into().unwrap();
        assert_eq!(problem.reason, SkipReason::ChangedFormat);
        assert!(problem.cause.ends_with(unread), "{problem}");
        assert_eq!(bench.engine.doctor().unwrap().format_changes[0].unread, unread);
    }
}

#[test]
fn a_harmless_new_type_of_record_is_no_change() {
    let log = (0..9).fold(claude("s").user("hi"), |log, _| log.line(json!({"type": "theme"})));
    expect(&read(log.say("done")), "model_calls=1");
}

#[test]
fn counts_may_be_written_with_a_point_or_in_quotes() {
    fn respell(value: &mut Value, form: fn(u64) -> Value) {
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|it| respell(it, form)),
            Value::Array(items) => items.iter_mut().for_each(|it| respell(it, form)),
            _ => *value = value.as_u64().map_or(value.take(), form),
        }
    }
    for name in [
        "claude.jsonl",
        "codex.jsonl",
        "pi.jsonl",
        "gemini.json",
        "opencode.json",
        "copilot.jsonl",
        "atif.json",
    ] {
        for form in [|count| json!(count as f64), |count: u64| json!(count.to_string())] {
            let log = sample(name);
            let records = serde_json::Deserializer::from_str(&log).into_iter().map(Result::unwrap);
            let mut records = Value::Array(records.collect());
            respell(&mut records, form);
            let session = read(records);
            expect(&session, "model_calls=6 input_tokens=600 output_tokens=60");
        }
    }
}

#[test]
fn a_folder_is_marked_only_if_none_of_its_newest_logs_is_known() {
    let bench = Bench::new();
    bench.write("a.jsonl", "{\"kind\": \"new\"}\n");
    assert!(has_unknown_logs(bench.folder.path()));
    bench.write("b.jsonl", claude("s").say("a").to_string());
    assert!(!has_unknown_logs(bench.folder.path()));
}

//! Logs of other agents, and formats that have changed, are named and never misread.

use driftgate_api::ReadApi;
use driftgate_engine::has_unknown_logs;
use driftgate_engine::ingest::SkipReason;
use serde_json::{Value, json};

use crate::logs::{claude, codex, pi};
use crate::support::{Bench, basis, expect, read, sample};

#[test]
fn another_agent_s_log_is_skipped_by_its_name() {
    let droid = json!({"type": "session_start", "id": "s", "cwd": "/repo"});
    let qwen = json!({"sessionId": "s", "projectHash": "h", "startTime": "", "messages": [{"type": "qwen"}]});
    let snapshot = json!({"type": "custom", "customType": "model-snapshot"});
    for (name, log, agent) in [
        ("a.jsonl", format!("{droid}\n{}\n", pi("s").prompt().lines[1]), "Factory Droid"),
        ("a.jsonl", format!("{qwen}\n"), "an early version of Qwen Code"),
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
        assert_eq!(basis(&bench.only(), "tool_calls"), "lower-bound", "{unread}");
    }
}

#[test]
fn a_session_with_work_that_cannot_be_read_has_lower_bounds() {
    for (name, from, to, unread) in [
        ("claude.jsonl", r#""tool_use""#, r#""client_tool_use""#, Some("type `client_tool_use`")),
        ("claude.jsonl", r#""message":"#, r#""payload":"#, Some("new shape of `assistant`")),
        ("pi.jsonl", r#""message":"#, r#""payload":"#, Some("new shape of `message`")),
        ("codex.jsonl", r#""payload":"#, r#""body":"#, Some("new shape of `response_item`")),
        ("copilot.jsonl", "tool.execution_start", "tool.start", Some("type `tool.start`")),
        ("claude.jsonl", r#""input":"#, r#""input"::"#, None),
    ] {
        let mut lines: Vec<String> = sample(name).lines().map(str::to_owned).collect();
        let calls = [r#""tool_use""#, r#""toolCall""#, r#""function_call""#, "execution_start"];
        let call = lines.iter_mut().rfind(|line| calls.iter().any(|it| line.contains(it))).unwrap();
        *call = call.replace(from, to);
        let mut bench = Bench::new();
        bench.add("a.jsonl", lines.join("\n"));
        let session = bench.only();
        let bases = ["tool_calls", "reads", "model_calls", "read_edit_ratio", "read_before_edit"]
            .map(|metric| basis(&session, metric));
        assert_eq!(
            bases.join(" "),
            "lower-bound lower-bound lower-bound partial partial",
            "{name} {to}"
        );
        let changes = bench.engine.doctor().unwrap().format_changes;
        assert_eq!(changes.first().map(|change| &*change.unread), unread, "{name}");
    }
}

#[test]
fn a_missing_token_count_makes_a_lower_bound() {
    /// Takes the count out of every object that has it, in one of two ways.
    fn strike(value: &mut Value, key: &str, leaves_null: bool) {
        match value {
            Value::Object(fields) => {
                if fields.get(key).is_some_and(Value::is_number) {
                    fields.remove(key);
                    fields.extend(leaves_null.then(|| (key.to_owned(), Value::Null)));
                }
                fields.values_mut().for_each(|it| strike(it, key, leaves_null));
            }
            Value::Array(items) => items.iter_mut().for_each(|it| strike(it, key, leaves_null)),
            _ => {}
        }
    }
    for (name, keys) in [
        ("claude.jsonl", ["input_tokens", "output_tokens"]),
        ("codex.jsonl", ["input_tokens", "output_tokens"]),
        ("pi.jsonl", ["input", "output"]),
        ("gemini.json", ["input", "output"]),
        ("opencode.json", ["input", "output"]),
        ("copilot.jsonl", ["inputTokens", "outputTokens"]),
    ] {
        for (key, metric) in keys.into_iter().zip(["input_tokens", "output_tokens"]) {
            for leaves_null in [true, false] {
                let log = sample(name);
                let records = serde_json::Deserializer::from_str(&log).into_iter();
                let mut records = Value::Array(records.map(Result::unwrap).collect());
                strike(&mut records, key, leaves_null);
                let session = read(records);
                assert_eq!(session.readings.whole_value(metric), None, "{name} {key}");
                expect(&session, "model_calls=6");
            }
        }
    }
    let lacking = json!({"message": {"usage": {"input_tokens": null}}});
    let session = read(claude("s").user("hi").say("a").say("b").with(lacking));
    expect(&session, "input_tokens=10 output_tokens=200");
    let bases = ["input_tokens", "output_tokens", "cost_usd"].map(|metric| basis(&session, metric));
    assert_eq!(bases, ["lower-bound", "", "lower-bound"]);
}

#[test]
fn a_trajectory_s_totals_stand_in_for_a_count_that_its_steps_lack() {
    for key in [r#""prompt_tokens""#, r#""completion_tokens""#] {
        let session = read(sample("atif.json").replace(key, r#""renamed""#));
        expect(&session, "input_tokens=600 cache_read_tokens=6000 output_tokens=60");
    }
}

#[test]
fn a_count_that_one_record_of_a_response_lacks_is_taken_from_another() {
    let record = |input: Value| {
        let usage = json!({"input_tokens": input, "output_tokens": 5});
        json!({"message": {"id": "same", "usage": usage}})
    };
    let log = claude("s").user("hi").say("a").with(record(Value::Null));
    let session = read(log.say("b").with(record(json!(7))));
    assert_eq!(session.readings.whole_value("input_tokens"), Some(7.0));
}

#[test]
fn a_harmless_new_type_of_record_is_no_change() {
    let log = (0..9).fold(claude("s").user("hi"), |log, _| log.line(json!({"type": "theme"})));
    let session = read(log.say("done"));
    assert_eq!(session.readings.whole_value("model_calls"), Some(1.0));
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

//! Files as they come: broken, half written, rewritten, copied and encoded.

use driftgate_api::ReadApi;
use std::io::Write;

use driftgate_analysis::metrics;
use driftgate_config::Config;
use driftgate_engine::ingest::{IngestRequest, Inputs, SkipReason};
use driftgate_model::Session;
use driftgate_model::batch::UserAttributes;
use serde_json::json;

use crate::logs::{claude, codex, pi};
use crate::support::{Bench, basis, expect, read, request};

fn sample() -> String {
    claude("s").user("go \u{2028} on").read("a").edit("a", Ok("é")).say("done").to_string()
}

#[test]
fn a_broken_line_costs_only_itself_and_is_named_without_its_content() {
    let mut lines: Vec<String> = sample().lines().map(str::to_owned).collect();
    lines.insert(1, "npm warn: noise".to_owned());
    lines.insert(3, r#"{"type":"assistant","message":{"id":"#.to_owned());
    lines.insert(5, r#"{"type":"user","sessionId":"s","message":"a private prompt"}"#.to_owned());
    let mut bench = Bench::new();
    let report = bench.add("log", lines.join("\n"));
    let problems: Vec<_> = report
        .problems
        .iter()
        .map(|problem| (problem.line.unwrap(), problem.cause.as_str()))
        .collect();
    assert_eq!(
        problems,
        [
            (2, "not a JSON object"),
            (4, "the JSON is cut short"),
            (6, "expected an object at column 59")
        ]
    );
    let (broken, clean) = (bench.only(), read(sample()));
    for metric in metrics::ALL {
        let [got, wanted] = [&broken, &clean].map(|session| session.readings.value(metric.name));
        assert_eq!(got, wanted, "{}", metric.name);
    }
    // The line that is cut short was a response.
    assert_eq!(basis(&broken, "model_calls"), "lower-bound");
    assert_eq!(Session { readings: clean.readings.clone(), ..broken }, clean);
}

#[test]
fn a_broken_header_costs_only_the_header() {
    let id = "aaaaaaaa-0000-4000-8000-000000000001";
    for log in
        [pi(id).prompt().touch("read", "a").to_string(), codex().exec("cat a", 0, "").to_string()]
    {
        let mut bench = Bench::new();
        assert_eq!(
            bench.add(&format!("x_{id}.jsonl"), &log[9..]).skipped[&SkipReason::BrokenLine],
            1
        );
        expect(&bench.session(id), "prompts=1 reads=1");
    }
}

#[test]
fn a_half_written_line_waits_and_then_only_the_rest_is_read() {
    let (log, mut bench) = (sample(), Bench::new());
    let report = bench.add("log", &log[..log.len() - 20]);
    assert_eq!(
        (report.problems[0].reason, report.problems[0].line),
        (SkipReason::UnfinishedLine, Some(6))
    );
    expect(&bench.only(), "model_calls=2");

    let report = bench.add("log", &log);
    assert_eq!((report.lines_read, report.problems.len()), (1, 0));
    expect(&bench.only(), "model_calls=3");
    let report = bench.ingest(&bench.folder.path().join("log"));
    assert_eq!((report.files_unchanged, report.bytes_read), (1, 0));
}

#[test]
fn line_numbers_go_on_from_the_last_read() {
    let (log, mut bench) = (sample(), Bench::new());
    bench.add("log", log.trim_end());
    assert_eq!(bench.add("log", format!("{log}oops\n")).problems[0].line, Some(7));
}

#[test]
fn a_file_of_many_pieces_is_read_whole() {
    let big = "x".repeat(3 << 20);
    let log = (0..7).fold(claude("s"), |log, index| {
        log.call("Read", json!({"file_path": index.to_string()}), Ok(&big))
    });
    expect(&read(log.edit("0", Ok(""))), "reads=7 read_before_edit=1");
}

#[test]
fn other_json_is_of_no_known_format() {
    let others = [
        r#"{"sessionId":"x","display":"a prompt"}"#,
        "{\n  \"type\": \"user\"\n}\n",
        "[1, 2]",
        "plain text",
    ];
    for other in others {
        let report = Bench::new().add("other.jsonl", other);
        assert_eq!(
            (report.problems[0].reason, report.problems[0].named),
            (SkipReason::UnknownFormat, true),
            "{other}"
        );
    }
}

#[test]
fn copies_of_one_session_at_different_lengths_count_once() {
    let short = claude("s").user("go").read("a");
    let mut bench = Bench::new();
    bench.add("2/full.jsonl", short.clone().edit("a", Ok("")).to_string());
    bench.add("1/full.jsonl", short.to_string());
    expect(&bench.only(), "prompts=1 tool_calls=2 model_calls=2");
}

#[test]
fn a_file_that_is_replaced_or_deleted_loses_nothing() {
    let mut bench = Bench::new();
    bench.add("log", claude("first").read("a").to_string());
    bench.add("log", claude("second").read("a").read("b").to_string());
    std::fs::remove_file(bench.folder.path().join("log")).unwrap();
    bench.ingest_folder();
    expect(&bench.session("first"), "reads=1");
    expect(&bench.session("second"), "reads=2");
}

#[test]
fn sessions_joined_into_one_stream_stay_apart() {
    let later = crate::logs::codex_at(500, json!({})).turn().exec("ls", 0, "");
    let mut bench = Bench::new();
    bench.add("all", format!("{later}{}", codex().exec("cat a", 0, "")));
    let sessions = bench.sessions();
    expect(&sessions[0], "reads=1 searches=0");
    expect(&sessions[1], "reads=0 searches=1");
}

#[test]
fn new_phrases_and_tools_take_effect_on_a_reread_and_new_prices_at_once() {
    let bench = Bench::new();
    let log = claude("s").call("peek", json!({"path": "a"}), Ok("")).say("Ship it.");
    let (log, store) = (bench.write("log", log.to_string()), bench.folder.path().join("store.db"));
    let run = |config: &str, reread| {
        let config = Config::from_file(&bench.write("config.toml", config)).unwrap();
        let mut engine = driftgate_engine::Local::open(
            &driftgate_engine::Location::File(store.clone()),
            config,
            driftgate_engine::Purpose::Write,
        )
        .unwrap();
        crate::support::ingest(&mut engine, &IngestRequest { reread, ..request(&log) });
        engine.session("s".to_owned(), None).unwrap()
    };
    let config = "phrases.early_stops = ['ship it']\ntools.peek = 'read'\nprices.claude-opus-4-6 = { input = 0, output = 1000 }";
    expect(&run("", false), "early_stops=0 reads=0 cost_usd=0.0061");
    expect(&run(config, false), "early_stops=0 reads=0 cost_usd=0.2");
    expect(&run(config, true), "early_stops=1 reads=1 tool_calls=1");
}

#[test]
fn labels_reach_every_named_session_but_only_new_ones_in_the_agents_folders() {
    let mut bench = Bench::new();
    bench.add("old.jsonl", claude("old").say("hi").to_string());
    bench.write("new.jsonl", claude("new").say("hi").to_string());
    let mut labelled = |inputs: fn(Vec<std::path::PathBuf>) -> Inputs, task: &str| {
        let user_attributes = UserAttributes {
            project: Some(task.to_owned()),
            labels: [("task".to_owned(), task.to_owned())].into(),
        };
        let request = IngestRequest {
            inputs: inputs(vec![bench.folder.path().to_owned()]),
            user_attributes,
            reread: false,
        };
        crate::support::ingest(&mut bench.engine, &request);
        ["old", "new"]
            .map(|id| bench.session(id))
            .map(|session| format!("{:?} {}", session.labels.get("task"), session.project.unwrap()))
    };
    assert_eq!(labelled(Inputs::AgentFolders, "a"), ["None app", "Some(\"a\") a"]);
    assert_eq!(labelled(Inputs::Named, "b"), ["Some(\"b\") b"; 2]);
}

#[test]
fn a_reread_keeps_what_a_shortened_file_no_longer_holds() {
    let short = claude("s").read("a");
    let mut bench = Bench::new();
    bench.add("log", short.clone().read("b").to_string());
    bench.add("log", short.to_string());
    crate::support::ingest(
        &mut bench.engine,
        &IngestRequest { reread: true, ..request(bench.folder.path()) },
    );
    expect(&bench.only(), "reads=2");
}

#[test]
fn a_compressed_file_that_is_cut_short_gives_its_whole_lines() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(sample().as_bytes()).unwrap();
    let (bytes, mut bench) = (gzip.finish().unwrap(), Bench::new());
    assert_eq!(
        bench.add("log.gz", &bytes[..bytes.len() - 50]).problems[0].cause,
        "the compressed file is cut short"
    );
    expect(&bench.only(), "model_calls=2");
}

#[test]
fn one_line_from_the_future_does_not_move_its_session_there() {
    let log =
        claude("s").say("a").say("b").with(json!({"timestamp": "2999-01-01T00:00:00Z"})).say("c");
    expect(&read(log), "model_calls=3 duration_s=2");
}

#[test]
fn long_outputs_are_told_apart_by_all_of_their_text_and_a_long_failure_is_one() {
    let long = |middle: &str| format!("{0}{middle}{0}", "a \"line\"\n".repeat(2000));
    let (mut by_claude, mut by_codex) = (claude("s"), codex());
    for output in [long("a"), long("b"), long("a")] {
        (by_claude, by_codex) =
            (by_claude.bash("make", Ok(&output)), by_codex.exec("make", 0, &output));
    }
    let failure = long("c");
    expect(&read(by_claude.bash("make", Err(&failure))), "redundant_calls=1 tool_errors=1");
    expect(&read(by_codex.exec("make", 2, &failure)), "redundant_calls=1 tool_errors=1");
}

#[test]
fn a_long_output_is_the_same_however_it_is_escaped() {
    let output = "café\n".repeat(3000);
    let by_claude = claude("s").bash("make", Ok(&output)).bash("make", Ok(&output));
    let by_codex = codex().exec("make", 0, &output).exec("make", 0, &output);
    for log in [by_claude.to_string(), by_codex.to_string()] {
        expect(&read(log.replacen('é', r"\u00e9", 1)), "redundant_calls=1");
    }
}

//! One run in every format: it reads a file, edits it and an unread one, and runs a failing check twice.

use std::io::Write;

use driftgate_engine::ingest::{IngestRequest, Inputs};
use driftgate_model::Session;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::support::{Bench, expect, ingest, read, request, sample};

const WORK: &str = "tool_calls=5 reads=1 edits=2 read_before_edit=0.5";
const USUAL: &str =
    "model_calls=6 tool_errors=2 retries=1 input_tokens=600 cache_read_tokens=6000 prompts=1";
/// Each file, its agent and project, and its figures beyond `WORK`.
const SAMPLES: [(&str, &str, &str); 18] = [
    ("claude.jsonl", "claude-code app", USUAL),
    ("codex.jsonl", "codex app", USUAL),
    ("pi.jsonl", "pi app", USUAL),
    ("pi-stream.jsonl", "pi app", USUAL),
    ("gemini.json", "gemini-cli app", USUAL),
    ("gemini.jsonl", "gemini-cli app", USUAL),
    ("opencode.json", "opencode app", USUAL),
    ("copilot.jsonl", "copilot-cli app", USUAL),
    ("qwen.jsonl", "qwen-code app", USUAL),
    ("cline.messages.json", "cline app", USUAL),
    ("cursor.jsonl", "cursor ", "model_calls=6 prompts=1 tool_errors=? output_tokens=?"),
    ("atif.json", "claude-code app", USUAL),
    ("mini-swe-agent.traj.json", "mini-swe-agent app", USUAL),
    ("gate-events.jsonl", "my-agent app", USUAL),
    ("otlp.json", "my-service app", "model_calls=6 tool_errors=2 retries=1 input_tokens=600"),
    (
        "claude-stream.jsonl",
        "claude-code app",
        "model_calls=6 retries=1 cost_usd=0.25 prompts=? duration_s=?",
    ),
    (
        "codex-stream.jsonl",
        "codex ",
        "retries=1 input_tokens=600 model_calls=? cost_usd=? duration_s=?",
    ),
    ("swe-agent.traj", "swe-agent app", "model_calls=6 cost_usd=0.25 tool_errors=? duration_s=?"),
];

fn records(log: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(log).into_iter().map(Result::unwrap).collect()
}

/// A log with no times is dated by its file.
fn figures(session: Session) -> impl PartialEq + std::fmt::Debug {
    (session.key, session.project, session.model, session.readings)
}

#[test]
fn every_format_gives_what_the_agent_did() {
    for (name, owner, own_figures) in SAMPLES {
        let session = read(sample(name));
        let project = session.project.as_deref().unwrap_or_default();
        assert_eq!(format!("{} {project}", session.key.agent), owner, "{name}");
        expect(&session, &format!("{WORK} {own_figures}"));
        if !own_figures.contains("output_tokens") {
            expect(&session, "output_tokens=60");
        }
    }
}

#[test]
fn every_way_of_saving_a_file_gives_the_figures_of_the_clean_one() {
    for (name, ..) in SAMPLES {
        let log = sample(name);
        let each =
            |write: fn(&Value) -> String| records(&log).iter().map(write).collect::<String>();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(log.as_bytes()).unwrap();
        let utf16 =
            |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
        let variants: [(&str, Vec<u8>); 15] = [
            ("byte order mark", format!("\u{feff}{log}").into()),
            ("CRLF and blank lines", log.replace('\n', "\r\n\r\n").into()),
            ("no last line feed", log.trim_end().into()),
            ("all on one line", each(Value::to_string).into()),
            ("indented", each(|record| format!("{record:#}\n")).into()),
            ("in a list", format!("{:#}", Value::from(records(&log))).into()),
            (
                "after a banner",
                format!("Loaded cached credentials.\n[warn] {{slow}}\n{log}").into(),
            ),
            ("behind a prefix", each(|record| format!("[+00:03] [stdout] {record}\n")).into()),
            ("half a surrogate pair", log.replace("fails.", r"fails \ud83d").into()),
            (
                "invalid UTF-8",
                log.replace("fails.", "fails\0")
                    .bytes()
                    .map(|it| if it == 0 { 0xff } else { it })
                    .collect(),
            ),
            ("UTF-16", utf16(&format!("\u{feff}{log}"), u16::to_le_bytes)),
            ("UTF-16 without a mark", utf16(&log, u16::to_be_bytes)),
            ("gzip", gzip.finish().unwrap()),
            ("zstd", zstd::encode_all(log.as_bytes(), 1).unwrap()),
            ("twice, in two files", log.clone().into()),
        ];
        for (variant, bytes) in variants {
            let mut bench = Bench::new();
            if variant.starts_with("twice") {
                bench.add("copy", &bytes);
            }
            assert_eq!(bench.add("log", bytes).problems, [], "{name}, {variant}");
            assert_eq!(figures(bench.only()), figures(read(&log)), "{name}, {variant}");
        }
    }
}

#[test]
fn windows_paths_give_the_same_figures() {
    for (name, ..) in SAMPLES.iter().filter(|(name, ..)| !name.starts_with("gemini")) {
        let log = sample(name)
            .replace("/work/app/", r"c:\\work\\app\\")
            .replace("/work/app", r"C:\\work\\app");
        let (moved, clean) = (read(log), read(sample(name)));
        assert_eq!((moved.project, moved.readings), (clean.project, clean.readings), "{name}");
    }
}

/// Every place in a value, as a JSON pointer.
fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| pointers(it, format!("{at}/{key}"), found))
        }
        Value::Array(items) => (0..)
            .zip(items)
            .for_each(|(index, it): (u32, _)| pointers(it, format!("{at}/{index}"), found)),
        _ => {}
    }
    found.push(at);
}

const ODD_VALUES: [&str; 10] = [
    "null",
    "[]",
    "{}",
    r#""""#,
    r#""é""#,
    "-1",
    "1e300",
    "18446744073709551615",
    "-9223372036854775808",
    "true",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_file_that_is_read_while_it_is_written_ends_with_the_same_figures(which: Index, cuts: [Index; 3]) {
        let log = sample(which.get(&SAMPLES).0);
        let mut cuts = cuts.map(|cut| cut.index(log.len()));
        cuts.sort_unstable();
        let mut bench = Bench::new();
        for cut in cuts {
            bench.add("log", &log.as_bytes()[..cut]);
        }
        prop_assert_eq!(bench.add("log", &log).problems, []);
        prop_assert_eq!(figures(bench.only()), figures(read(&log)));
    }

    #[test]
    fn a_record_that_is_torn_is_reported(which: Index, line: Index, cut: Index) {
        let mut lines: Vec<String> = records(&sample(which.get(&SAMPLES).0)).iter().map(Value::to_string).collect();
        let number = line.index(lines.len());
        let kept = lines[number].floor_char_boundary(1 + cut.index(lines[number].len() - 1));
        lines[number].truncate(kept);
        let problems = Bench::new().add("log", lines.join("\n") + "\n").problems;
        prop_assert_eq!(problems.len(), 1);
        prop_assert!(problems[0].line == Some(number as u64 + 1) || lines.len() == 1, "{:?}", problems);
    }

    #[test]
    fn no_value_in_any_place_gives_a_figure_that_is_not_a_number(which: Index, changes: [(Index, Index); 3]) {
        let mut log = Value::from(records(&sample(which.get(&SAMPLES).0)));
        for (place, value) in changes {
            let mut places = Vec::new();
            pointers(&log, String::new(), &mut places);
            if let Some(target) = log.pointer_mut(&places[place.index(places.len())]) {
                *target = serde_json::from_str(ODD_VALUES[value.index(ODD_VALUES.len())]).unwrap();
            }
        }
        let mut bench = Bench::new();
        bench.add("log", log.to_string());
        for session in bench.sessions() {
            let mut values = session.readings.0.iter().filter_map(|(name, _)| session.readings.value(name));
            prop_assert!(values.all(|value| value.is_finite() && value >= 0.0), "{:?}", session);
        }
    }
}

#[test]
fn in_an_agent_s_own_folder_its_logs_are_found_and_its_other_files_are_not_tried() {
    let mut bench = Bench::new();
    let names = ["qwen.jsonl", "cursor.jsonl", "cline.messages.json", "openhands/base_state.json"];
    for name in names.into_iter().chain(["openhands/events/event-00000-e0.json"]) {
        bench.write(name, sample(name));
    }
    bench.write("qwen.jsonl.stream", "unfinished text");
    bench.write("cline.json", "{}");
    let inputs = Inputs::AgentFolders(vec![bench.folder.path().to_owned()]);
    let request = IngestRequest { inputs, ..request(bench.folder.path()) };
    let report = ingest(&mut bench.engine, &request);
    assert_eq!((report.files_read, report.problems), (4, Vec::new()));
    assert_eq!(bench.sessions().len(), 4);
}

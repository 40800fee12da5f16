//! Records past a limit, and documents that are broken.

use driftgate_engine::ingest::SkipReason;

use crate::support::{Bench, expect, sample};

/// The one problem with a file: its line, its cause, and whether it fails the command.
fn problem(bench: &mut Bench, bytes: impl AsRef<[u8]>) -> (u64, String, bool) {
    let [problem] = bench.add("log", bytes).problems.try_into().unwrap();
    (problem.line.unwrap(), problem.cause, problem.named)
}

#[test]
fn a_line_past_a_limit_costs_only_itself() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    for (value, cause) in [
        (nested(1000), "the JSON is nested more than 1000 deep"),
        (
            format!("[{}0]", "[{}],".repeat(500_000)),
            "the JSON holds more than 1000000 objects and lists, or 8000000 values",
        ),
        (format!("\"{}\"", "x".repeat(64 << 20)), "the line is longer than 64 MiB"),
    ] {
        let (mut bench, line) =
            (Bench::new(), format!("\n{{\"type\":\"custom\",\"data\":{value}}}\n"));
        assert_eq!(
            problem(&mut bench, sample("pi.jsonl").replacen('\n', &line, 1)),
            (2, cause.into(), false)
        );
        expect(&bench.only(), "tool_calls=5");
    }
    let within =
        format!("{{\"type\":\"custom\",\"a\":{},\"b\":\"{}\"}}\n", nested(999), "[".repeat(5000));
    assert_eq!(Bench::new().add("log", sample("pi.jsonl") + &within).problems, []);
}

#[test]
fn a_document_past_a_limit_is_refused_and_not_read_to_its_end() {
    let frame = |text: String| zstd::encode_all(text.as_bytes(), 1).unwrap();
    let mebibyte = frame(format!("  \"{}\",\n", "x".repeat(1 << 20)));
    let large =
        [frame("{\"messages\": [\n".into()), mebibyte.repeat(257), b"no zstd".into()].concat();
    let deep = "{\"a\":\n".repeat(5000).into_bytes();
    for (bytes, cause) in [
        (large, "the JSON is larger than 256 MiB"),
        (deep, "the JSON is nested more than 1000 deep"),
    ] {
        assert_eq!(problem(&mut Bench::new(), bytes), (1, cause.into(), true));
    }
}

#[test]
fn a_broken_document_is_named_with_the_line_of_its_fault() {
    let whole = sample("opencode.json");
    for (broken, line, cause) in [
        (whole[..2000].to_owned(), 1, "the file ends inside the JSON that starts here"),
        (
            whole.replacen("\"1.18.0\",", "\"1.18.0\"", 1),
            6,
            "not JSON: expected `,` or `}` at column 5",
        ),
        (
            whole.replacen("\"1.18.0\"", "\"1.18", 1),
            1,
            "the JSON that starts here breaks off at line 5",
        ),
    ] {
        assert_eq!(problem(&mut Bench::new(), broken), (line, cause.into(), true));
    }
    let (line, cause, _) = problem(&mut Bench::new(), whole.replacen("\"1.18.0\"", "[]", 1));
    assert_eq!((line, &*cause), (5, "expected a string at column 15"));
}

#[test]
fn a_torn_record_among_indented_ones_costs_only_itself() {
    let indent =
        |line: &str| format!("{:#}\n", serde_json::from_str::<serde_json::Value>(line).unwrap());
    let mut records: Vec<String> = sample("pi.jsonl").lines().map(indent).collect();
    records[2] = records[2].split_inclusive('\n').take(6).collect();
    let mut bench = Bench::new();
    assert_eq!(bench.add("log", records.concat()).skipped, [(SkipReason::BrokenLine, 1)].into());
    expect(&bench.only(), "tool_calls=4 model_calls=5");
}

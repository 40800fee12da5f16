//! A stream or a converted trajectory beside the agent's own log of the same run.

use std::io::Write;

use driftgate_model::batch::Source;

use crate::support::{Bench, basis, expect, read, sample};

fn first_lines(name: &str, count: usize) -> String {
    sample(name).split_inclusive('\n').take(count).collect()
}

#[test]
fn the_log_and_its_retellings_are_one_session_with_the_log_s_figures_in_any_order() {
    for files in [
        ["claude.jsonl", "claude-stream.jsonl", "atif.json"].as_slice(),
        &["codex.jsonl", "codex-stream.jsonl"],
        &["pi.jsonl", "pi-stream.jsonl"],
        &["gemini.json", "gemini.jsonl"],
    ] {
        for order in [files.to_vec(), files.iter().rev().copied().collect()] {
            let mut bench = Bench::new();
            order.iter().for_each(|name| drop(bench.add(name, sample(name))));
            assert_eq!(bench.only().readings, read(sample(files[0])).readings, "{order:?}");
        }
    }
}

#[test]
fn a_stream_counts_where_the_log_was_cut_short() {
    let mut bench = Bench::new();
    bench.add("log", first_lines("claude.jsonl", 3));
    bench.add("stream", sample("claude-stream.jsonl"));
    expect(&bench.only(), "tool_calls=5 output_tokens=60");
    assert_eq!(bench.only().sources, [Source::File, Source::Stream]);
}

#[test]
fn without_its_result_a_claude_stream_s_output_is_a_lower_bound() {
    let cut = read(first_lines("claude-stream.jsonl", 12));
    expect(&cut, "output_tokens=6");
    assert_eq!([basis(&cut, "output_tokens"), basis(&cut, "cost_usd")], ["lower-bound"; 2]);
    assert_eq!(basis(&read(sample("claude-stream.jsonl")), "output_tokens"), "");
}

#[test]
fn totals_that_the_stream_has_outgrown_do_not_pass_for_all_of_it() {
    let later = first_lines("claude-stream.jsonl", 2).replace("msg_sample", "msg_resumed");
    let session = read(sample("claude-stream.jsonl") + &later);
    expect(&session, "model_calls=7 input_tokens=700");
    assert_eq!(basis(&session, "output_tokens"), "lower-bound");
}

#[test]
fn a_resumed_codex_thread_numbers_its_items_afresh_and_goes_on_with_its_totals() {
    let resumed =
        sample("codex-stream.jsonl").replace("cat a.txt", "cat c.txt").replace(":60}", ":90}");
    expect(&read(sample("codex-stream.jsonl") + &resumed), "tool_calls=10 output_tokens=90");
}

#[test]
fn a_codex_stream_with_only_an_answer_made_no_calls() {
    let stream = sample("codex-stream.jsonl");
    let kept = stream.split_inclusive('\n').filter(|line| !line.contains("status"));
    expect(&read(kept.collect::<String>()), "tool_calls=0 output_tokens=60");
}

#[cfg(unix)]
#[test]
fn what_comes_through_a_pipe_is_dated_when_it_comes_so_that_it_meets_its_hooks() {
    let mut bench = Bench::new();
    let pipe = bench.folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let (path, stream) = (pipe.clone(), sample("codex-stream.jsonl"));
    let writer = std::thread::spawn(move || {
        let mut pipe = std::fs::File::create(path).unwrap();
        pipe.write_all(&stream.as_bytes()[..100]).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(300));
        let resumed = jiff::Timestamp::now();
        pipe.write_all(&stream.as_bytes()[100..]).map(|()| resumed).unwrap()
    });
    bench.ingest(&pipe);
    assert!(bench.only().ended_at >= writer.join().unwrap().into());
}

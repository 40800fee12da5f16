//! The traps in Copilot CLI's logs.

use crate::support::{expect, read, sample};

fn before_shutdown() -> String {
    sample("copilot.jsonl")
        .split_inclusive('\n')
        .filter(|line| !line.contains("shutdown"))
        .collect()
}

#[test]
fn without_totals_only_the_output_is_known() {
    for log in [before_shutdown(), sample("copilot.jsonl").replace("6600", "0")] {
        expect(&read(log), "output_tokens=60 input_tokens=? cost_usd=?");
    }
    expect(&read(before_shutdown().replace(":10", ":0")), "model_calls=6 output_tokens=?");
}

#[test]
fn its_own_cost_counts_requests_so_the_tokens_are_priced() {
    expect(&read(sample("copilot.jsonl")), "cost_usd=0.0045");
}

#[test]
fn each_shutdown_covers_its_own_stretch_and_none_covers_one_that_is_still_going() {
    let again = |log: String| sample("copilot.jsonl") + &log.replace("event-", "resumed-");
    expect(&read(again(sample("copilot.jsonl"))), "input_tokens=1200 output_tokens=120");
    expect(&read(again(before_shutdown())), "input_tokens=? output_tokens=120");
}

#[test]
fn a_refusal_is_no_error() {
    let refused = r#""success":false,"error":{"code":"rejected"}"#;
    expect(&read(sample("copilot.jsonl").replace(r#""success":true"#, refused)), "tool_errors=0");
}

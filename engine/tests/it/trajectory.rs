//! The definitions of the metrics, tested on small sessions.

use serde_json::json;

use crate::logs::{Claude, Log, claude, tool_use};
use crate::support::{expect, read};

const FAILS: Result<&str, &str> = Err("Exit code 2\nno");

fn failing(log: Log<Claude>, commands: &[&str]) -> Log<Claude> {
    commands.iter().fold(log, |log, command| log.bash(command, FAILS))
}

#[test]
fn a_retry_repeats_a_failure_whatever_its_description() {
    let make = |why| json!({"command": "make", "description": why});
    let log = claude("s")
        .call("Bash", make("build"), FAILS)
        .read("a")
        .call("Bash", make("again"), Ok(""))
        .bash("make", Ok(""));
    expect(&read(log), "retries=1 retry_rate=0.25 redundant_calls=1");
}

#[test]
fn running_again_after_a_change_is_no_retry() {
    let between = |step: fn(Log<Claude>) -> Log<Claude>| {
        read(step(claude("s").bash("make", FAILS)).bash("make", Ok("")))
    };
    expect(&between(|log| log.edit("a", Ok(""))), "retries=0");
    expect(&between(|log| log.bash("git checkout a", Ok(""))), "retries=0");
    expect(&between(|log| log.edit("a", Err("not found"))), "retries=1");
}

#[test]
fn calls_of_one_response_are_no_reaction_to_each_other() {
    let together = |first: (&str, _), second: (&str, _), outcome| {
        let log = claude("s").block("m", tool_use("1", first.0, first.1)).result("1", outcome);
        read(log.block("m", tool_use("2", second.0, second.1)).result("2", outcome))
    };
    let (make, file) = (json!({"command": "make"}), json!({"file_path": "a"}));
    expect(&together(("Bash", make.clone()), ("Bash", make), FAILS), "retries=0");
    expect(&together(("Read", file.clone()), ("Edit", file.clone()), Ok("")), "read_before_edit=0");
    expect(&together(("Write", file.clone()), ("Edit", file), Ok("")), "read_before_edit=1");
}

#[test]
fn a_failed_read_teaches_nothing_and_a_move_keeps_what_was_known() {
    let failed =
        claude("s").call("Read", json!({"file_path": "a"}), Err("too large")).edit("a", Ok(""));
    expect(&read(failed), "reads=1 read_before_edit=0");
    let moved = claude("s")
        .bash("cat src/*.rs", Ok(""))
        .bash("git mv src/a.rs b.rs", Ok(""))
        .edit("b.rs", Ok(""));
    expect(&read(moved), "read_before_edit=1");
}

#[test]
fn ratios_with_nothing_to_divide_by_are_unknown() {
    expect(&read(claude("s").read("a")), "read_before_edit=? read_edit_ratio=? error_rate=0");
    expect(&read(claude("s").say("hi")), "error_rate=? cost_per_call=? cost_per_task=? pass=?");
}

#[test]
fn a_cascade_is_three_or_more_failures_in_a_row_in_one_thread() {
    let twice = failing(claude("s"), &["a", "b"]);
    expect(
        &read(failing(twice.clone().bash("ok", Ok("")), &["c", "d"])),
        "tool_errors=4 error_cascades=0",
    );
    expect(&read(failing(twice.clone(), &["c", "d", "e", "f"])), "error_cascades=1");
    expect(
        &read(format!("{twice}{}", failing(twice.subagent("a1"), &["a"]))),
        "error_cascades=0 retries=0",
    );
}

#[test]
fn phrases_are_counted_in_messages_and_not_in_prompts() {
    let log = claude("s")
        .user("Oh wait, should I continue?")
        .say("Oh wait, that is out of scope. Should I continue?");
    expect(
        &read(log),
        "self_corrections=1 rationalizations=1 early_stops=1 prompt_completion_ratio=10.1",
    );
}

#[test]
fn an_edit_after_a_read_of_unknown_files_is_neither_seen_nor_blind() {
    let log = claude("s")
        .edit("a", Ok(""))
        .read("b")
        .edit("b", Ok(""))
        .bash("rg -l x | xargs cat", Ok(""))
        .edit("c", Ok(""));
    expect(&read(log), "edits=3 read_before_edit=0.5");
}

//! Calls that hold a secret count as retries only if they are the same call.

use crate::logs::claude;
use crate::support::{expect, read};

fn failing(commands: impl Iterator<Item = String>) -> driftgate_model::Session {
    read(commands.fold(claude("s").user("hi"), |log, command| log.bash(&command, Err("401"))))
}

#[test]
fn calls_that_differ_in_a_secret_are_no_retries() {
    let known = failing((0..600).map(|n| format!("./x --auth scheme{n}")));
    expect(&known, "tool_errors=600 retries=0 redundant_calls=0");
    let likely = failing((0..60).map(|n| format!("./fetch Item{n}x")));
    expect(&likely, "tool_errors=60 retries=0 redundant_calls=0");
}

#[test]
fn one_call_with_a_secret_is_retried_like_any_other() {
    expect(&failing((0..4).map(|_| "TOKEN=abcd ./sync".into())), "retries=3 redundant_calls=3");
    let in_turn = ["basic", "digest", "ntlm", "basic"].map(|scheme| format!("./x --auth {scheme}"));
    expect(&failing(in_turn.into_iter()), "retries=1 redundant_calls=1");
    let stuck = (0..12).map(|n| format!("./x --auth scheme{}", n.min(9)));
    expect(&failing(stuck), "retries=2 redundant_calls=2");
    expect(&failing((0..2).map(|_| "./fetch Item1x".into())), "retries=1 redundant_calls=1");
}

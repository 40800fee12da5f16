//! The traps in Pi's session files.

use serde_json::json;

use crate::logs::pi;
use crate::support::{Bench, basis, expect, read};

const PARENT: &str = "aaaaaaaa-0000-4000-8000-000000000001";

#[test]
fn spend_covers_every_branch_but_knowledge_only_the_ancestors() {
    let trunk = pi("s").prompt().touch("read", "trunk").entry(json!({"type": "model_change"}));
    let fork_point = json!({"parentId": trunk.leaf()});
    let abandoned = trunk.touch("read", "side");
    let side_leaf = json!({"parentId": abandoned.leaf()});
    let log = abandoned.prompt().with(fork_point).touch("edit", "trunk").touch("edit", "side");
    expect(&read(&log), "cost_usd=0.04 read_before_edit=0.5");
    let back = log
        .touch("read", "second")
        .prompt()
        .with(side_leaf)
        .touch("edit", "side")
        .touch("edit", "second");
    expect(&read(back), "edits=4 read_before_edit=0.5");
}

#[test]
fn a_fork_counts_only_its_own_entries() {
    let parent = pi(PARENT).prompt().touch("read", "a");
    let mut bench = Bench::new();
    bench.add("fork", parent.fork("0-fork").prompt().touch("edit", "a").to_string());
    bench.add("parent", parent.later(500).touch("read", "b").to_string());
    expect(&bench.session(PARENT), "prompts=1 reads=2 cost_usd=0.02");
    expect(&bench.session("0-fork"), "prompts=1 reads=0 cost_usd=0.01 read_before_edit=1");
}

#[test]
fn an_entry_id_that_two_sessions_share_by_chance_is_no_fork() {
    let mut bench = Bench::new();
    bench.add(
        "a",
        pi("a")
            .respond(json!({"type": "text", "text": "a"}))
            .with(json!({"id": "1234abcd"}))
            .to_string(),
    );
    bench.add(
        "b",
        pi("b")
            .later(9)
            .respond(json!({"type": "text", "text": "b"}))
            .with(json!({"id": "1234abcd"}))
            .to_string(),
    );
    ["a", "b"].iter().for_each(|id| expect(&bench.session(id), "cost_usd=0.01"));
}

#[test]
fn calls_in_a_response_that_was_cut_short_never_ran() {
    let cut = |reason| {
        let call =
            json!({"type": "toolCall", "id": "c", "name": "edit", "arguments": {"path": "a"}});
        read(pi("s").respond(call).with(json!({"message": {"stopReason": reason}})))
    };
    expect(&cut("aborted"), "tool_calls=0 edits=0 model_calls=1 cost_usd=0.01 interrupts=1");
    expect(&cut("error"), "tool_calls=0 interrupts=0");
}

#[test]
fn an_abort_that_never_reached_the_model_is_no_model_call() {
    let aborted = json!({"role": "assistant", "content": [], "stopReason": "aborted", "usage": {"input": 0, "output": 0}});
    expect(&read(pi("s").touch("read", "a").message(aborted)), "model_calls=1 interrupts=1");
}

#[test]
fn either_shape_of_edit_is_one_attempt_and_garbage_is_survived() {
    let log = pi("s")
        .call("edit", json!({"path": "a", "oldText": "x", "newText": "y"}), Ok(""))
        .call("edit", json!({"path": "a", "edits": [{"oldText": "x"}, {"oldText": "y"}]}), Ok(""))
        .call("edit", json!({"path": 7, "command": []}), Err("bad arguments"))
        .call("read", json!("garbage"), Err("bad arguments"));
    expect(&read(log), "edits=3 reads=1 tool_errors=2 read_before_edit=0");
}

#[test]
fn usage_outside_responses_counts_but_copies_of_old_messages_do_not() {
    let usage = json!({"input": 500, "output": 50, "cost": {"total": 0.1}});
    let log = pi("s").touch("subagent", "a").with(json!({"message": {"usage": usage}}));
    let tail = json!([log.lines[1]["message"]]);
    let log = log
        .entry(json!({"type": "compaction", "usage": usage, "retainedTail": tail}))
        .entry(json!({"type": "branch_summary", "usage": usage}));
    expect(&read(log), "tool_calls=1 output_tokens=250 cost_usd=0.31");
}

#[test]
fn nested_calls_take_the_place_of_their_wrapper() {
    let calls = json!([
        {"id": "call_0/1", "name": "read", "arguments": {"path": "a"}, "status": "ok"},
        {"id": "call_0/2", "name": "bash", "arguments": {"command": "make"}, "status": "error", "error": "no"},
    ]);
    let log = pi("s")
        .call("codemode", json!({"code": "..."}), Ok(""))
        .with(json!({"message": {"nestedCalls": {"calls": calls}}}));
    expect(&read(log), "tool_calls=2 reads=1 tool_errors=1");
}

#[test]
fn only_anthropics_signature_says_how_much_was_thought() {
    let log = pi("s").respond(
        json!({"type": "thinking", "thinking": "", "thinkingSignature": "s".repeat(1000)}),
    );
    assert_eq!(basis(&read(&log), "thinking_depth"), "signature:claude-opus-4-6");
    expect(
        &read(log.with(json!({"message": {"api": "openai-responses"}}))),
        "thinking_depth=? thinking_share=1",
    );
}

#[test]
fn aborts_vetoes_and_empty_searches_are_not_errors() {
    let bash = |log: crate::logs::Log<crate::logs::Pi>, (command, text)| {
        log.call("bash", json!({"command": command}), Err(text))
    };
    let calls = [
        ("sleep 99", "output\n\nCommand aborted"),
        ("rm -r x", "Blocked by user"),
        ("grep x a", "(no output)\n\nCommand exited with code 1"),
        ("make", "Command aborted\n\nCommand exited with code 2"),
    ];
    expect(&read(calls.into_iter().fold(pi("s"), bash)), "tool_calls=4 tool_errors=1");
}

#[test]
fn a_command_that_the_person_ran_is_no_tool_call_and_stop_hooks_are_unknown() {
    let log = pi("s")
        .prompt()
        .message(json!({"role": "bashExecution", "command": "cat a", "exitCode": 1}));
    expect(&read(log), "tool_calls=0 prompts=1 stop_hook_violations=?");
}

#[test]
fn a_cost_of_zero_means_that_pi_had_no_price() {
    let free = |model| json!({"message": {"model": model, "usage": {"cost": {"total": 0}}}});
    let log = pi("s").respond(json!({"type": "text", "text": "hi"}));
    expect(&read(log.clone().with(free("my-local-model"))), "cost_usd=?");
    expect(&read(log.with(free("claude-opus-4-6"))), "cost_usd=0.00305");
}

#[test]
fn an_old_file_that_pi_rewrites_with_ids_counts_once() {
    let new = pi("s").prompt().touch("read", "a");
    let mut old = new.clone();
    old.lines[0].as_object_mut().unwrap().remove("version");
    old.lines[1..].iter_mut().for_each(|line| {
        line.as_object_mut().unwrap().retain(|key, _| key != "id" && key != "parentId")
    });

    let mut bench = Bench::new();
    bench.add("s.jsonl", old.to_string());
    bench.add("s.jsonl", new.touch("edit", "a").to_string());
    expect(&bench.only(), "prompts=1 tool_calls=2 cost_usd=0.02 read_before_edit=1");
}

#[test]
fn a_file_below_a_sessions_folder_is_its_subagent() {
    let mut bench = Bench::new();
    let stem = format!("2026-03-01T00-00-01-000Z_{PARENT}");
    bench.add(
        &format!("{stem}/run-0/session.jsonl"),
        pi("child").later(9).prompt().touch("read", "a").to_string(),
    );
    bench.add(&format!("{stem}.jsonl"), pi(PARENT).prompt().touch("subagent", "").to_string());
    let session = bench.only();
    assert_eq!(session.key.id, PARENT);
    expect(&session, "prompts=1 tool_calls=2 cost_usd=0.02");
}

//! The traps in Claude Code's transcripts.

use serde_json::{Value, json};

use crate::logs::{Claude, Log, claude, tool_use};
use crate::support::{Bench, basis, expect, read};

fn thinking(text: &str, signature_chars: usize) -> Value {
    json!({"type": "thinking", "thinking": text, "signature": "s".repeat(signature_chars)})
}

fn unfinished(output_tokens: u64) -> Value {
    json!({"message": {"stop_reason": null, "usage": {"output_tokens": output_tokens}}})
}

#[test]
fn usage_on_every_line_of_a_response_counts_once_and_at_its_last() {
    let log = claude("s")
        .block("m", thinking("hm", 0))
        .with(unfinished(3))
        .block("m", tool_use("a", "Read", json!({})))
        .with(unfinished(40))
        .result("a", Ok(""))
        .block("m", tool_use("b", "Read", json!({})));
    let session = read(log);
    expect(&session, "model_calls=1 tool_calls=2 cache_read_tokens=1000 output_tokens=100");
    assert_eq!(basis(&session, "cost_usd"), "");
}

#[test]
fn usage_that_was_never_final_is_a_lower_bound() {
    let session =
        read(claude("s").say("a").with(unfinished(2)).say("b").with(unfinished(2)).say("c"));
    expect(&session, "output_tokens=104 prompt_completion_ratio=?");
    assert_eq!(
        ["output_tokens", "cost_usd"].map(|metric| basis(&session, metric)),
        ["lower-bound"; 2]
    );
}

#[test]
fn thinking_is_measured_by_the_best_basis_there_is() {
    let depth = |log: Log<Claude>| {
        let session = read(log);
        (
            session.readings.value("thinking_depth").unwrap().round(),
            basis(&session, "thinking_depth"),
        )
    };
    let counted = |tokens| json!({"message": {"usage": {"output_tokens_details": {"thinking_tokens": tokens}}}});
    let text = claude("s").respond(thinking(&"x".repeat(400), 1000));
    assert_eq!(depth(text.clone().with(counted(77))), (77.0, "reported".into()));
    assert_eq!(depth(text.clone().with(counted(0))), (100.0, "text".into()));
    assert_eq!(depth(text.say("done")), (50.0, "text".into()));
    assert_eq!(
        depth(claude("s").respond(thinking("", 1000))),
        (85.0, "signature:claude-opus-4-6".into())
    );
}

#[test]
fn thinking_that_cannot_be_measured_is_unknown_but_still_a_share() {
    let redacted = json!({"type": "thinking", "thinking": "", "signature": "REDACTED"});
    expect(&read(claude("s").respond(redacted).say("done")), "thinking_depth=? thinking_share=0.5");
    expect(&read(claude("s").say("done")), "thinking_depth=? thinking_share=0 reasoning_tokens=?");
}

#[test]
fn research_counts_the_same_through_the_shell() {
    let by_tools = claude("s")
        .call("Grep", json!({"pattern": "x"}), Ok("a"))
        .read("/repo/app/a")
        .edit("/repo/app/a", Ok(""));
    let by_shell =
        claude("s").bash("rg x", Ok("a")).bash("cat a", Ok("")).bash("sed -i s/x/y/ ./a", Ok(""));
    for log in [by_tools, by_shell] {
        expect(&read(log), "searches=1 reads=1 edits=1 read_before_edit=1");
    }
}

#[test]
fn a_refused_blind_edit_is_still_an_attempt() {
    let log = claude("s")
        .edit("a", Err("<tool_use_error>File has not been read yet."))
        .read("a")
        .edit("a", Ok(""));
    expect(&read(log), "edits=2 read_before_edit=0.5 tool_errors=1 retries=1");
}

#[test]
fn a_file_is_also_known_by_being_written_attached_or_mentioned() {
    let log = claude("s")
        .user("Tidy @src/c.rs, and tell @ada.")
        .call("Write", json!({"file_path": "a", "content": ""}), Ok(""))
        .line(json!({"type": "attachment", "attachment": {"type": "file", "filename": "/repo/app/b"}}));
    let log =
        ["a", "b", "src/c.rs", "ada"].into_iter().fold(log, |log, file| log.edit(file, Ok("")));
    expect(&read(log), "edits=5 read_before_edit=0.75");
}

#[test]
fn a_read_of_an_unchanged_file_is_a_redundant_read() {
    let log = claude("s").read("a").call(
        "Read",
        json!({"file_path": "a"}),
        Ok("File unchanged since last read."),
    );
    expect(&read(log), "reads=2 redundant_calls=1 tool_errors=0");
}

#[test]
fn refusals_and_cancelled_siblings_are_not_errors() {
    let log = claude("s")
        .bash("make a", Err("Exit code 2\nno rule"))
        .bash("make b", Err("<tool_use_error>Sibling tool call errored</tool_use_error>"))
        .bash("make c", Err("<tool_use_error>Cancelled: parallel tool call Bash(make a) errored"))
        .bash("make d", Err("The user doesn't want to proceed with this tool use."))
        .bash("make e", Err("Permission to use Bash with command make e has been denied."))
        .bash("make d", Ok(""));
    expect(&read(log), "tool_calls=6 tool_errors=1 error_cascades=0 retries=0");
}

#[test]
fn only_what_the_person_typed_is_a_prompt() {
    let queued = |prompt| json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}});
    let not_prompts = claude("s")
        .say("hello")
        .user("a caveat")
        .with(json!({"isMeta": true}))
        .user("what happened so far")
        .with(json!({"isCompactSummary": true}))
        .user("<task-notification>done</task-notification>")
        .user("<local-command-stdout></local-command-stdout>")
        .user("<bash-input>ls</bash-input>")
        .user("<command-name>/model</command-name>")
        .user("<ide_opened_file>a</ide_opened_file>")
        .user("[Request interrupted by user for tool use]")
        .line(queued("<task-notification>done</task-notification>"));
    expect(&read(&not_prompts), "prompts=0 interrupts=1");
    let prompts = not_prompts
        .user("fix it")
        .user("<ide_selection>a</ide_selection> and this")
        .user("<command-message>review</command-message>")
        .line(queued("also that"));
    expect(&read(prompts), "prompts=4");
}

#[test]
fn a_subagent_counts_once_in_its_parent_from_its_file_or_from_progress_lines() {
    let parent = claude("s").user("go").respond(tool_use("task", "Agent", json!({})));
    let child =
        parent.subagent("a1").user("look around").read("a").user("[Request interrupted by user]");
    let progress = |log: crate::logs::Log<crate::logs::Claude>, line: &Value| {
        log.line(json!({"type": "progress", "data": {"type": "agent_progress", "agentId": "a1", "message": line}}))
    };
    let summed =
        json!({"toolUseResult": {"agentId": "a1", "usage": {"cache_read_input_tokens": 1000}}});
    let parent = child
        .lines
        .iter()
        .fold(parent, progress)
        .result("task", Ok(""))
        .with(summed)
        .edit("a", Ok(""));

    let figures = "prompts=1 interrupts=0 tool_calls=3 model_calls=3 cache_read_tokens=3000 read_before_edit=0";
    let mut bench = Bench::new();
    bench.add("s.jsonl", parent.to_string());
    expect(&bench.only(), figures);
    bench.add("s/subagents/agent-a1.jsonl", child.to_string());
    expect(&bench.only(), figures);
}

#[test]
fn compaction_costs_money_but_is_not_the_agents_work() {
    let parent = claude("s").respond(thinking("think", 0));
    let compaction = parent.subagent("acompact-1").user("summarise").say("a pre-existing bug");
    expect(
        &read(format!("{parent}{compaction}")),
        "model_calls=2 prompts=0 thinking_share=1 rationalizations=0",
    );
}

#[test]
fn history_that_a_fork_repeats_counts_in_the_original_and_is_known_to_the_fork() {
    let shared = claude("z-parent").user("go").read("a");
    let mut fork = shared.fork("a-fork").later(100).user("try another way").edit("a", Ok(""));
    fork.lines[0]["uuid"] = json!("a new id for the copied prompt");

    let mut bench = Bench::new();
    bench.add("fork.jsonl", fork.to_string());
    expect(&bench.only(), "prompts=2 tool_calls=2");
    bench.add("parent.jsonl", shared.say("done").to_string());
    expect(&bench.session("z-parent"), "prompts=1 tool_calls=1 model_calls=2");
    expect(
        &bench.session("a-fork"),
        "prompts=1 tool_calls=1 model_calls=1 read_before_edit=1 duration_s=2",
    );
}

#[test]
fn sessions_that_only_share_a_proxys_short_ids_are_not_forks() {
    let mut bench = Bench::new();
    for id in ["a", "b"] {
        bench.add(id, claude(id).block("msg_1", json!({"type": "text", "text": "hi"})).to_string());
    }
    bench.sessions().iter().for_each(|session| expect(session, "model_calls=1"));
    assert_eq!(bench.sessions().len(), 2);
}

#[test]
fn a_synthetic_message_is_no_model_call() {
    let session = read(
        claude("s").say("hi").say("API Error").with(json!({"message": {"model": "<synthetic>"}})),
    );
    expect(&session, "model_calls=1 cost_usd=0.00305");
    assert_eq!(session.model.unwrap(), "claude-opus-4-6");
}

#[test]
fn an_hour_of_cache_is_priced_as_such() {
    let written = json!({"cache_creation_input_tokens": 3000, "cache_creation": {"ephemeral_1h_input_tokens": 2000}});
    let log = claude("s").say("hi").with(json!({"message": {"usage": written}}));
    // 10 × $5 + 1,000 × $0.50 + 100 × $25 + 1,000 × $6.25 + 2,000 × $10, per million.
    expect(&read(log), "cache_write_tokens=3000 cost_usd=0.0293");
}

#[test]
fn the_agents_own_cost_is_used_while_it_covers_the_session() {
    let usage = json!({"m": {"inputTokens": 10, "cacheReadInputTokens": 1000}});
    let log = claude("s")
        .say("hi")
        .line(json!({"type": "cost-state", "totalCostUSD": 0.5, "modelUsage": usage}));
    expect(&read(&log), "cost_usd=0.5");
    expect(&read(log.say("more")), "cost_usd=0.0061");
}

#[test]
fn an_unpriced_call_makes_the_cost_a_lower_bound_and_an_unpriced_main_model_unknown() {
    let unpriced = |log: Log<Claude>| log.say("b").with(json!({"message": {"model": "new"}}));
    let log = unpriced(claude("s").say("a"));
    expect(&read(&log), "cost_usd=0.00305 output_tokens=200");
    assert_eq!(basis(&read(&log), "cost_usd"), "lower-bound");
    expect(&read(unpriced(log)), "cost_usd=? output_tokens=300");
}

#[test]
fn a_stop_hook_counts_only_when_it_blocks_and_then_once() {
    let summary =
        |errors| json!({"type": "system", "subtype": "stop_hook_summary", "hookErrors": errors});
    let log =
        claude("s").say("done").line(summary(json!(["Failed with non-blocking status code"])));
    expect(&read(&log), "stop_hook_violations=0");
    let blocked = log
        .user("Stop hook feedback:\nrun the tests")
        .line(json!({"type": "attachment", "attachment": {"type": "hook_blocking_error", "hookEvent": "Stop"}}))
        .line(summary(json!(["run the tests"])));
    expect(&read(blocked), "stop_hook_violations=1 prompts=0");
}

#[test]
fn file_order_outranks_timestamps() {
    expect(
        &read(claude("s").later(60).read("a").later(-30).edit("a", Ok(""))),
        "read_before_edit=1",
    );
}

#[test]
fn lines_of_other_types_are_passed_over_whatever_their_shape() {
    let log =
        claude("s").say("hi").line(json!({"type": "from-the-future", "message": 7, "data": []}));
    expect(
        &read(format!("{}\n{log}", json!({"type": "summary", "leafUuid": "x"}))),
        "model_calls=1",
    );
}

#[test]
fn usage_of_all_zeros_is_unknown() {
    let zeros = json!({"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 0});
    expect(
        &read(claude("s").say("hi").with(json!({"message": {"usage": zeros}}))),
        "model_calls=1 output_tokens=? cost_usd=?",
    );
}

#[test]
fn an_advisor_s_tokens_count_once_at_its_own_price() {
    let advisor =
        json!({"type": "advisor_message", "model": "claude-haiku-4-5", "input_tokens": 1_000_000});
    let own = json!({"type": "message", "input_tokens": 10, "output_tokens": 100});
    let usage = json!({"message": {"usage": {"iterations": [own, advisor]}}});
    let text = |text: &str| json!({"type": "text", "text": text});
    let log =
        claude("s").block("m", text("a")).with(usage.clone()).block("m", text("b")).with(usage);
    let session = read(log);
    expect(&session, "input_tokens=1000010 output_tokens=100 cost_usd=1.00305");
    assert_eq!(session.model.as_deref(), Some("claude-opus-4-6"));
}

#[test]
fn a_message_from_a_machine_is_no_prompt() {
    let log = claude("s")
        .user("Split the work.")
        .with(json!({"origin": {"kind": "human"}}))
        .user("Another Claude session sent a message:\n<teammate-message>done</teammate-message>")
        .user("Go on.")
        .with(json!({"origin": {"kind": "auto-continuation"}}))
        .user("Check the build.")
        .with(json!({"promptSource": "system"}));
    expect(&read(log), "prompts=1");
}

#[test]
fn a_denial_by_a_permission_rule_or_a_hook_is_no_failure() {
    let log = claude("s")
        .bash("a", Err("This command requires approval"))
        .bash("b", Err("Process substitution requires manual approval"))
        .bash("c", Err("PreToolUse:Bash hook error: [guard.sh]: no"))
        .bash("d", Err("Use pnpm here."))
        .with(json!({"toolDenialKind": "permission-rule"}))
        .bash("deploy", Err("Exit code 1\nThis command requires approval"));
    expect(&read(log), "tool_calls=5 tool_errors=1");
}

#[test]
fn without_a_subagent_s_file_the_counts_are_lower_bounds() {
    let delegate = |log: Log<Claude>| log.call("Agent", json!({}), Ok("found it"));
    let start = claude("s").user("go").read("a");
    let (first, second) = (start.subagent("one").read("b"), start.subagent("two").read("c"));
    let bases = |bench: &mut Bench| {
        let session = bench.only();
        ["tool_calls", "reads", "cost_usd", "read_rate", "cost_per_call", "prompts"]
            .map(|metric| basis(&session, metric))
    };
    let mut bench = Bench::new();
    bench.add("s.jsonl", delegate(delegate(start)).to_string());
    bench.add("one.jsonl", first.to_string());
    assert_eq!(
        bases(&mut bench),
        ["lower-bound", "lower-bound", "lower-bound", "partial", "partial", ""]
    );
    bench.add("two.jsonl", second.to_string());
    assert_eq!(bases(&mut bench), [""; 6]);
}

#[test]
fn a_subagent_without_its_parent_and_a_response_without_usage_give_lower_bounds() {
    let orphan = read(claude("s").subagent("one").read("a"));
    assert_eq!(["tool_calls", "prompts"].map(|metric| basis(&orphan, metric)), ["lower-bound"; 2]);
    let log = (0..20).fold(claude("s"), |log, _| log.say("a"));
    let stray = read(log.with(json!({"message": {"usage": null}})));
    assert_eq!(
        ["input_tokens", "cost_usd"].map(|metric| basis(&stray, metric)),
        ["lower-bound"; 2]
    );
}

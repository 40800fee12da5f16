//! The traps in Codex's rollout files.

use driftgate_api::ReadApi;
use driftgate_api::timeline::{Step, What};
use serde_json::{Value, json};

use crate::logs::{Codex, Log, codex, codex_at, uuid_at};
use crate::support::{Bench, basis, expect, read};

const PATCH: &str = "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** Update File: b\n*** Add File: c\n+z\n*** End Patch\n";

fn command(id: &str, script: &str, exit_code: i32) -> Value {
    json!({
        "type": "CommandExecution", "id": id, "command": ["/bin/bash", "-lc", script], "cwd": "file:///repo/app",
        "status": if exit_code == 0 { "completed" } else { "failed" }, "exit_code": exit_code, "aggregated_output": "out",
    })
}

fn spawned_by(parent: &str) -> Value {
    json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}})
}

#[test]
fn reads_go_through_the_shell_and_one_patch_edits_many_files() {
    let log = codex().exec("nl -ba a | sed -n '1,9p' && rg x", 0, "").custom(
        "apply_patch",
        PATCH,
        &[],
        "Exit code: 0\nOutput:\n",
    );
    expect(&read(log), "tool_calls=2 reads=1 searches=1 edits=3 read_before_edit=0.5");
}

#[test]
fn a_command_is_found_under_each_of_its_names_and_in_its_own_folder() {
    let log = codex()
        .call("shell", json!({"command": ["bash", "-lc", "cat a"]}), "")
        .call("shell_command", json!({"command": "cat ../b", "workdir": "src"}), "")
        .call("shell", json!({"command": ["apply_patch", PATCH]}), "");
    expect(&read(log), "reads=2 edits=3 read_before_edit=1");
}

#[test]
fn failures_are_read_from_the_text_and_no_match_is_none() {
    let log = codex()
        .exec("make", 2, "no rule")
        .exec("rg x", 1, "")
        .exec("cat gone && rg x", 1, "cat: gone: No such file or directory")
        .custom("apply_patch", PATCH, &[], "apply_patch verification failed: no such lines")
        .call("shell", json!({"command": ["rm", "x"]}), "exec command rejected by user");
    expect(&read(log), "tool_calls=5 tool_errors=3 error_cascades=0");
}

#[test]
fn a_poll_is_no_retry_and_brings_its_commands_exit_code() {
    let (running, poll) = (
        "Chunk ID: 1\nProcess running with session ID 7\nOutput:\n",
        json!({"session_id": 7, "chars": ""}),
    );
    let log = codex()
        .call("exec_command", json!({"cmd": "make"}), running)
        .call("write_stdin", poll.clone(), running)
        .call("write_stdin", poll.clone(), running)
        .call("write_stdin", poll, "Chunk ID: 2\nProcess exited with code 2\nOutput:\n");
    expect(&read(&log), "tool_errors=1 retries=0 redundant_calls=0");
    expect(&read(log.exec("make", 0, "")), "retries=1");
}

#[test]
fn repeated_empty_and_restarted_token_counts_add_up() {
    let count = |total, last: Value| json!({"type": "token_count", "info": {"total_token_usage": Log::<Codex>::tokens(total), "last_token_usage": last}});
    let log = codex()
        .event(json!({"type": "token_count", "info": null}))
        .count()
        .count()
        .event(count(2, Log::<Codex>::tokens(1)))
        .turn()
        .event(count(1, Log::<Codex>::tokens(1)))
        .event(count(3, Value::Null));
    let session = read(log);
    expect(
        &session,
        "model_calls=4 input_tokens=1000 cache_read_tokens=4000 output_tokens=500 reasoning_tokens=200",
    );
    expect(&session, "thinking_depth=50 cost_usd=0.011");
    assert_eq!(basis(&session, "thinking_depth"), "reported");
}

#[test]
fn a_usage_record_and_its_token_count_are_one_response() {
    let record = json!({"response_id": "r", "usage": Log::<Codex>::tokens(1), "thread_token_usage": Log::<Codex>::tokens(9)});
    expect(
        &read(codex().line("token_usage_record", record).count()),
        "model_calls=1 output_tokens=100",
    );
}

#[test]
fn text_that_is_logged_twice_or_injected_counts_once_or_not_at_all() {
    let prompt_item =
        json!({"type": "UserMessage", "id": "u", "content": [{"type": "text", "text": "go on"}]});
    let old_call =
        json!({"type": "function_call", "name": "shell", "call_id": "old", "arguments": "{}"});
    let log = codex()
        .event(json!({"type": "item_completed", "item": prompt_item}))
        .text("user", "# AGENTS.md instructions")
        .event(json!({"type": "agent_message", "message": "A known limitation."}))
        .text("assistant", "A known limitation.")
        .line("compacted", json!({"replacement_history": [old_call]}));
    expect(&read(log), "prompts=1 rationalizations=1 tool_calls=0");
}

#[test]
fn interrupts_and_stop_hooks_are_counted() {
    let log = codex()
        .text("user", r#"<hook_prompt hook_run_id="stop:1">run the tests</hook_prompt>"#)
        .event(json!({"type": "turn_aborted", "reason": "interrupted"}))
        .turn()
        .event(json!({"type": "turn_aborted", "reason": "replaced"}));
    expect(&read(log), "prompts=2 interrupts=1 stop_hook_violations=1");
}

#[test]
fn a_fork_that_replays_its_parent_with_new_times_counts_only_its_own() {
    let parent = codex().exec("cat a", 0, "").exec("cat b", 0, "");
    let fork = codex_at(100, json!({"forked_from_id": parent.id})).replay(&parent).turn().custom(
        "apply_patch",
        PATCH,
        &[],
        "",
    );
    let mut bench = Bench::new();
    bench.add("fork", fork.to_string());
    bench.add("parent", parent.to_string());
    expect(&bench.session(&parent.id), "prompts=1 model_calls=2 reads=2");
    expect(&bench.session(&fork.id), "prompts=1 model_calls=1 reads=0 read_before_edit=1");
}

#[test]
fn subagents_at_any_depth_count_in_the_top_session_without_their_replay() {
    let parent = codex().exec("cat a", 0, "");
    let child = codex_at(100, spawned_by(&parent.id)).replay(&parent).turn().exec("cat b", 0, "");
    let grandchild =
        codex_at(200, spawned_by(&child.id)).replay(&child).turn().exec("cat c", 0, "");
    let mut bench = Bench::new();
    bench.add("grandchild", grandchild.to_string());
    expect(&bench.only(), "model_calls=1 reads=1");
    bench.add("child", child.to_string());
    bench.add("parent", parent.to_string());
    let session = bench.only();
    assert_eq!(session.key.id, parent.id);
    expect(&session, "prompts=1 model_calls=3 reads=3 output_tokens=300");
}

#[test]
fn a_subagents_header_can_say_where_its_replay_ends() {
    let header = json!({"parent_thread_id": uuid_at(0), "subagent_history_start_ordinal": 3});
    expect(&read(codex_at(100, header).count().count().turn().exec("ls", 0, "")), "model_calls=1");
}

#[test]
fn in_code_mode_the_inner_calls_count_and_the_script_does_not() {
    let change = json!({"type": "FileChange", "id": "e3", "changes": {"/repo/app/a": {"type": "update"}}, "status": "completed"});
    let by_person =
        json!({"type": "CommandExecution", "id": "u", "command": ["ls"], "source": "user_shell"});
    let log = codex()
        .custom(
            "exec",
            "...",
            &[command("e1", "cat a", 0), command("e2", "make", 2)],
            "Script completed",
        )
        .custom("exec", "...", &[command("e4", "make", 2), change], "Script completed")
        .event(json!({"type": "item_completed", "item": by_person}));
    expect(&read(log), "tool_calls=4 reads=1 read_before_edit=1 tool_errors=2 retries=1");
}

#[test]
fn a_script_stands_in_for_the_calls_that_left_no_item() {
    let script = format!(
        "await tools.exec_command({{\"cmd\": \"cat a\"}}); await tools.apply_patch({})",
        json!(PATCH)
    );
    expect(
        &read(codex().custom("exec", &script, &[], "Script completed")),
        "tool_calls=1 reads=1 edits=3",
    );
    let failed = codex().custom("exec", &script, &[command("e1", "cat a", 0)], "Script failed");
    expect(&read(failed), "tool_calls=2 reads=1 edits=3 tool_errors=1");
}

#[test]
fn a_direct_call_that_is_also_an_item_counts_once() {
    let log = codex()
        .item(json!({"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": r#"{"cmd":"make"}"#}))
        .event(json!({"type": "item_completed", "item": command("c", "make", 2)}))
        .item(json!({"type": "function_call_output", "call_id": "c", "output": "Process exited with code 2\nOutput:\n"}));
    expect(&read(log), "tool_calls=1 tool_errors=1");
}

#[test]
fn a_failed_mcp_call_is_an_error() {
    let log = codex()
        .item(json!({"type": "function_call", "name": "fetch_pr", "call_id": "c", "arguments": "{}"}))
        .event(json!({"type": "mcp_tool_call_end", "call_id": "c", "result": {"Ok": {"isError": true}}}))
        .item(json!({"type": "function_call_output", "call_id": "c", "output": "not found"}));
    expect(&read(log), "tool_errors=1");
}

#[test]
fn the_early_bare_form_has_calls_but_no_usage() {
    let user = |text| json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]});
    let lines = [
        json!({"id": "old", "timestamp": "2025-08-01T10:00:00Z", "instructions": null}),
        json!({"record_type": "state"}),
        user("<environment_context>\n<cwd>/repo/legacy</cwd>"),
        user("fix it"),
        json!({"type": "function_call", "name": "shell", "call_id": "c", "arguments": r#"{"command":["cat","a"]}"#}),
        json!({"type": "function_call_output", "call_id": "c", "output": r#"{"output":"","metadata":{"exit_code":1}}"#}),
    ];
    let session = read(lines.map(|line| format!("{line}\n")).concat());
    expect(
        &session,
        "prompts=1 reads=1 tool_errors=1 model_calls=? output_tokens=? cost_usd=? duration_s=?",
    );
    assert_eq!(
        (session.project.unwrap().as_str(), session.started_at.to_string().as_str()),
        ("legacy", "2025-08-01T10:00:00.000Z")
    );
}

#[test]
fn without_a_turn_context_there_is_no_model_and_no_cost() {
    let header = json!({"source": "exec", "git": {"repository_url": "https://ada:secret@host.example/org/shop.git"}});
    let session = read(codex_at(0, header).exec("ls", 0, ""));
    expect(&session, "output_tokens=100 cost_usd=?");
    assert_eq!(
        (session.model, session.project.as_deref(), session.labels["mode"].as_str()),
        (None, Some("shop"), "unattended")
    );
}

#[test]
fn the_same_prompt_again_with_nothing_between_counts_again() {
    let again = |log: Log<Codex>, _| {
        log.event(json!({"type": "user_message", "message": "go on"}))
            .event(json!({"type": "turn_aborted", "reason": "interrupted"}))
    };
    expect(&read((0..3).fold(codex_at(0, json!({})), again)), "prompts=3 interrupts=3");
}

#[test]
fn a_session_that_codex_started_has_no_prompts_and_a_heartbeat_is_none() {
    let guardian = codex_at(0, json!({"source": {"subagent": {"other": "guardian"}}}));
    expect(&read(guardian.turn().count().turn().count()), "prompts=0 model_calls=2");
    let heartbeat = json!({"type": "user_message", "message": "<heartbeat>check</heartbeat>"});
    expect(&read(codex().event(heartbeat).count()), "prompts=1");
}

#[test]
fn an_unpriced_review_makes_the_cost_a_lower_bound() {
    let parent = codex().count();
    let header =
        json!({"source": {"subagent": {"other": "guardian"}}, "parent_thread_id": parent.id});
    let review = codex_at(9, header).line("turn_context", json!({"model": "unpriced"}));
    let mut bench = Bench::new();
    bench.add("parent.jsonl", parent.to_string());
    let alone = bench.only().readings.value("cost_usd").unwrap();
    bench.add("review.jsonl", review.count().count().to_string());
    let session = bench.only();
    assert_eq!(session.readings.value("cost_usd"), Some(alone));
    assert_eq!(basis(&session, "cost_usd"), "lower-bound");
}

#[test]
fn the_service_tier_holds_until_it_is_changed() {
    let tier = |name: Value| json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": name}});
    let log = codex().count().event(tier(json!("priority"))).count().turn().count();
    let log = log.event(tier(Value::Null)).count();
    let mut bench = Bench::new();
    bench.add("a.jsonl", log.to_string());
    let key = bench.only().key;
    let cost = |step: Step| match step.what {
        What::ModelCall { cost_usd, .. } => cost_usd.map(|cost| cost.0),
        _ => None,
    };
    let costs: Vec<f64> =
        bench.engine.timeline(key).unwrap().steps.into_iter().filter_map(cost).collect();
    let is_dearer: Vec<bool> = costs.iter().map(|cost| *cost > 1.5 * costs[0]).collect();
    assert_eq!(is_dearer, [false, true, true, false]);
}

const RUNS_MAKE: &str =
    r#"const r = await tools.exec_command({cmd: "make"}); text(JSON.stringify(r))"#;

fn script_output(printed: impl ToString) -> String {
    format!("Script completed\nWall time 0.1 seconds\nOutput:\n{}", printed.to_string())
}

#[test]
fn a_command_that_fails_inside_a_script_is_a_failure() {
    let exited = |code: i32| script_output(json!({"wall_time_seconds": 1, "exit_code": code}));
    let in_words =
        r#"const r = await tools.exec_command({cmd: "make"}); text(`EXIT=${r.exit_code}`)"#;
    let log = codex()
        .custom("exec", RUNS_MAKE, &[], &exited(2))
        .custom("exec", RUNS_MAKE, &[], &exited(0))
        .custom("exec", in_words, &[], &script_output("no rule\nEXIT=2"));
    let session = read(log);
    expect(&session, "tool_calls=3 tool_errors=2");
    assert_eq!(basis(&session, "error_rate"), "");
}

#[test]
fn a_script_s_command_gets_the_exit_code_that_a_later_poll_brings() {
    let poll = "text(await tools.write_stdin({session_id: 7}))";
    let running = script_output(json!({"wall_time_seconds": 1, "session_id": 7}));
    let log = codex().custom("exec", RUNS_MAKE, &[], &running).custom(
        "exec",
        poll,
        &[],
        "Script running with cell ID 3\nOutput:\n",
    );
    expect(&read(&log), "tool_errors=0 error_rate=?");
    let ended = script_output(json!({"wall_time_seconds": 1, "exit_code": 1}));
    let session = read(log.call("wait", json!({"cell_id": "3"}), &ended));
    expect(&session, "tool_calls=3 tool_errors=1");
    assert_eq!(basis(&session, "tool_errors"), "");
}

#[test]
fn a_script_that_hides_its_exit_code_is_no_success() {
    let hides = r#"text((await tools.exec_command({cmd: "make"})).output)"#;
    let session = read(codex().custom("exec", hides, &[], &script_output("exit 0")));
    expect(&session, "tool_errors=0 error_rate=? retry_rate=? error_cascades=?");
    assert_eq!(basis(&session, "tool_errors"), "lower-bound");
}

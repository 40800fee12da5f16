//! The coding agents' telemetry, alone and beside their session files.

use driftgate_model::batch::Source;
use serde_json::{Value, json};

use super::records::{Record, chat, event, point, send, session, span, tool};
use crate::logs::{claude, tool_use};
use crate::support::{Bench, expect, read};

fn from_claude(record: Record) -> Record {
    record.in_session("s").on("service.name", "claude-code")
}

fn usage(request: u64) -> Value {
    json!({"request_id": format!("req_{request}"), "input_tokens": 10, "cache_read_tokens": 1000, "output_tokens": 100})
}

fn failed_grep(second: u64, id: &str) -> Record {
    let input = json!({"command": "grep x a.txt"});
    let attributes =
        json!({"tool_use_id": id, "tool_name": "Bash", "tool_input": input, "success": "false"});
    from_claude(event(second, "tool_result", attributes))
}

#[test]
fn claude_codes_events_spans_and_metrics_count_once() {
    let tokens = point(
        9,
        "claude_code.token.usage",
        true,
        100,
        json!({"session.id": "s", "type": "output"}),
    );
    let session = session(&[
        from_claude(event(1, "user_prompt", json!({}))),
        from_claude(event(2, "api_request", usage(1))),
        failed_grep(3, "t"),
        from_claude(span(2, 1, "claude_code.llm_request", usage(1))),
        from_claude(span(
            3,
            1,
            "claude_code.tool",
            json!({"tool_use_id": "t", "tool_name": "Bash"}),
        )),
        tokens.on("service.name", "claude-code"),
    ]);
    expect(&session, "prompts=1 model_calls=1 output_tokens=100 tool_calls=1");
}

#[test]
fn a_run_that_arrives_by_file_and_by_otlp_has_the_files_figures() {
    let grep = |id| tool_use(id, "Bash", json!({"command": "grep x a.txt"}));
    let log = claude("s").user("go").respond(grep("a")).result("a", Err("Exit code 1"));
    let log = log.respond(grep("b")).result("b", Err("Exit code 1"));
    let telemetry = [
        from_claude(event(1, "user_prompt", json!({}))),
        from_claude(event(2, "api_request", usage(1))),
        failed_grep(2, "a"),
        from_claude(event(4, "api_request", usage(2))),
        failed_grep(4, "b"),
    ];
    let alone = read(&log);
    expect(&alone, "prompts=1 model_calls=2 tool_calls=2 tool_errors=0");
    for file_first in [true, false] {
        let mut bench = Bench::new();
        send(&mut bench, if file_first { &[] } else { &telemetry });
        bench.add("log.jsonl", log.to_string());
        send(&mut bench, if file_first { &telemetry } else { &[] });
        let both = bench.only();
        assert_eq!(both.sources, [Source::File, Source::Otlp]);
        assert_eq!(both.readings, alone.readings);

        send(&mut bench, &[from_claude(event(6, "api_request", usage(3))), failed_grep(7, "c")]);
        expect(&bench.only(), "model_calls=3 tool_calls=3");
    }
}

fn from_codex(second: u64, name: &str, attributes: Value) -> Record {
    event(second, name, attributes)
        .and(json!({"conversation.id": "s"}))
        .on("service.name", "codex_exec")
}

#[test]
fn codex_counts_a_response_once_and_no_warm_up() {
    let completed = |second, counts| {
        from_codex(second, "codex.sse_event", counts)
            .and(json!({"event.kind": "response.completed"}))
    };
    let session = session(&[
        completed(1, json!({"input_token_count": "900", "output_token_count": "0"})),
        completed(2, json!({})),
        completed(
            2,
            json!({"input_token_count": "100", "cached_token_count": 60, "output_token_count": "10"}),
        ),
    ]);
    assert_eq!(session.key.agent, "codex");
    expect(&session, "model_calls=1 input_tokens=40 cache_read_tokens=60 output_tokens=10");
}

#[test]
fn codex_is_priced_at_its_service_tier() {
    let response = json!({
        "event.kind": "response.completed", "model": "gpt-5.4", "service_tier": "priority",
        "input_token_count": "100", "output_token_count": "10",
    });
    expect(&session(&[from_codex(1, "codex.sse_event", response)]), "cost_usd=0.0008");
}

#[test]
fn a_long_codex_command_fails_when_a_poll_says_so() {
    let result = |second: u64, tool, arguments: Value, state| {
        let output = format!("Wall time: 1 seconds\nProcess {state}\nOutput:\n");
        let attributes = json!({"call_id": second.to_string(), "tool_name": tool, "arguments": arguments, "output": output, "success": "true"});
        from_codex(second, "codex.tool_result", attributes)
    };
    let (command, poll) = (json!({"cmd": "make test"}), json!({"session_id": 77}));
    let records = [
        result(1, "exec_command", command.clone(), "running with session ID 77"),
        result(2, "write_stdin", poll.clone(), "running with session ID 77"),
        result(3, "write_stdin", poll, "exited with code 2"),
        result(4, "exec_command", command, "exited with code 0"),
    ];
    expect(&session(&records), "tool_errors=1 retries=1");
}

#[test]
fn gemini_hides_a_failed_command_in_its_metadata_or_altogether() {
    let gemini = |name, attributes| {
        event(1, name, attributes).in_session("s").on("service.name", "gemini-cli")
    };
    let call = gemini(
        "gemini_cli.tool_call",
        json!({"function_name": "run_shell_command", "success": true}),
    );
    let response = gemini(
        "gemini_cli.api_response",
        json!({"input_token_count": 100, "output_token_count": 10, "thoughts_token_count": 5}),
    );
    let told = call
        .clone()
        .and(json!({"function_args": {"command": "make"}, "metadata": {"exitCode": 2}}));
    expect(&session(&[response, told]), "tool_errors=1 output_tokens=15 reasoning_tokens=5");
    expect(&session(&[call]), "tool_calls=1 tool_errors=?");
}

#[test]
fn opencode_tells_a_commands_end_only_in_its_detailed_spans() {
    let opencode = |id, name, attributes| {
        span(id, 1, name, attributes).in_session("ses_1").on("service.name", "opencode")
    };
    let plain = opencode(3, "Tool.execute", json!({"tool.name": "bash", "tool.call_id": "c"}));
    let detailed = opencode(
        2,
        "ai.toolCall",
        json!({
            "ai.toolCall.name": "bash", "ai.toolCall.id": "c", "ai.toolCall.args": {"command": "make"},
            "ai.toolCall.result": {"output": "no", "metadata": {"exit": 2}},
        }),
    );
    expect(&session(std::slice::from_ref(&plain)), "tool_calls=1 tool_errors=?");
    expect(&session(&[plain, detailed]), "tool_calls=1 tool_errors=1");
}

fn from_copilot(record: Record) -> Record {
    record.and(json!({"gen_ai.conversation.id": "s"})).on("service.name", "github-copilot")
}

#[test]
fn a_copilot_command_has_the_exit_code_in_its_result_or_none() {
    let ran = |id, text: &str| {
        from_copilot(tool(id, 1, "bash").and(json!({"gen_ai.tool.call.result": text})))
    };
    let denied = from_copilot(tool(4, 1, "bash").and(json!({"error.type": "denied"})).failed());
    let told = session(&[
        ran(2, "ok\n<exited with exit code 0>"),
        ran(3, "no\n<exited with exit code 2>"),
        denied,
    ]);
    assert_eq!((&*told.key.agent, &*told.key.id), ("copilot-cli", "s"));
    expect(&told, "tool_calls=3 tool_errors=1");
    expect(&session(&[from_copilot(tool(2, 1, "bash"))]), "tool_calls=1 tool_errors=?");
}

#[test]
fn copilots_file_and_spans_are_one_session_with_the_tokens_of_the_spans() {
    let (response, call) = ("msg_0123456789abcdef", "toolu_0123456789abcdef");
    let line = |kind: &str, data: Value| {
        json!({"type": kind, "id": kind, "timestamp": "2026-03-01T00:00:01Z", "data": data})
            .to_string()
            + "\n"
    };
    let log = [
        line("session.start", json!({"sessionId": "s"})),
        line(
            "assistant.message",
            json!({"content": "", "outputTokens": 10, "apiCallId": response}),
        ),
        line(
            "tool.execution_start",
            json!({"toolCallId": call, "toolName": "view", "arguments": {"path": "a"}}),
        ),
    ];
    let spans = [
        chat(2, 1).and(json!({"gen_ai.response.id": response})),
        tool(3, 1, "view").and(json!({"gen_ai.tool.call.id": call})),
    ];
    let mut bench = Bench::new();
    bench.add("events.jsonl", log.concat());
    send(&mut bench, &spans.map(from_copilot));
    expect(&bench.only(), "model_calls=1 input_tokens=100 output_tokens=10 tool_calls=1 reads=1");
}

//! The traps in Copilot CLI's logs.

use serde_json::{Value, json};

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

fn log(events: &[(&str, Value)]) -> String {
    let start = ("session.start", json!({"sessionId": "s", "selectedModel": "gpt-5-mini"}));
    let line = |(at, (kind, data)): (usize, &(&str, Value))| {
        let time = format!("2026-03-01T10:00:{at:02}Z");
        json!({"type": kind, "id": at.to_string(), "timestamp": time, "data": data}).to_string()
            + "\n"
    };
    [&start].into_iter().chain(events).enumerate().map(line).collect()
}

fn says(output: u64) -> (&'static str, Value) {
    ("assistant.message", json!({"content": "ok", "outputTokens": output}))
}

fn shutdown(input: u64, output: u64) -> (&'static str, Value) {
    let usage = json!({"inputTokens": input, "outputTokens": output});
    ("session.shutdown", json!({"modelMetrics": {"gpt-5-mini": {"usage": usage}}}))
}

#[test]
fn running_totals_count_once_and_a_fall_is_a_restart() {
    let running =
        [says(40), shutdown(1000, 40), says(60), shutdown(2500, 100), shutdown(2500, 100)];
    expect(&read(log(&running)), "input_tokens=2500 output_tokens=100");
    let restarted = [&running[..], &[says(30), shutdown(700, 30)]].concat();
    expect(&read(log(&restarted)), "input_tokens=3200 output_tokens=130");
    let rising_stretches = [says(40), shutdown(1000, 40), says(60), shutdown(1500, 60)];
    expect(&read(log(&rising_stretches)), "input_tokens=2500 output_tokens=100");
}

#[test]
fn chunks_and_a_usage_record_are_one_response_and_a_continuation_is_no_prompt() {
    let chunk = |id: &str| ("assistant.message", json!({"content": "a", "apiCallId": id}));
    let usage = |id: &str| {
        let usage = json!({"apiCallId": id, "inputTokens": 100, "cacheReadTokens": 60, "outputTokens": 5, "accounting": {"usageId": id}});
        ("session.usage_record", json!({"usage": usage}))
    };
    let prompt = |is_auto: bool| {
        ("user.message", json!({"content": "go", "isAutopilotContinuation": is_auto}))
    };
    let events = [
        prompt(false),
        usage("a"),
        chunk("a"),
        chunk("a"),
        prompt(true),
        chunk("b"),
        usage("b"),
        usage("b"),
    ];
    let figures = "prompts=1 model_calls=2 input_tokens=80 cache_read_tokens=120 output_tokens=10";
    expect(&read(log(&events)), figures);
    expect(&read(log(&[&events[..], &[shutdown(200, 10)]].concat())), figures);
}

#[test]
fn a_command_that_outlives_its_call_is_unknown_until_its_end_is_logged() {
    let call = |id: &str, tool: &str, arguments: Value, text: &str| {
        [
            (
                "tool.execution_start",
                json!({"toolCallId": id, "toolName": tool, "arguments": arguments}),
            ),
            (
                "tool.execution_complete",
                json!({"toolCallId": id, "success": true, "result": {"content": text}}),
            ),
        ]
    };
    let text = "<command with shellId: 7 is still running after 30 seconds.>";
    let started = call("1", "bash", json!({"command": "make"}), text);
    expect(&read(log(&started)), "tool_errors=?");
    let notice = [("system.notification", json!({"kind": {"shellId": "7", "exitCode": 2}}))];
    let poll =
        call("2", "read_bash", json!({"shellId": "7"}), "<shellId: 7 completed with exit code 2>");
    for events in [[&started[..], &poll].concat(), [&started[..], &notice, &poll].concat()] {
        expect(&read(log(&events)), "tool_calls=2 tool_errors=1");
    }
}

//! The traps in the frameworks' spans.

use driftgate_model::Gap;
use serde_json::json;

use super::records::{agent, chat, point, session, sessions, span, tool};
use crate::support::expect;

const RESPONSE: &str = "chatcmpl-0123456789abcdef";

#[test]
fn each_dialect_tells_the_same_run() {
    let path = json!({"path": "a.txt"});
    let spellings = [
        (
            (
                "chat m",
                json!({"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 100, "gen_ai.usage.cache_read.input_tokens": 60, "gen_ai.usage.output_tokens": 10}),
            ),
            (
                "execute_tool",
                json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "write_file", "gen_ai.tool.call.arguments": path}),
            ),
        ),
        (
            (
                "gen_ai.chat",
                json!({"gen_ai.usage.prompt_tokens": 100, "gen_ai.usage.cache_read_input_tokens": 60, "gen_ai.usage.completion_tokens": 10}),
            ),
            ("tool.execute", json!({"tool.name": "write_file", "tool.arguments": path})),
        ),
        (
            (
                "openai.chat",
                json!({"gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": 100, "gen_ai.usage.cache_read_input_tokens": 60, "gen_ai.usage.completion_tokens": 10}),
            ),
            (
                "x.tool",
                json!({"traceloop.span.kind": "tool", "traceloop.entity.name": "write_file", "traceloop.entity.input": {"args": [], "kwargs": path}}),
            ),
        ),
        (
            (
                "LLM",
                json!({"openinference.span.kind": "LLM", "llm.token_count.prompt": 100, "llm.token_count.prompt_details.cache_read": 60, "llm.token_count.completion": 10}),
            ),
            ("write_file.run", json!({"openinference.span.kind": "TOOL", "input.value": path})),
        ),
        (
            (
                "ai.generateText.doGenerate",
                json!({"ai.usage.inputTokens": 100, "ai.usage.cachedInputTokens": 60, "ai.usage.outputTokens": 10}),
            ),
            ("ai.toolCall", json!({"ai.toolCall.name": "write_file", "ai.toolCall.args": path})),
        ),
    ];
    for ((model_name, model), (tool_name, call)) in spellings {
        let call = |id| span(id, 1, tool_name, call.clone());
        let root = span(1, 0, "agent.invoke", json!({"gen_ai.conversation.id": "s"}));
        let session = session(&[span(2, 1, model_name, model), call(3).failed(), call(4), root]);
        assert_eq!(session.key.id, "s");
        expect(&session, "model_calls=1 input_tokens=40 cache_read_tokens=60 output_tokens=10");
        expect(&session, "tool_calls=2 tool_errors=1 retries=1");
    }
}

#[test]
fn a_parent_that_repeats_tokens_adds_none() {
    let sum = json!({"gen_ai.usage.input_tokens": 200, "gen_ai.usage.output_tokens": 20});
    for parent in [agent(1, 0), chat(1, 0)] {
        let session = session(&[chat(2, 1), chat(3, 1), parent.and(sum.clone())]);
        expect(&session, "model_calls=2 input_tokens=200 output_tokens=20");
    }
}

#[test]
fn two_instrumentors_count_a_call_once_and_complete_each_other() {
    let inner = chat(3, 2).and(json!({"gen_ai.usage.reasoning.output_tokens": 4}));
    let detailed =
        tool(5, 4, "edit_file").and(json!({"gen_ai.tool.call.arguments": {"path": "a"}}));
    let nested = session(&[inner, chat(2, 1), detailed, tool(4, 1, "edit_file"), agent(1, 0)]);
    expect(
        &nested,
        "model_calls=1 output_tokens=10 reasoning_tokens=4 tool_calls=1 read_before_edit=0",
    );

    let copy = |parent| chat(2, parent).and(json!({"gen_ai.response.id": RESPONSE}));
    let apart = session(&[copy(0).in_trace(2), copy(1), agent(1, 0)]);
    expect(&apart, "model_calls=1 output_tokens=10");
}

#[test]
fn a_tool_that_calls_another_is_a_call_of_its_own() {
    let session = session(&[tool(3, 2, "read_file"), tool(2, 1, "delegate").failed()]);
    expect(&session, "tool_calls=2 tool_errors=1");
}

#[test]
fn ids_that_a_provider_uses_again_do_not_merge_calls() {
    let records = [1, 2, 3].map(|id| {
        let response =
            json!({"gen_ai.response.id": "chatcmpl-123", "gen_ai.usage.input_tokens": 100 * id});
        let call = json!({"gen_ai.tool.call.id": "functions.read_file:0"});
        [chat(10 * id, 1).and(response), tool(10 * id + 1, 1, "read_file").and(call)]
    });
    expect(&session(records.as_flattened()), "model_calls=3 input_tokens=600 tool_calls=3");
}

#[test]
fn a_root_that_comes_last_joins_its_traces_into_the_session() {
    let session = session(&[
        chat(2, 1).on("driftgate.project", "shop").on("driftgate.label.team", "web"),
        agent(1, 0).in_session("s"),
        chat(4, 3).in_trace(2),
        span(3, 0, "POST /chat", json!({})).in_session("s").in_trace(2),
    ]);
    assert_eq!((&*session.key.id, session.project.as_deref()), ("s", Some("shop")));
    assert_eq!(session.labels["team"], "web");
    assert!(!session.finished);
    expect(&session, "model_calls=2");
}

#[test]
fn spans_that_name_no_session_go_with_the_root_and_not_with_a_subagent() {
    let found = sessions(&[
        chat(2, 1),
        chat(3, 1),
        chat(4, 1).in_session("sub"),
        agent(1, 0).in_session("main"),
    ]);
    let calls: Vec<_> =
        found.iter().map(|one| (&*one.key.id, one.readings.value("model_calls"))).collect();
    assert_eq!(calls, [("main", Some(2.0)), ("sub", Some(1.0))]);
}

#[test]
fn a_trace_without_a_session_is_one_and_ends_with_its_root() {
    assert!(!session(&[chat(2, 1)]).finished);
    assert!(session(&[chat(2, 1), agent(1, 0)]).finished);
    assert_eq!(sessions(&[span(1, 0, "GET /", json!({"http.route": "/"}))]), []);
}

#[test]
fn dropped_attributes_make_tokens_unknown_and_not_low() {
    let cut = span(3, 1, "gen_ai.chat", json!({})).with("droppedAttributesCount", json!(40));
    let session = session(&[chat(2, 1), cut]);
    expect(&session, "model_calls=2 output_tokens=? cost_usd=?");
    assert_eq!(session.readings.get("output_tokens"), Some(&Err(Gap::UsageDropped)));
}

#[test]
fn a_failure_is_one_however_its_code_is_written() {
    for code in [json!(2), json!(2.0), json!("2"), json!("STATUS_CODE_ERROR")] {
        let call = tool(2, 1, "search").with("status", json!({"code": code}));
        expect(&session(&[call]), "tool_errors=1");
    }
}

#[test]
fn metrics_fill_in_only_where_no_span_gives_the_figure() {
    let points = |is_delta| {
        let tokens = |second, kind, value| {
            point(
                second,
                "gen_ai.client.token.usage",
                is_delta,
                value,
                json!({"session.id": "s", "gen_ai.token.type": kind}),
            )
        };
        vec![tokens(5, "input", 500), tokens(5, "output", 30), tokens(9, "output", 50)]
    };
    expect(&session(&points(false)), "input_tokens=500 output_tokens=50 tool_calls=?");
    expect(&session(&points(true)), "input_tokens=500 output_tokens=80");
    let both = [points(false), vec![chat(2, 1).in_session("s")]].concat();
    expect(&session(&both), "input_tokens=100 output_tokens=10");
}

#[test]
fn ag2_leaves_out_zeros_and_for_anthropic_the_cache() {
    for (provider, input) in [("anthropic", 100), ("openai", 40)] {
        let attributes = json!({
            "gen_ai.operation.name": "chat", "gen_ai.provider.name": provider,
            "gen_ai.usage.input_tokens": 100, "gen_ai.usage.cache_read_input_tokens": 60,
        });
        let call = span(2, 1, "chat", attributes).by("opentelemetry.instrumentation.ag2");
        expect(
            &session(&[call]),
            &format!("input_tokens={input} cache_read_tokens=60 output_tokens=0"),
        );
    }
}

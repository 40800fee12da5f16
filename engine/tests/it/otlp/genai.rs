//! The ways in which the GenAI conventions tell of a model call.

use serde_json::{Value, json};

use super::records::{Record, agent, chat, event, session, sessions, span};
use crate::support::expect;

fn said() -> Value {
    let parts = json!([{"type": "reasoning", "content": "hmmm"}, {"type": "text", "content": "Oh wait, no."}]);
    json!({"gen_ai.output.messages": [{"role": "assistant", "parts": parts}]})
}

fn details(second: u64, attributes: Value) -> Record {
    event(second, "gen_ai.client.inference.operation.details", attributes)
}

/// The event of a call with 100 input and 10 output tokens.
fn logged_call(second: u64) -> Record {
    details(second, json!({"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}))
}

fn inside(span_id: u64, record: Record) -> Record {
    record.in_trace(1).with("spanId", json!(format!("{span_id:016x}")))
}

#[test]
fn a_count_is_found_under_any_spelling_and_a_part_of_it_is_not() {
    let with = |name: &str| session(&[chat(2, 1).and(json!({format!("gen_ai.usage.{name}"): 6}))]);
    for name in [
        "input_cached_tokens",
        "cached_tokens",
        "input_tokens.cached",
        "prompt_cache_hit_tokens",
        "prompt_tokens_details.cached_tokens",
    ] {
        expect(&with(name), "input_tokens=94 cache_read_tokens=6");
    }
    expect(&with("input_tokens.cache_write"), "input_tokens=94 cache_write_tokens=6");
    expect(&with("output_tokens.reasoning"), "output_tokens=10 reasoning_tokens=6");
    for name in [
        "audio.cache_read.input_tokens",
        "prompt_cache_miss_tokens",
        "experimental.reasoning_tokens_limit",
    ] {
        expect(&with(name), "input_tokens=100 reasoning_tokens=?");
    }
}

#[test]
fn a_count_may_be_written_as_a_decimal_or_as_text() {
    for value in [
        json!({"doubleValue": 100.0}),
        json!({"intValue": 100.0}),
        json!({"intValue": "1e2"}),
        json!({"stringValue": "100"}),
        json!({"stringValue": "100.0"}),
    ] {
        let pair = |key: &str| json!({"key": key, "value": value});
        let counts = ["gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"].map(pair);
        let call = span(2, 1, "gen_ai.chat", json!({})).with("attributes", json!(counts));
        expect(&session(&[call]), "input_tokens=100 output_tokens=100");
    }
}

#[test]
fn a_call_is_priced_at_the_tier_that_served_it() {
    let asked = chat(2, 1)
        .and(json!({"gen_ai.request.model": "gpt-5.4", "openai.request.service_tier": "priority"}));
    expect(&session(std::slice::from_ref(&asked)), "cost_usd=0.0008");
    expect(
        &session(&[asked.and(json!({"openai.response.service_tier": "default"}))]),
        "cost_usd=0.0004",
    );
}

#[test]
fn a_log_event_is_a_model_call() {
    let in_session = [1, 2].map(|second| logged_call(second).in_session("s"));
    expect(&session(&in_session), "model_calls=2 input_tokens=200 output_tokens=20");
    let in_a_run = [inside(1, logged_call(2)), inside(1, logged_call(3)), agent(1, 0)];
    expect(&session(&in_a_run), "model_calls=2 output_tokens=20");
    expect(&session(&[logged_call(1)]), "model_calls=1");

    let embedding = logged_call(1).and(json!({"gen_ai.operation.name": "embeddings"}));
    let failed = details(2, json!({"error.type": "timeout", "gen_ai.request.model": "m"}));
    assert_eq!(sessions(&[embedding, failed, details(3, said())].map(|it| it.in_session("s"))), []);
}

#[test]
fn a_log_event_and_the_span_of_its_call_count_once() {
    for id in [json!({}), json!({"gen_ai.response.id": "chatcmpl-0123456789abcdef"})] {
        for on_span in [json!({}), said()] {
            let logged = inside(2, logged_call(3)).and(said()).and(id.clone());
            let session = session(&[logged, chat(2, 1).and(id.clone()).and(on_span), agent(1, 0)]);
            expect(&session, "model_calls=1 output_tokens=10 self_corrections=1 thinking_depth=1");
        }
    }
}

#[test]
fn two_spans_of_one_call_count_once_across_a_third() {
    let retry = span(3, 2, "retry", json!({}));
    expect(&session(&[chat(4, 3), retry.clone(), chat(2, 1)]), "model_calls=1 output_tokens=10");
    let another = chat(4, 3).and(json!({"gen_ai.usage.output_tokens": 7}));
    expect(&session(&[another, retry, chat(2, 1)]), "model_calls=2 output_tokens=17");
}

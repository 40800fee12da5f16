//! Calls a judge over OpenAI's chat completions API, allowing for the quirks of compatible services.

use std::time::Duration;

use driftgate_analysis::prices::Prices;
use driftgate_model::fact::{Tier, Usage};
use driftgate_system::http::{self, Key};
use serde_json::Value;

use driftgate_config::Endpoint;

const PATH: &str = "/chat/completions";

/// Sends one request to a judge. An error is the rest of a sentence that starts with "it".
pub(super) fn post(
    endpoint: &Endpoint,
    key: Option<&str>,
    body: &Value,
    timeout: Duration,
) -> Result<Value, String> {
    let (base, query) = endpoint.0.split_at(endpoint.0.find('?').unwrap_or(endpoint.0.len()));
    let url = format!("{}{PATH}{query}", base.trim_end_matches('/').trim_end_matches(PATH));
    let is_azure = base.contains("/openai/deployments/") || query.contains("api-version=");
    // On Azure, only a Microsoft Entra token, which is a JWT, is sent as a bearer token.
    let key = key.map(|key| match is_azure && !key.starts_with("eyJ") {
        true => Key::ApiKey(key),
        false => Key::Bearer(key),
    });
    http::post_json(&url, key, body, timeout)
}

/// The text of the answer, without any thinking parts that the reply also holds.
pub(super) fn text(reply: &Value) -> Result<String, String> {
    let choice = &reply["choices"][0];
    match (choice["finish_reason"].as_str(), &choice["message"]["content"]) {
        (Some("length"), _) => Err("was cut off at its limit of tokens".to_owned()),
        (Some("content_filter"), _) => Err("was stopped by its content filter".to_owned()),
        (_, Value::String(text)) => Ok(text.clone()),
        (_, Value::Array(parts)) => {
            let answer = parts.iter().filter(|part| {
                matches!(part["type"].as_str(), None | Some("text" | "output_text"))
            });
            Ok(answer.filter_map(|part| part["text"].as_str().or(part.as_str())).collect())
        }
        _ => Err("replied with no message".to_owned()),
    }
}

/// The cost that the reply states, or else the cost computed from its token counts.
pub(super) fn cost(reply: &Value, model: &str, prices: &Prices) -> Option<f64> {
    let stated = &reply["usage"];
    let count = |value: &Value| {
        value.as_f64().or_else(|| value.as_str()?.parse().ok()).map(|count| count as u64)
    };
    let priced = || {
        let cache_read = count(&stated["prompt_tokens_details"]["cached_tokens"]).unwrap_or(0);
        let usage = Usage {
            input: count(&stated["prompt_tokens"])?.saturating_sub(cache_read),
            cache_read,
            output: count(&stated["completion_tokens"])?,
            tier: reply["service_tier"].as_str().map(Tier::named).unwrap_or_default(),
            ..Usage::default()
        };
        // On Azure, `model` is the name of a deployment, and only the reply names the model.
        prices.cost(model, &usage).or_else(|| prices.cost(reply["model"].as_str()?, &usage))
    };
    stated["cost"].as_f64().or_else(priced)
}

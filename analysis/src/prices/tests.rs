//! Tests which price a model gets, and the cost that follows from it.

use driftgate_model::Time;
use driftgate_model::fact::Tier;
use serde_json::json;

use super::*;

const MILLION: u64 = 1_000_000;
const OUTPUT: Usage = Usage {
    input: 0,
    cache_read: 0,
    cache_write: 0,
    cache_write_1h: 0,
    output: MILLION,
    reasoning: None,
    fast: false,
    us_only: false,
    tier: Tier::Standard,
    lacks_input: false,
    lacks_output: false,
};

fn cost(model: &str, usage: Usage) -> Option<f64> {
    Prices::default().cost(model, &usage).map(|cost| (cost * 1e6).round() / 1e6)
}

fn own(toml: &str) -> Prices {
    Prices::new(&toml::from_str(toml).unwrap(), None)
}

fn file(json: &serde_json::Value, day: &str) -> PriceFile {
    PriceFile::new(json.to_string(), Time::parse(&format!("{day}T12:00:00Z")).unwrap())
}

#[test]
fn an_hour_of_cache_costs_more_than_five_minutes() {
    let usage = Usage { cache_write: 2 * MILLION, cache_write_1h: MILLION, ..Usage::default() };
    assert_eq!(cost("claude-opus-4-6", usage), Some(6.25 + 10.0));
}

#[test]
fn a_long_context_raises_the_whole_request() {
    let usage = |input| Usage { input, output: 1000, ..Usage::default() };
    assert_eq!(cost("gpt-5.4", usage(272_000)), Some(0.695));
    assert_eq!(cost("gpt-5.4", usage(300_000)), Some(1.5225));
}

#[test]
fn each_tier_has_its_own_rates() {
    let tiers = [Tier::Standard, Tier::Priority, Tier::Flex, Tier::Batch];
    let costs = tiers.map(|tier| cost("gpt-5.4", Usage { tier, ..OUTPUT }));
    assert_eq!(costs, [15.0, 30.0, 7.5, 7.5].map(Some));
    assert_eq!(cost("gpt-5.5", Usage { tier: Tier::Priority, ..OUTPUT }), Some(75.0));
    assert_eq!(cost("claude-opus-5-5", Usage { fast: true, us_only: true, ..OUTPUT }), Some(44.0));
}

#[test]
fn decorated_names_find_their_model() {
    for model in [
        "claude-opus-4-5-20251101",
        "global.anthropic.claude-opus-4-5-20251101-v1:0",
        "anthropic/claude-opus-4.5",
        "openrouter/anthropic/claude-opus-4.5:online:nitro",
        "claude-opus-4-5[1m]",
        "claude-opus-4-5@20251101",
    ] {
        assert_eq!(cost(model, OUTPUT), Some(25.0), "{model}");
    }
    assert_eq!(cost("gpt-4o-2024-08-06", OUTPUT), Some(10.0));
    // A reseller lists this very name, but only the maker has a batch rate.
    assert_eq!(cost("claude-haiku-4-5-20251001", Usage { tier: Tier::Batch, ..OUTPUT }), Some(2.5));
}

#[test]
fn a_snapshot_an_endpoint_or_a_suffix_can_have_its_own_price() {
    assert_eq!(cost("gpt-4o-2024-05-13", OUTPUT), Some(15.0));
    assert_eq!(cost("us.anthropic.claude-opus-4-5-20251101-v1:0", OUTPUT), Some(27.5));
    assert_eq!(cost("openai.gpt-5.4", OUTPUT), Some(16.5));
    assert_eq!(cost("openai/gpt-5.4:batch", OUTPUT), Some(7.5));
    assert_eq!(cost("qwen/qwen3-coder:free", OUTPUT), Some(0.0));
}

#[test]
fn the_models_of_the_common_makers_have_a_price() {
    for model in [
        "claude-sonnet-5-6",
        "claude-sonnet-4-20250514",
        "claude-3-5-haiku-20241022",
        "gemini-3.1-pro-preview-customtools",
        "gemini-3-pro-preview",
        "gemini-helium",
        "global.openai.gpt-6-sol",
        "deepseek-chat",
        "qwen3-coder-plus",
        "moonshotai/kimi-k2.5",
        "GLM-4.6",
        "grok-code-fast-1",
        "mistral-large-latest",
    ] {
        assert!(cost(model, OUTPUT) > Some(0.0), "{model}");
    }
}

#[test]
fn what_has_no_price_is_not_guessed() {
    for model in [
        "gpt-5.3-codex-spark",
        "codex-auto-review",
        "claude-opus-4-5-distilled",
        "gemini-3-pro-preview-tuned",
        "qwen3-coder:30b",
        "ollama/qwen3-coder",
        "/models/qwen3-coder",
        "auto",
        "",
    ] {
        assert_eq!(cost(model, OUTPUT), None, "{model}");
    }
    assert_eq!(cost("claude-haiku-4-5", Usage { fast: true, ..OUTPUT }), None);
    assert_eq!(cost("deepseek-chat", Usage { tier: Tier::Priority, ..OUTPUT }), None);
}

#[test]
fn the_users_price_outranks_the_table() {
    let prices = own(r#"
        "gpt-5.4" = { input = 1, output = 2, flex = 0.5, long_context = { above = 1_000_000, input = 2, output = 3 } }
        "ollama/qwen3-coder" = { input = 0, output = 1 }
    "#);
    let usage = Usage { cache_read: MILLION, ..OUTPUT };
    for model in ["gpt-5.4", "openai.gpt-5.4", "openai/gpt-5.4:nitro"] {
        assert_eq!(prices.cost(model, &usage), Some(3.0), "{model}");
    }
    assert_eq!(prices.cost("gpt-5.4", &Usage { tier: Tier::Priority, ..usage }), Some(3.0));
    assert_eq!(prices.cost("gpt-5.4", &Usage { tier: Tier::Flex, ..usage }), Some(1.5));
    assert_eq!(prices.cost("gpt-5.4", &Usage { input: MILLION, ..usage }), Some(10.0));
    assert_eq!(prices.cost("ollama/qwen3-coder", &usage), Some(1.0));
}

#[test]
fn a_price_file_gives_the_rates_of_its_day_over_the_table() {
    let rates = |output: f64| json!({"input_mtok": 1, "output_mtok": output, "audio_hours": 9});
    let model = json!({
        "id": "gpt-5.4",
        "match": {"or": [{"equals": "gpt-next"}, {"starts_with": "gpt-later"}, {"regex": "^g"}]},
        "prices": [{"prices": rates(2.0)}, {"constraint": {"start_date": "2027-03-01"}, "prices": rates(3.0)}],
        "price_variants": [{"when": {"service_tier": "fast"}, "prices": {"output_mtok": 8}}],
    });
    let resold = json!({"id": "openai/gpt-5.4", "match": {}, "prices": rates(99.0)});
    let providers =
        json!([{"id": "openrouter", "models": [resold]}, {"id": "openai", "models": [model]}]);
    let on = |day| Prices::new(&BTreeMap::new(), Some(file(&providers, day)));
    let prices = on("2027-02-28");
    let costs = ["gpt-5.4", "gpt-next", "gpt-later", "gpt-later-mini", "gpt-4o"]
        .map(|model| prices.cost(model, &OUTPUT));
    assert_eq!(costs, [Some(2.0), Some(2.0), Some(2.0), None, Some(10.0)]);
    let priority = Usage { tier: Tier::Priority, input: MILLION, ..OUTPUT };
    assert_eq!(prices.cost("gpt-5.4", &priority), Some(9.0));
    assert_eq!(on("2027-03-01").cost("gpt-5.4", &OUTPUT), Some(3.0));

    assert_eq!(prices.digest(), on("2027-01-01").digest());
    assert_ne!(prices.digest(), on("2027-03-01").digest());
    let version_3 = file(&json!({"units": {}, "providers": providers}), "2027-01-01");
    assert_eq!(version_3.digest(), prices.file().unwrap().digest());
}

#[test]
fn a_price_file_that_cannot_be_used_says_why() {
    let fault = |json| file(&json, "2027-01-01").fault().unwrap().to_owned();
    assert!(fault(json!({"gpt-4o": {"input_cost_per_token": 1}})).contains("`providers`"));
    assert!(fault(json!([])).contains("no price"));
    let model = json!({"id": "m", "match": {}, "prices": {"input_mtok": -1}});
    let negative = fault(json!([{"id": "openai", "models": [model]}]));
    assert!(negative.contains("model `m`") && negative.contains("at least 0"), "{negative}");
}

#[test]
fn the_digest_tells_which_rate_changed() {
    let digest = |rest: &str| own(&format!("m = {{ input = 1, output = 2{rest} }}")).digest();
    let all =
        ["", ", cache_read = 3", ", cache_write = 3", ", fast = 3", ", flex = 3", ", us_only = 3"];
    assert_eq!(std::collections::BTreeSet::from(all.map(digest)).len(), all.len());
}

#[test]
fn only_a_whole_listed_name_is_public() {
    let names = ["gpt-5.4", "GLM-4.6", "acme/gpt-5.4", "gpt-5.4@acme", "acme-coder"];
    assert_eq!(names.map(Prices::is_public_name), [true, true, false, false, false]);
}

//! Prices responses whose cost the agent did not report.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use driftgate_model::Digest;
use driftgate_model::fact::Usage;
use serde::Deserialize;

const BUILT_IN: &str = include_str!("prices.toml");

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: Amount,
    output: Amount,
    /// The price of plain input, if not given.
    cache_read: Option<Amount>,
    /// The price of plain input, if not given.
    cache_write: Option<Amount>,
    /// Twice the price of plain input, if not given.
    cache_write_1h: Option<Amount>,
    long_context: Option<LongContext>,
    /// The factor for fast mode. Without it, a response in fast mode has no price.
    fast: Option<Amount>,
    /// The factor for inference in the United States only.
    us_only: Option<Amount>,
}

/// The factors for a request whose whole input is above a number of tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongContext {
    above: u64,
    input: Amount,
    output: Amount,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
struct Amount(f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        if amount.is_finite() && amount >= 0.0 {
            Ok(Self(amount))
        } else {
            Err("a price cannot be negative")
        }
    }
}

#[derive(Debug, Clone)]
pub struct Prices {
    own: BTreeMap<String, Price>,
}

/// Each model has a line of its own, which is parsed when it is first needed. To parse all would be a tenth of a hook's time.
fn built_in(model: &str) -> Option<&'static Price> {
    type Line = (&'static str, OnceLock<Option<Price>>);
    static LINES: LazyLock<BTreeMap<String, Line>> = LazyLock::new(|| {
        let lines = BUILT_IN.lines().filter_map(|line| line.strip_prefix('"')?.split_once("\" = "));
        lines.map(|(model, price)| (canonical(model), (price, OnceLock::new()))).collect()
    });
    let (text, price) = LINES.get(model)?;
    price
        .get_or_init(|| Price::deserialize(toml::de::ValueDeserializer::parse(text).ok()?).ok())
        .as_ref()
}

impl Prices {
    /// The built-in table, with the user's own prices over it.
    pub fn with(own: &BTreeMap<String, Price>) -> Self {
        Self { own: own.iter().map(|(model, price)| (canonical(model), *price)).collect() }
    }

    /// The day on which the built-in prices were compared with their sources.
    pub fn as_of() -> &'static str {
        BUILT_IN
            .lines()
            .find_map(|line| line.strip_prefix("as_of = "))
            .unwrap_or_default()
            .trim_matches('"')
    }

    fn of(&self, model: &str) -> Option<&Price> {
        self.own.get(model).or_else(|| built_in(model))
    }

    /// The cost of one response.
    pub fn cost(&self, model: &str, usage: &Usage) -> Option<f64> {
        self.cost_with_context(model, usage, usage.all_input())
    }

    /// The cost of summed responses, none of which is taken to have had a long context.
    pub fn cost_of_many(&self, model: &str, usage: &Usage) -> Option<f64> {
        self.cost_with_context(model, usage, 0)
    }

    fn cost_with_context(&self, model: &str, usage: &Usage, context: u64) -> Option<f64> {
        let price = self.of(model).or_else(|| self.of(&canonical(model)))?;
        let or = |amount: Option<Amount>, default: f64| amount.map_or(default, |amount| amount.0);
        let kept_an_hour = usage.cache_write_1h.min(usage.cache_write);
        let input = usage.input as f64 * price.input.0
            + usage.cache_read as f64 * or(price.cache_read, price.input.0)
            + (usage.cache_write - kept_an_hour) as f64 * or(price.cache_write, price.input.0)
            + kept_an_hour as f64 * or(price.cache_write_1h, 2.0 * price.input.0);
        let output = usage.output as f64 * price.output.0;
        let cost = match price.long_context {
            Some(long) if context > long.above => input * long.input.0 + output * long.output.0,
            _ => input + output,
        };
        let speed = if usage.fast { price.fast?.0 } else { 1.0 };
        let region = if usage.us_only { or(price.us_only, 1.0) } else { 1.0 };
        Some(cost * speed * region / 1e6)
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of(BUILT_IN).and(format!("{:?}", self.own))
    }
}

impl Default for Prices {
    fn default() -> Self {
        Self::with(&BTreeMap::new())
    }
}

/// A model's name without the provider, date and variant that gateways and clients add to it.
///
/// Nothing else is dropped: guessing that `gpt-5-mini` costs what `gpt-5` does would be a wrong number.
fn canonical(model: &str) -> String {
    let model = model.to_ascii_lowercase();
    let model = model.rsplit('/').next().unwrap_or_default();
    let model = model.rsplit("anthropic.").next().unwrap_or_default();
    let model = model.split(['[', '@']).next().unwrap_or_default();
    let model = model
        .trim_end_matches(":0")
        .trim_end_matches("-v1")
        .trim_end_matches("-latest")
        .replace('.', "-");
    let is_date = |tail: &str| {
        let digits = tail.bytes().filter(u8::is_ascii_digit).count();
        tail.starts_with("-20")
            && digits == 8
            && tail.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
    };
    let date = [9, 11]
        .into_iter()
        .filter_map(|length| model.len().checked_sub(length))
        .find(|at| model.get(*at..).is_some_and(is_date));
    model[..date.unwrap_or(model.len())].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLION: u64 = 1_000_000;

    fn cost(model: &str, usage: Usage) -> Option<f64> {
        Prices::default().cost(model, &usage).map(|cost| (cost * 1e6).round() / 1e6)
    }

    #[test]
    fn line_by_line_the_table_reads_as_it_does_whole() {
        let table: toml::Table = BUILT_IN.parse().unwrap();
        let models: BTreeMap<String, Price> = table["models"].clone().try_into().unwrap();
        assert_eq!((models.len() > 50, table["as_of"].as_str()), (true, Some(Prices::as_of())));
        for (model, price) in &models {
            assert_eq!(built_in(&canonical(model)), Some(price), "{model}");
        }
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
    fn decorated_names_find_their_model() {
        for model in [
            "claude-opus-4-5-20251101",
            "us.anthropic.claude-opus-4-5-20251101-v1:0",
            "anthropic/claude-opus-4.5",
            "claude-opus-4-5[1m]",
            "claude-opus-4-5@20251101",
        ] {
            assert_eq!(
                cost(model, Usage { output: MILLION, ..Usage::default() }),
                Some(25.0),
                "{model}"
            );
        }
        assert_eq!(canonical("gpt-4o-2024-08-06"), "gpt-4o");
    }

    #[test]
    fn what_has_no_price_is_not_guessed() {
        assert_eq!(cost("gpt-5.3-codex-spark", Usage::default()), None);
        assert_eq!(cost("claude-haiku-4-5", Usage { fast: true, ..Usage::default() }), None);
    }

    #[test]
    fn the_users_price_outranks_the_table() {
        let own = toml::from_str("\"gpt-5.4\" = { input = 1, output = 2 }").unwrap();
        let usage = Usage { cache_read: MILLION, output: MILLION, ..Usage::default() };
        assert_eq!(Prices::with(&own).cost("gpt-5.4", &usage), Some(3.0));
    }
}

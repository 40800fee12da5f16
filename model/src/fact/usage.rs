//! Model calls, and the tokens and money that they used.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, float};

/// One call to the model.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ResponseFact")]
pub struct Response {
    /// The model's name.
    pub model: Option<String>,
    /// The reasoning effort that was set.
    pub effort: Option<String>,
    /// The tokens that the call used.
    pub usage: Option<Usage>,
    /// The cost as the agent reported it.
    #[serde(default, with = "float::exact_option")]
    #[schemars(with = "Option<float::Exact>")]
    pub cost_usd: Option<f64>,
    /// The usage was logged before the response ended, so its output count is too low.
    pub partial: bool,
    /// Whether the source would have recorded thinking for this response, had there been any.
    pub shows_thoughts: bool,
    /// Whether it is maintenance such as compaction, which costs money but says nothing of how the
    /// agent works.
    pub upkeep: bool,
    /// The digest of the provider's id for it, by which a score may name it.
    pub response_id: Option<Digest>,
    /// The sender had the usage, but dropped it to stay within a limit.
    pub usage_dropped: bool,
    /// Its output tokens, where the source gives no other count for a single response.
    #[serde(default)]
    pub lone_output: Option<u64>,
}

/// Token counts. `input`, `cache_read` and `cache_write` do not overlap.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Input tokens that were neither read from the cache nor written to it.
    pub input: u64,
    /// Input tokens read from the cache.
    pub cache_read: u64,
    /// Input tokens written to the cache.
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, which costs more.
    pub cache_write_1h: u64,
    /// Output tokens, reasoning included.
    pub output: u64,
    /// The part of `output` that was reasoning.
    pub reasoning: Option<u64>,
    /// Served in fast mode, at a premium.
    pub fast: bool,
    /// Served from the United States only, at a premium.
    pub us_only: bool,
    /// The service tier that the response was billed at.
    #[serde(default)]
    pub tier: Tier,
    /// The source left out its count of the input, so `input` may be too low.
    #[serde(default)]
    pub lacks_input: bool,
    /// The source left out its count of the output, so `output` may be too low.
    #[serde(default)]
    pub lacks_output: bool,
}

/// The service tier that a response was billed at.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ServiceTier")]
pub enum Tier {
    /// The list price.
    #[default]
    Standard,
    /// Faster service, at a premium.
    Priority,
    /// Slower service, at a discount.
    Flex,
    /// The batch API, at a discount.
    Batch,
}

impl Tier {
    /// The tier that a provider's `service_tier` names. Codex calls the priority tier `fast`.
    pub fn named(name: &str) -> Self {
        match name {
            "priority" | "fast" => Self::Priority,
            "flex" => Self::Flex,
            "batch" => Self::Batch,
            _ => Self::Standard,
        }
    }
}

impl Usage {
    /// Whether the source left out the count of the input or of the output.
    pub fn lacks_a_count(&self) -> bool {
        self.lacks_input || self.lacks_output
    }

    /// All input tokens, cached or not.
    pub fn all_input(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

/// The agent's own running total for the whole session.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CostReport {
    /// The cost so far, in US dollars.
    #[serde(with = "float::exact")]
    #[schemars(with = "float::Exact")]
    pub cost_usd: f64,
    /// All the input tokens that the total covers, which shows whether it is up to date.
    pub input_tokens: u64,
}

/// One point of an OTLP metric, or a total that a log ends with. The points of one series are
/// running totals, so the largest counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TallyFact")]
pub struct Tally {
    /// Identifies the series that the point belongs to.
    pub series: Digest,
    /// What is counted.
    pub of: TallyOf,
    /// The model that the total is for.
    pub model: Option<String>,
    /// The total so far.
    #[serde(with = "float::exact")]
    #[schemars(with = "float::Exact")]
    pub amount: f64,
}

/// What a running total counts.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum TallyOf {
    /// Input tokens, without cached ones.
    Input,
    /// Input tokens, cached ones included.
    AllInput,
    /// Tokens read from the cache.
    CacheRead,
    /// Tokens written to the cache.
    CacheWrite,
    /// Output tokens.
    Output,
    /// Reasoning tokens that the output's count includes.
    Reasoning,
    /// Reasoning that the output's count leaves out.
    ReasoningBesideOutput,
    /// US dollars.
    CostUsd,
}

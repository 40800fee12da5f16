//! Model calls, and the tokens and money that they used.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, float};

/// One call to the model.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ResponseFact")]
pub struct Response {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub usage: Option<Usage>,
    /// The cost as the agent reported it.
    #[serde(default, with = "float::exact_option")]
    #[schemars(with = "Option<float::Exact>")]
    pub cost_usd: Option<f64>,
    /// The usage was logged before the response ended, so its output count is too low.
    pub partial: bool,
    /// Had the model thought, the source would hold a [`Thought`] for it.
    pub shows_thoughts: bool,
    /// Upkeep such as compaction: it costs money, but says nothing of how the agent works.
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
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour, which costs more.
    pub cache_write_1h: u64,
    pub output: u64,
    /// The part of `output` that was reasoning.
    pub reasoning: Option<u64>,
    /// Served in fast mode, at a premium.
    pub fast: bool,
    /// Served from the United States only, at a premium.
    pub us_only: bool,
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
    #[default]
    Standard,
    Priority,
    Flex,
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

    pub fn all_input(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

/// The agent's own running total for the whole session.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CostReport {
    #[serde(with = "float::exact")]
    #[schemars(with = "float::Exact")]
    pub cost_usd: f64,
    /// All the input tokens that the total covers, which shows whether it is up to date.
    pub input_tokens: u64,
}

/// One point of an OTLP metric, or a total that a log ends with. The points of one series are running totals, so the largest counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TallyFact")]
pub struct Tally {
    pub series: Digest,
    pub of: TallyOf,
    pub model: Option<String>,
    #[serde(with = "float::exact")]
    #[schemars(with = "float::Exact")]
    pub amount: f64,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum TallyOf {
    /// Without the cache.
    Input,
    /// With the cache.
    AllInput,
    CacheRead,
    CacheWrite,
    Output,
    /// A part of the output.
    Reasoning,
    /// Reasoning that the output's count leaves out.
    ReasoningBesideOutput,
    CostUsd,
}

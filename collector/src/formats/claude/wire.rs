//! The parts of a Claude Code transcript line that are read.

use driftgate_model::fact;
use serde::Deserialize;

use crate::json::{self, Content, Raw, Str, TextBlock, number};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Line<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub session_id: Option<Str<'a>>,
    pub uuid: Option<Str<'a>>,
    pub timestamp: Option<Str<'a>>,
    pub cwd: Option<Str<'a>>,
    pub git_branch: Option<Str<'a>>,
    pub version: Option<Str<'a>>,
    pub entrypoint: Option<Str<'a>>,
    pub effort: Option<Raw<'a>>,
    pub agent_id: Option<Str<'a>>,
    pub is_sidechain: Option<bool>,
    pub is_meta: Option<bool>,
    pub is_compact_summary: Option<bool>,
    pub origin: Option<Raw<'a>>,
    pub prompt_source: Option<Str<'a>>,
    pub scheduled_task_id: Option<Raw<'a>>,
    pub tool_denial_kind: Option<Str<'a>>,
    pub forked_from: Option<Raw<'a>>,
    pub message: Option<Box<Message<'a>>>,
    pub attachment: Option<Box<Attachment<'a>>>,
    pub data: Option<Progress<'a>>,
}

#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    pub id: Option<Str<'a>>,
    pub model: Option<Str<'a>>,
    pub content: Content<Block<'a>>,
    pub stop_reason: Option<Str<'a>>,
    pub usage: Option<Usage<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub text: Option<Str<'a>>,
    pub thinking: Option<Str<'a>>,
    pub signature: Option<Str<'a>>,
    pub id: Option<Str<'a>>,
    pub name: Option<Str<'a>>,
    pub input: Option<Raw<'a>>,
    pub tool_use_id: Option<Str<'a>>,
    pub content: Content<TextBlock<'a>>,
    pub is_error: Option<bool>,
}

impl<'de: 'a, 'a> From<Str<'de>> for Block<'a> {
    fn from(text: Str<'de>) -> Self {
        Self { kind: Str("text".into()), text: Some(text), ..Self::default() }
    }
}

impl json::Block for Block<'_> {
    fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }
}

#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Usage<'a> {
    #[serde(default, deserialize_with = "number")]
    input_tokens: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    output_tokens: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    cache_read_input_tokens: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheCreation>,
    output_tokens_details: Option<OutputDetails>,
    speed: Option<Str<'a>>,
    inference_geo: Option<Str<'a>>,
    service_tier: Option<Str<'a>>,
    /// The model calls made within one request, each with its own token counts.
    pub iterations: Option<Vec<Usage<'a>>>,
    /// Only an entry of `iterations` has `kind` and `model`.
    #[serde(rename = "type")]
    pub kind: Option<Str<'a>>,
    pub model: Option<Str<'a>>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
struct CacheCreation {
    #[serde(default, deserialize_with = "number")]
    ephemeral_1h_input_tokens: Option<u64>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
struct OutputDetails {
    #[serde(default, deserialize_with = "number")]
    thinking_tokens: Option<u64>,
}

impl From<&Usage<'_>> for fact::Usage {
    fn from(usage: &Usage<'_>) -> Self {
        Self {
            input: usage.input_tokens.unwrap_or(0),
            cache_read: usage.cache_read_input_tokens.unwrap_or(0),
            cache_write: usage.cache_creation_input_tokens.unwrap_or(0),
            cache_write_1h: usage
                .cache_creation
                .and_then(|split| split.ephemeral_1h_input_tokens)
                .unwrap_or(0),
            output: usage.output_tokens.unwrap_or(0),
            reasoning: usage.output_tokens_details.and_then(|details| details.thinking_tokens),
            fast: usage.speed.as_deref() == Some("fast"),
            us_only: usage.inference_geo.as_deref() == Some("us"),
            tier: usage.service_tier.as_deref().map(fact::Tier::named).unwrap_or_default(),
            lacks_input: usage.input_tokens.is_none(),
            lacks_output: usage.output_tokens.is_none(),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Attachment<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub filename: Option<Str<'a>>,
    pub prompt: Content<TextBlock<'a>>,
    pub command_mode: Option<Str<'a>>,
    pub origin: Option<Raw<'a>>,
    pub is_meta: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Progress<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub agent_id: Option<Str<'a>>,
    /// For a subagent's progress, a whole [`Line`] of its transcript.
    pub message: Option<Raw<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CostState {
    #[serde(rename = "totalCostUSD", deserialize_with = "number")]
    pub total_cost_usd: Option<f64>,
    pub has_unknown_model_cost: bool,
    pub model_usage: std::collections::BTreeMap<String, ModelUsage>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ModelUsage {
    #[serde(deserialize_with = "number")]
    pub input_tokens: u64,
    #[serde(deserialize_with = "number")]
    pub cache_read_input_tokens: u64,
    #[serde(deserialize_with = "number")]
    pub cache_creation_input_tokens: u64,
}

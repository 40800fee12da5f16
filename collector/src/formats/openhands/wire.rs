//! The parts of an OpenHands conversation that are read.

use std::collections::BTreeMap;

use driftgate_model::fact::Usage;
use serde::Deserialize;

use crate::json::{Content, Raw, Str, TextBlock, number};

/// `base_state.json`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct State {
    pub id: String,
    pub agent: Agent,
    pub workspace: Workspace,
    pub stats: Stats,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Agent {
    pub llm: Llm,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Llm {
    pub model: Option<String>,
    pub reasoning_effort: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Workspace {
    pub working_dir: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Stats {
    /// The metrics, keyed by what the model was used for, such as `agent` or `condenser`.
    pub usage_to_metrics: BTreeMap<String, Metrics>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Metrics {
    pub costs: Vec<Cost>,
    pub token_usages: Vec<Tokens>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Cost {
    #[serde(deserialize_with = "number")]
    pub cost: f64,
    /// In seconds since 1970.
    #[serde(deserialize_with = "number")]
    pub timestamp: Option<f64>,
}

/// Token counts in which the prompt includes cached tokens, and the completion includes reasoning.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    pub model: String,
    pub response_id: String,
    #[serde(deserialize_with = "number")]
    prompt_tokens: u64,
    #[serde(deserialize_with = "number")]
    completion_tokens: u64,
    #[serde(deserialize_with = "number")]
    cache_read_tokens: u64,
    #[serde(deserialize_with = "number")]
    cache_write_tokens: u64,
    #[serde(deserialize_with = "number")]
    reasoning_tokens: u64,
}

impl Tokens {
    pub fn usage(&self) -> Usage {
        let cached = self.cache_read_tokens.saturating_add(self.cache_write_tokens);
        // Zero reasoning tokens may mean uncounted, and the figure for Claude is only estimated from its text.
        let is_counted = self.reasoning_tokens > 0 && !self.model.contains("claude");
        Usage {
            input: self.prompt_tokens.saturating_sub(cached),
            cache_read: self.cache_read_tokens,
            cache_write: self.cache_write_tokens,
            output: self.completion_tokens,
            reasoning: is_counted.then_some(self.reasoning_tokens),
            ..Usage::default()
        }
    }
}

/// A file in `events/`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Event<'a> {
    pub id: Str<'a>,
    pub kind: Str<'a>,
    pub source: Str<'a>,
    pub timestamp: Str<'a>,
    pub llm_response_id: Option<Str<'a>>,
    pub llm_message: Option<Message<'a>>,
    /// The agent that sent a message in the user's role.
    pub sender: Option<Str<'a>>,
    /// The text that came with a call.
    pub thought: Content<TextBlock<'a>>,
    pub tool_name: Str<'a>,
    pub tool_call_id: Str<'a>,
    /// The arguments once they are validated, without the summary and risk that the model adds to every call.
    pub action: Option<Raw<'a>>,
    pub tool_call: Option<Call<'a>>,
    pub observation: Option<Observation<'a>>,
    pub error: Option<Str<'a>>,
    pub hook_event_type: Option<Str<'a>>,
    pub blocked: Option<bool>,
}

/// The thinking in an action or a message. The same text may stand in several of the fields.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Thinking<'a> {
    pub reasoning_content: Option<Str<'a>>,
    pub thinking_blocks: Vec<ThinkingBlock<'a>>,
    pub responses_reasoning_item: Option<Raw<'a>>,
    pub llm_message: Option<Box<Thinking<'a>>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct ThinkingBlock<'a> {
    pub thinking: Str<'a>,
    pub signature: Option<Str<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    pub content: Content<TextBlock<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Call<'a> {
    pub arguments: Option<Raw<'a>>,
}

/// The arguments that change how a call is read.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Action<'a> {
    pub command: Str<'a>,
    pub is_input: bool,
    pub message: Str<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Observation<'a> {
    pub content: Content<TextBlock<'a>>,
    pub is_error: Option<bool>,
    #[serde(deserialize_with = "number")]
    pub exit_code: Option<i64>,
}

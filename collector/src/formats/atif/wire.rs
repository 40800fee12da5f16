//! The parts of an ATIF trajectory that are read.

use driftgate_model::fact::Usage;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::json::{Content, Raw, Str, TextBlock, number};

#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Trajectory<'a> {
    pub session_id: Option<Str<'a>>,
    pub trajectory_id: Option<Str<'a>>,
    pub agent: Agent<'a>,
    pub steps: Vec<Step<'a>>,
    pub subagent_trajectories: Option<Vec<Trajectory<'a>>>,
    pub final_metrics: Option<Totals>,
}

#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Agent<'a> {
    pub name: Str<'a>,
    pub version: Option<Str<'a>>,
    pub model_name: Option<Str<'a>>,
    pub extra: Option<Extra<'a>>,
}

/// Each producer's own additions, in which any key may hold anything.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Extra<'a> {
    pub cwd: Option<Raw<'a>>,
    pub cwds: Option<Raw<'a>>,
    pub continuation_index: Option<Raw<'a>>,
    pub is_sidechain: Option<Raw<'a>>,
    pub tool_result_is_error: Option<Raw<'a>>,
    pub is_error: Option<Raw<'a>>,
    cache_creation_input_tokens: Option<Raw<'a>>,
    cache_write_input_tokens: Option<Raw<'a>>,
    cache_write_tokens: Option<Raw<'a>>,
    reasoning_output_tokens: Option<Raw<'a>>,
    reasoning_tokens: Option<Raw<'a>>,
    thoughts_tokens: Option<Raw<'a>>,
}

pub(super) fn parsed<'a, T: Deserialize<'a>>(value: Option<Raw<'a>>) -> Option<T> {
    value?.parse()
}

pub(super) fn count<T: DeserializeOwned>(value: Option<Raw<'_>>) -> Option<T> {
    number(value?.0).ok()
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Step<'a> {
    pub source: Str<'a>,
    pub timestamp: Option<Str<'a>>,
    pub model_name: Option<Str<'a>>,
    pub reasoning_effort: Option<Raw<'a>>,
    pub message: Content<TextBlock<'a>>,
    pub reasoning_content: Option<Str<'a>>,
    pub tool_calls: Option<Vec<Call<'a>>>,
    pub observation: Option<Observation<'a>>,
    pub metrics: Option<Metrics<'a>>,
    pub is_copied_context: Option<bool>,
    #[serde(deserialize_with = "number")]
    pub llm_call_count: Option<u64>,
    pub extra: Option<Extra<'a>>,
}

#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Call<'a> {
    pub tool_call_id: Str<'a>,
    pub function_name: Str<'a>,
    pub arguments: Option<Raw<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Observation<'a> {
    pub results: Vec<Answer<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Answer<'a> {
    pub source_call_id: Option<Str<'a>>,
    pub content: Content<TextBlock<'a>>,
    pub extra: Option<Extra<'a>>,
}

/// One step's usage. `prompt_tokens` includes the cached tokens.
#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Metrics<'a> {
    #[serde(default, deserialize_with = "number")]
    prompt_tokens: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    pub completion_tokens: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    pub cached_tokens: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    pub cost_usd: Option<f64>,
    extra: Option<Extra<'a>>,
}

impl Metrics<'_> {
    pub fn usage(&self, agent: &str) -> Option<Usage> {
        let extra = self.extra.as_ref();
        let written = extra.and_then(|it| {
            it.cache_creation_input_tokens.or(it.cache_write_input_tokens).or(it.cache_write_tokens)
        });
        let reasoning = extra.and_then(|it| {
            it.reasoning_output_tokens.or(it.reasoning_tokens).or(it.thoughts_tokens)
        });
        let usage = Usage {
            input: self.prompt_tokens?.saturating_sub(self.cached_tokens.unwrap_or(0)),
            cache_read: self.cached_tokens.unwrap_or(0),
            cache_write: count(written).unwrap_or(0),
            output: self.completion_tokens?,
            reasoning: count(reasoning),
            ..Usage::default()
        };
        // Harbor copies OpenCode's own counts, whose input excludes cache writes and whose output excludes reasoning.
        Some(match agent {
            "opencode" => {
                Usage { output: usage.output.saturating_add(usage.reasoning.unwrap_or(0)), ..usage }
            }
            _ => Usage { input: usage.input.saturating_sub(usage.cache_write), ..usage },
        })
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct Totals {
    #[serde(default, deserialize_with = "number")]
    pub total_prompt_tokens: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    pub total_completion_tokens: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    pub total_cached_tokens: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    pub total_cost_usd: Option<f64>,
}

/// The JSON answer of the agent Terminus, which holds its commands when they are not listed as tool calls.
#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) struct Plan<'a> {
    pub commands: Vec<Raw<'a>>,
}

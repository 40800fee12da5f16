//! The parts of a Copilot CLI event that are read.

use std::collections::BTreeMap;

use driftgate_model::fact::Usage;
use serde::{Deserialize, Serialize};

use crate::json::{Raw, Str, number};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Line<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub id: Str<'a>,
    pub timestamp: Option<Str<'a>>,
    pub agent_id: Option<Str<'a>>,
    pub data: Data<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Data<'a> {
    pub session_id: Option<Str<'a>>,
    pub copilot_version: Option<Str<'a>>,
    pub context: Location<'a>,
    #[serde(alias = "selectedModel", alias = "newModel")]
    pub model: Option<Str<'a>>,
    pub reasoning_effort: Option<Str<'a>>,
    pub parent_tool_call_id: Option<Str<'a>>,
    pub source: Option<Str<'a>>,
    pub is_autopilot_continuation: Option<bool>,
    pub content: Option<Str<'a>>,
    pub attachments: Option<Vec<Location<'a>>>,
    pub api_call_id: Option<Str<'a>>,
    #[serde(deserialize_with = "number")]
    pub chunk_index: Option<u64>,
    #[serde(deserialize_with = "number")]
    pub output_tokens: Option<u64>,
    pub reasoning_text: Option<Str<'a>>,
    pub reasoning_opaque: Option<Raw<'a>>,
    pub tool_call_id: Str<'a>,
    pub tool_name: Str<'a>,
    pub arguments: Option<Raw<'a>>,
    pub success: Option<bool>,
    pub result: Option<Outcome<'a>>,
    pub error: Option<Outcome<'a>>,
    pub shell_execution: Option<Shell<'a>>,
    /// Why a run was aborted.
    pub reason: Option<Raw<'a>>,
    /// What a notification is about.
    pub kind: Option<Raw<'a>>,
    pub usage: Option<Raw<'a>>,
    pub model_metrics: BTreeMap<String, ModelMetrics>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Location<'a> {
    pub cwd: Option<Str<'a>>,
    pub branch: Option<Str<'a>>,
    pub repository: Option<Str<'a>>,
    pub path: Option<Str<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Outcome<'a> {
    pub content: Option<Str<'a>>,
    pub message: Option<Str<'a>>,
    pub code: Option<Str<'a>>,
}

/// What a call's arguments, its result or a notification say about a shell.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Shell<'a> {
    #[serde(alias = "sessionId")]
    pub shell_id: Option<Str<'a>>,
    #[serde(deserialize_with = "number")]
    pub exit_code: Option<i64>,
}

/// Which model call a usage record is about. Its counts are [`Tokens`] in the same object.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct UsageRecord<'a> {
    pub model: Option<Str<'a>>,
    pub api_call_id: Option<Str<'a>>,
    pub interaction_type: Option<Str<'a>>,
    pub accounting: Option<Raw<'a>>,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ModelMetrics {
    pub requests: Requests,
    pub usage: Tokens,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Requests {
    #[serde(deserialize_with = "number")]
    pub count: Option<u64>,
}

/// Token counts in which the input includes cached tokens.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Tokens {
    #[serde(deserialize_with = "number")]
    pub input_tokens: Option<u64>,
    #[serde(deserialize_with = "number")]
    pub output_tokens: Option<u64>,
    #[serde(deserialize_with = "number")]
    pub cache_read_tokens: Option<u64>,
    #[serde(deserialize_with = "number")]
    pub cache_write_tokens: Option<u64>,
    #[serde(deserialize_with = "number")]
    pub reasoning_tokens: Option<u64>,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let cache_read = tokens.cache_read_tokens.unwrap_or(0);
        let cache_write = tokens.cache_write_tokens.unwrap_or(0);
        Self {
            input: tokens
                .input_tokens
                .unwrap_or(0)
                .saturating_sub(cache_read.saturating_add(cache_write)),
            cache_read,
            cache_write,
            output: tokens.output_tokens.unwrap_or(0),
            reasoning: tokens.reasoning_tokens,
            lacks_input: tokens.input_tokens.is_none(),
            lacks_output: tokens.output_tokens.is_none(),
            ..Self::default()
        }
    }
}

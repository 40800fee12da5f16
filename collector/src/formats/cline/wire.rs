//! The parts of a Cline session that are read.

use driftgate_model::fact::Usage;
use serde::Deserialize;

use crate::json::{self, Content, Raw, Str, number};

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Document<'a> {
    #[serde(deserialize_with = "number")]
    pub version: u64,
    /// `lead`, `subagent` or `teammate`.
    pub agent: Str<'a>,
    #[serde(rename = "sessionId")]
    pub session_id: Str<'a>,
    pub updated_at: Option<Str<'a>>,
    pub origin: Option<Origin<'a>>,
    pub messages: Vec<Message<'a>>,
    pub system_prompt: Option<Str<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Origin<'a> {
    pub version: Option<Str<'a>>,
}

/// The file `SESSION_ID.json`, beside the messages file.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    pub cwd: Option<String>,
    pub interactive: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    pub id: Str<'a>,
    pub role: Str<'a>,
    #[serde(deserialize_with = "number")]
    pub ts: Option<i64>,
    pub content: Content<Block<'a>>,
    pub model_info: Option<ModelInfo<'a>>,
    pub metrics: Option<Metrics>,
    pub metadata: Option<Metadata<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct ModelInfo<'a> {
    pub id: Option<Str<'a>>,
}

/// The fields that mark a message as written by Cline itself.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Metadata<'a> {
    pub kind: Option<Str<'a>>,
    pub display_role: Option<Str<'a>>,
    #[serde(deserialize_with = "number")]
    pub user_run_span: Option<u64>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    text: Option<Str<'a>>,
    pub thinking: Str<'a>,
    pub path: Option<Str<'a>>,
    pub id: Str<'a>,
    pub name: Str<'a>,
    pub input: Option<Raw<'a>>,
    pub tool_use_id: Str<'a>,
    pub content: Option<Raw<'a>>,
    pub is_error: Option<bool>,
}

impl<'de: 'a, 'a> From<Str<'de>> for Block<'a> {
    fn from(text: Str<'de>) -> Self {
        Self { text: Some(text), ..Self::default() }
    }
}

impl json::Block for Block<'_> {
    fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }
}

/// Token counts. The input includes cached tokens. The output may leave out reasoning, which is then not logged at all.
#[derive(Debug, Default, Clone, Copy, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metrics {
    #[serde(deserialize_with = "number")]
    input_tokens: Option<u64>,
    #[serde(deserialize_with = "number")]
    output_tokens: Option<u64>,
    #[serde(deserialize_with = "number")]
    cache_read_tokens: Option<u64>,
    #[serde(deserialize_with = "number")]
    cache_write_tokens: Option<u64>,
    #[serde(deserialize_with = "number")]
    pub cost: Option<f64>,
}

impl Metrics {
    pub fn usage(self, may_have_reasoned: bool) -> Usage {
        let [input, output, cache_read, cache_write] = [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_tokens,
            self.cache_write_tokens,
        ]
        .map(|count| count.unwrap_or(0));
        Usage {
            input: input.saturating_sub(cache_read).saturating_sub(cache_write),
            cache_read,
            cache_write,
            output,
            lacks_input: self.input_tokens.is_none(),
            lacks_output: self.output_tokens.is_none() || may_have_reasoned,
            ..Usage::default()
        }
    }
}

//! The parts of a Pi session entry that are read.

use driftgate_model::fact;
use serde::Deserialize;

use crate::json::{self, Content, Raw, Str, number};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Entry<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub id: Option<Str<'a>>,
    pub parent_id: Option<Str<'a>>,
    pub timestamp: Option<Str<'a>>,
    pub cwd: Option<Str<'a>>,
    pub parent_session: Option<Str<'a>>,
    pub branched_from: Option<Str<'a>>,
    pub thinking_level: Option<Str<'a>>,
    pub message: Option<Message<'a>>,
    pub usage: Option<Usage>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    pub role: Str<'a>,
    pub content: Content<Block<'a>>,
    pub timestamp: Option<Raw<'a>>,
    pub api: Option<Str<'a>>,
    pub provider: Option<Str<'a>>,
    pub model: Option<Str<'a>>,
    pub response_id: Option<Str<'a>>,
    pub stop_reason: Option<Str<'a>>,
    pub usage: Option<Usage>,
    pub tool_call_id: Option<Str<'a>>,
    pub tool_name: Option<Str<'a>>,
    pub is_error: Option<bool>,
    pub nested_calls: Option<NestedCalls<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub text: Option<Str<'a>>,
    pub thinking: Option<Str<'a>>,
    pub thinking_signature: Option<Str<'a>>,
    pub redacted: Option<bool>,
    pub id: Option<Str<'a>>,
    pub name: Option<Str<'a>>,
    pub arguments: Option<Raw<'a>>,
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

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct NestedCalls<'a> {
    pub calls: Vec<NestedCall<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct NestedCall<'a> {
    pub id: Str<'a>,
    pub name: Str<'a>,
    pub arguments: Option<Raw<'a>>,
    pub status: Str<'a>,
    pub error: Option<Str<'a>>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Usage {
    #[serde(default, deserialize_with = "number")]
    input: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    output: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    cache_read: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    cache_write: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    cache_write_1h: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    reasoning: Option<u64>,
    cost: Option<Cost>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
struct Cost {
    #[serde(default, deserialize_with = "number")]
    total: Option<f64>,
}

impl Usage {
    pub fn tokens(&self) -> fact::Usage {
        fact::Usage {
            input: self.input.unwrap_or(0),
            cache_read: self.cache_read.unwrap_or(0),
            cache_write: self.cache_write.unwrap_or(0),
            cache_write_1h: self.cache_write_1h.unwrap_or(0),
            output: self.output.unwrap_or(0),
            reasoning: self.reasoning,
            lacks_input: self.input.is_none(),
            lacks_output: self.output.is_none(),
            ..fact::Usage::default()
        }
    }

    /// Pi writes zero for a model whose price it does not know.
    pub fn cost_usd(&self) -> Option<f64> {
        self.cost?.total.filter(|total| *total > 0.0)
    }

    pub fn is_empty(&self) -> bool {
        self.tokens().all_input() == 0 && self.tokens().output == 0 && self.cost_usd().is_none()
    }
}

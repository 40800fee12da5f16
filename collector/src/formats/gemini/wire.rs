//! The parts of a Gemini CLI session that are read.

use driftgate_model::fact::Usage;
use serde::Deserialize;

use crate::json::{self, Content, Raw, Str, number};

/// A whole session in the single-document form, or a line of the line form that is not a message.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Entry<'a> {
    pub session_id: Option<Str<'a>>,
    pub project_hash: Option<Str<'a>>,
    pub start_time: Option<Str<'a>>,
    pub kind: Option<Str<'a>>,
    pub messages: Vec<Message<'a>>,
    #[serde(rename = "$set")]
    pub set: Option<Box<Entry<'a>>>,
    #[serde(rename = "$rewindTo")]
    pub rewind_to: Option<Str<'a>>,
    /// Set only if the line is a message.
    pub id: Option<Str<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    pub id: Str<'a>,
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub timestamp: Option<Str<'a>>,
    pub content: Content<Part<'a>>,
    pub model: Option<Str<'a>>,
    pub tokens: Option<Tokens>,
    pub thoughts: Option<Vec<Thought<'a>>>,
    pub tool_calls: Option<Vec<Call<'a>>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Part<'a> {
    text: Option<Str<'a>>,
    thought: Option<bool>,
    pub function_response: Option<FunctionResponse<'a>>,
}

impl<'de: 'a, 'a> From<Str<'de>> for Part<'a> {
    fn from(text: Str<'de>) -> Self {
        Self { text: Some(text), ..Self::default() }
    }
}

impl json::Block for Part<'_> {
    fn text(&self) -> Option<&str> {
        self.text.as_deref().filter(|_| self.thought != Some(true))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct FunctionResponse<'a> {
    pub response: Answer<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(in crate::formats) struct Answer<'a> {
    pub output: Option<Raw<'a>>,
    pub error: Option<Raw<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Thought<'a> {
    pub description: Str<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Call<'a> {
    pub id: Str<'a>,
    pub name: Str<'a>,
    pub args: Option<Raw<'a>>,
    pub result: Content<Part<'a>>,
    pub status: Str<'a>,
    pub timestamp: Option<Str<'a>>,
}

/// Token counts in which the input includes cached tokens, and the output excludes thinking.
#[derive(Debug, Default, Clone, Copy, Deserialize)]
pub(crate) struct Tokens {
    #[serde(default, deserialize_with = "number")]
    input: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    output: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    cached: Option<u64>,
    #[serde(default, deserialize_with = "number")]
    thoughts: Option<u64>,
    /// The prompts of tools that ran at the provider.
    #[serde(default, deserialize_with = "number")]
    tool: Option<u64>,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let [input, output, cached, thoughts, tool] =
            [tokens.input, tokens.output, tokens.cached, tokens.thoughts, tokens.tool]
                .map(|count| count.unwrap_or(0));
        Self {
            input: input.saturating_sub(cached).saturating_add(tool),
            cache_read: cached,
            output: output.saturating_add(thoughts),
            reasoning: tokens.thoughts,
            lacks_input: tokens.input.is_none(),
            lacks_output: tokens.output.is_none(),
            ..Self::default()
        }
    }
}

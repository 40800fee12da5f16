//! The parts of a Qwen Code session that are read.

use driftgate_model::fact::Usage;
use serde::Deserialize;

use crate::formats::gemini::Answer;
use crate::json::{Raw, Str, number};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Entry<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub subtype: Option<Str<'a>>,
    pub provenance: Option<Str<'a>>,
    pub uuid: Str<'a>,
    pub parent_uuid: Option<Str<'a>>,
    pub session_id: Option<Str<'a>>,
    pub agent_id: Option<Str<'a>>,
    pub timestamp: Option<Str<'a>>,
    pub cwd: Option<Str<'a>>,
    pub version: Option<Str<'a>>,
    pub git_branch: Option<Str<'a>>,
    pub forked_from: Option<Raw<'a>>,
    pub model: Option<Str<'a>>,
    pub message: Option<Message<'a>>,
    pub usage_metadata: Option<Tokens>,
    pub tool_call_result: Option<Ending<'a>>,
    /// The payload of a `system` record. Its shape depends on the `subtype`.
    pub system_payload: Option<Raw<'a>>,
}

impl<'a> Entry<'a> {
    pub fn parts(&self) -> impl Iterator<Item = &Part<'a>> {
        self.message.iter().flat_map(|message| &message.parts)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    parts: Vec<Part<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Part<'a> {
    pub text: Option<Str<'a>>,
    pub thought: Option<bool>,
    pub function_call: Option<Call<'a>>,
    pub function_response: Option<FunctionResponse<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Call<'a> {
    pub id: Str<'a>,
    pub name: Str<'a>,
    #[serde(alias = "arguments")]
    pub args: Option<Raw<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct FunctionResponse<'a> {
    pub id: Str<'a>,
    pub name: Str<'a>,
    pub response: Answer<'a>,
}

/// How a call ended. A subagent's log has neither field.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Ending<'a> {
    pub status: Option<Str<'a>>,
    pub error_type: Option<Str<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Payload<'a> {
    pub ui_event: Option<Raw<'a>>,
    pub files_read: Vec<Str<'a>>,
}

/// A response or a tool call, as it is reported to the session's statistics.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Telemetry<'a> {
    #[serde(rename = "event.name")]
    pub name: Str<'a>,
    /// `SESSION#SUBAGENT#ROUND` for a subagent, and `SESSION########NUMBER` for the main agent.
    pub prompt_id: Str<'a>,
    pub subagent_id: Option<Str<'a>>,
    pub subagent_name: Option<Str<'a>>,
    pub model: Option<Str<'a>>,
    pub call_id: Str<'a>,
    pub function_name: Str<'a>,
    pub function_args: Option<Raw<'a>>,
    pub status: Option<Str<'a>>,
    pub error: Option<Str<'a>>,
    pub error_type: Option<Str<'a>>,
}

/// Token counts in which the input includes cached tokens. Whether the output includes thinking depends on the
/// provider, and only the total shows it.
#[derive(Debug, Default, Clone, Copy, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    #[serde(rename = "promptTokenCount", alias = "input_token_count")]
    #[serde(deserialize_with = "number")]
    input: Option<u64>,
    #[serde(rename = "candidatesTokenCount", alias = "output_token_count")]
    #[serde(deserialize_with = "number")]
    output: Option<u64>,
    #[serde(rename = "cachedContentTokenCount", alias = "cached_content_token_count")]
    #[serde(deserialize_with = "number")]
    cached: Option<u64>,
    #[serde(rename = "thoughtsTokenCount", alias = "thoughts_token_count")]
    #[serde(deserialize_with = "number")]
    thoughts: Option<u64>,
    #[serde(rename = "totalTokenCount", alias = "total_token_count")]
    #[serde(deserialize_with = "number")]
    total: Option<u64>,
}

impl Tokens {
    /// `None` if the provider counted nothing.
    pub fn usage(self) -> Option<Usage> {
        let [input, output, cached, thoughts, total] =
            [self.input, self.output, self.cached, self.thoughts, self.total]
                .map(|count| count.unwrap_or(0));
        let with_thoughts = output.saturating_add(thoughts);
        let are_apart = total >= input.saturating_add(with_thoughts);
        (input > 0 || output > 0).then(|| Usage {
            input: input.saturating_sub(cached),
            cache_read: cached,
            output: if are_apart { with_thoughts } else { output },
            // Qwen Code writes zero when the provider does not count thinking tokens.
            reasoning: self.thoughts.filter(|count| *count > 0),
            lacks_input: input == 0,
            lacks_output: self.output.is_none(),
            ..Usage::default()
        })
    }
}

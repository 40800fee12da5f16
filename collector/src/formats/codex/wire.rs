//! The parts of a Codex rollout line that are read.

use std::collections::BTreeMap;

use driftgate_model::{Digest, fact};
use serde::{Deserialize, Serialize};

use crate::json::{Content, Raw, Str, TextBlock, number};

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Line<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub timestamp: Option<Str<'a>>,
    #[serde(deserialize_with = "number")]
    pub ordinal: Option<u64>,
    pub payload: Option<Box<Payload<'a>>>,
}

/// The fields of every payload but the header's. Those whose shape differs by type stay raw.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Payload<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub turn_id: Option<Str<'a>>,
    pub cwd: Option<Str<'a>>,
    pub model: Option<Str<'a>>,
    pub effort: Option<Str<'a>>,
    pub service_tier: Option<Str<'a>>,
    pub thread_settings: Option<Settings<'a>>,
    pub message: Option<Raw<'a>>,
    pub role: Option<Str<'a>>,
    pub content: Content<TextBlock<'a>>,
    pub call_id: Option<Str<'a>>,
    pub name: Option<Str<'a>>,
    pub arguments: Option<Raw<'a>>,
    pub input: Option<Raw<'a>>,
    pub action: Option<Raw<'a>>,
    pub output: Content<TextBlock<'a>>,
    pub result: Option<Raw<'a>>,
    pub reason: Option<Raw<'a>>,
    pub item: Option<Raw<'a>>,
    pub info: Option<TokenInfo>,
    pub usage: Option<Tokens>,
    pub thread_token_usage: Option<Tokens>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Settings<'a> {
    pub service_tier: Option<Str<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Header {
    pub id: String,
    /// For a subagent, the session at the top of its tree.
    pub session_id: Option<String>,
    pub timestamp: Option<String>,
    pub cwd: Option<String>,
    pub cli_version: Option<String>,
    pub originator: Option<String>,
    pub source: serde_json::Value,
    pub thread_source: serde_json::Value,
    pub git: serde_json::Value,
    pub forked_from_id: Option<String>,
    pub parent_thread_id: Option<String>,
    #[serde(deserialize_with = "number")]
    pub subagent_history_start_ordinal: Option<u64>,
}

impl Header {
    /// Whether Codex started the session, and not a person: a subagent, a review, or work on its memories.
    pub fn is_started_by_codex(&self) -> bool {
        ["subagent", "internal"].iter().any(|kind| !self.source[kind].is_null())
            || matches!(self.thread_source.as_str(), Some("subagent" | "memory_consolidation"))
            || self.is_upkeep()
    }

    /// Whether the session only reviews another session's approval requests, or consolidates Codex's memories.
    pub fn is_upkeep(&self) -> bool {
        let source = format!("{}{}", self.source["internal"], self.thread_source);
        let subagent = &self.source["subagent"];
        let kind = subagent["other"].as_str().or(subagent.as_str()).unwrap_or_default();
        ["guardian", "memory_consolidation"].iter().any(|it| source.contains(it) || kind == *it)
    }

    /// The session that this one is a subagent of.
    pub fn parent(&self) -> Option<&str> {
        let spawner = self.source["subagent"]["thread_spawn"]["parent_thread_id"].as_str();
        let parent = spawner.or(self.parent_thread_id.as_deref())?;
        Some(self.session_id.as_deref().filter(|root| *root != self.id).unwrap_or(parent))
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub(super) struct TokenInfo {
    pub total_token_usage: Option<Tokens>,
    pub last_token_usage: Option<Tokens>,
}

/// Token counts in which the input includes cached tokens, and the output includes reasoning.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    #[serde(deserialize_with = "number")]
    input_tokens: Option<u64>,
    #[serde(deserialize_with = "number")]
    cached_input_tokens: u64,
    #[serde(deserialize_with = "number")]
    cache_write_input_tokens: u64,
    #[serde(deserialize_with = "number")]
    output_tokens: Option<u64>,
    #[serde(deserialize_with = "number")]
    reasoning_output_tokens: Option<u64>,
}

impl Tokens {
    pub fn is_empty(&self) -> bool {
        self.input_tokens.unwrap_or(0) == 0 && self.output_tokens.unwrap_or(0) == 0
    }

    pub fn digest(&self) -> Digest {
        Digest::default()
            .and_number(self.input_tokens.unwrap_or(0))
            .and_number(self.cached_input_tokens)
            .and_number(self.output_tokens.unwrap_or(0))
    }

    /// The tokens used since an earlier running total. If the total fell, it was reset, and all of it is new.
    pub fn since(self, earlier: Self) -> Self {
        if self.input_tokens.is_some() && self.input_tokens < earlier.input_tokens {
            return self;
        }
        // Before the first total nothing was used. After a total that lacks a count, the difference is unknown.
        let is_first = earlier == Self::default();
        let added = |now: Option<u64>, before: Option<u64>| {
            Some(now?.saturating_sub(before.or(is_first.then_some(0))?))
        };
        let reasoning_before = earlier.reasoning_output_tokens.unwrap_or(0);
        Self {
            input_tokens: added(self.input_tokens, earlier.input_tokens),
            cached_input_tokens: self
                .cached_input_tokens
                .saturating_sub(earlier.cached_input_tokens),
            cache_write_input_tokens: self
                .cache_write_input_tokens
                .saturating_sub(earlier.cache_write_input_tokens),
            output_tokens: added(self.output_tokens, earlier.output_tokens),
            reasoning_output_tokens: self
                .reasoning_output_tokens
                .map(|now| now.saturating_sub(reasoning_before)),
        }
    }
}

impl From<Tokens> for fact::Usage {
    fn from(tokens: Tokens) -> Self {
        let cached = tokens.cached_input_tokens.saturating_add(tokens.cache_write_input_tokens);
        Self {
            input: tokens.input_tokens.unwrap_or(0).saturating_sub(cached),
            cache_read: tokens.cached_input_tokens,
            cache_write: tokens.cache_write_input_tokens,
            output: tokens.output_tokens.unwrap_or(0),
            reasoning: tokens.reasoning_output_tokens,
            lacks_input: tokens.input_tokens.is_none(),
            lacks_output: tokens.output_tokens.is_none(),
            ..Self::default()
        }
    }
}

/// A finished step, as newer versions log it beside the model's own items.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Item<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub id: Str<'a>,
    pub status: Option<Str<'a>>,
    pub command: Option<Raw<'a>>,
    pub cwd: Option<Str<'a>>,
    pub source: Option<Str<'a>>,
    #[serde(deserialize_with = "number")]
    pub exit_code: Option<i64>,
    pub aggregated_output: Option<Str<'a>>,
    pub changes: BTreeMap<String, Change<'a>>,
    pub stderr: Option<Str<'a>>,
    pub tool: Option<Str<'a>>,
    pub arguments: Option<Raw<'a>>,
    pub path: Option<Str<'a>>,
    pub content: Option<Raw<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Change<'a> {
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    pub move_path: Option<Str<'a>>,
    pub unified_diff: Option<Str<'a>>,
    pub content: Option<Str<'a>>,
}

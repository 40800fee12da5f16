//! What a session worked on, as far as its steps show. Drift is judged between sessions of like work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// None of it depends on how much the agent read, thought or spent, so a decline cannot pass for other work.
///
/// It is stored like a fact: add fields only at the end.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    /// `None` where the log hides which files were edited.
    pub kind: Option<WorkKind>,
    /// Its size: the tool calls that neither failed nor repeated an earlier one.
    pub useful_calls: Option<u64>,
    /// The length of the context at its first response, in tokens.
    pub opening_tokens: Option<u64>,
    /// The same for all sessions that were forked from one conversation.
    pub conversation: Option<Digest>,
    /// The names of the tools that it called, the most used first.
    pub tools: Vec<String>,
}

/// The kind of work, by the files that a session edited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WorkKind {
    Code,
    Tests,
    Docs,
    /// Manifests and settings, or no edits and a commit, merge or release.
    Chore,
    /// No edits, and no chore.
    Research,
}

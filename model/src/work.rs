//! What a session worked on, so that drift is judged between sessions of similar work.
//!
//! [`Work`] is stored by position, so add fields only at the end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// What a session worked on. None of it depends on how much the agent read, thought or spent, so a
/// decline cannot be mistaken for a change of work.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    /// The kind of work, unless the log hides which files were edited.
    pub kind: Option<WorkKind>,
    /// The size of the job: the tool calls that neither failed nor repeated an earlier one.
    pub useful_calls: Option<u64>,
    /// The length of the context at its first response, in tokens.
    pub opening_tokens: Option<u64>,
    /// The same for all sessions that were forked from one conversation.
    pub conversation: Option<Digest>,
    /// The names of the tools that it called, the most used first.
    pub tools: Vec<String>,
    /// The git branch that it began on.
    #[serde(default)]
    pub branch: Option<String>,
    /// The files that it edited most, or else read most, by their paths from its folder.
    #[serde(default)]
    pub main_files: Vec<String>,
}

/// The kind of work, by the files that a session edited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WorkKind {
    /// Source code.
    Code,
    /// Tests.
    Tests,
    /// Documentation.
    Docs,
    /// Manifests and settings, or no edits and a commit, merge or release.
    Chore,
    /// No edits, and no chore.
    Research,
}

impl Work {
    /// The branch and the main files' names, by which a person knows the session again.
    pub fn caption(&self) -> String {
        let mut names: Vec<&str> = Vec::new();
        for name in self.main_files.iter().filter_map(|file| crate::path::name(file)) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let names = names.join(", ");
        match &self.branch {
            Some(branch) if names.is_empty() => branch.clone(),
            Some(branch) => format!("{branch}: {names}"),
            None => names,
        }
    }
}

//! Finds what a session worked on: its kind of work, its size and its context.

use std::collections::{BTreeMap, BTreeSet};

use driftgate_model::fact::ToolClass;
use driftgate_model::{Work, WorkKind, path};

use crate::file_kind::kind_of_file;
use crate::trajectory::{Outcome, ToolCall, Trajectory};

const MAX_TOOLS: usize = 16;
const CHORE_COMMANDS: [&str; 8] = [
    "git commit",
    "git push",
    "git merge",
    "git rebase",
    "git cherry-pick",
    "git tag",
    "gh pr create",
    "gh release",
];

/// Describes a session's work. `conversation` is left empty, as only the store knows it.
pub(crate) fn of(trajectory: &Trajectory) -> Work {
    let is_useful = |tool: &&ToolCall| tool.outcome != Outcome::Failed && !tool.redundant;
    let first_usage = trajectory.main_model_calls().iter().find_map(|call| call.response.usage);
    Work {
        kind: kind(trajectory),
        useful_calls: Some(trajectory.tool_calls().filter(is_useful).count() as u64),
        opening_tokens: first_usage.map(|usage| usage.all_input()).filter(|tokens| *tokens > 0),
        conversation: None,
        tools: tools(trajectory),
    }
}

/// The kind that two thirds of the edited files are of. Any other mix is code.
fn kind(trajectory: &Trajectory) -> Option<WorkKind> {
    let edits = || trajectory.tool_calls().flat_map(ToolCall::edits);
    let files: BTreeSet<&str> = edits().filter_map(|touch| touch.path.as_deref()).collect();
    if files.is_empty() {
        return match (edits().next(), trajectory.tool_calls().any(is_chore)) {
            (Some(_), _) => None,
            (None, true) => Some(WorkKind::Chore),
            (None, false) => Some(WorkKind::Research),
        };
    }
    let folder = trajectory.cwd().map(|cwd| path::resolve(cwd, None)).unwrap_or_default();
    let kinds: Vec<WorkKind> =
        files.iter().map(|file| kind_of_file(file.strip_prefix(&folder).unwrap_or(file))).collect();
    let is_most = |kind: &WorkKind| {
        3 * kinds.iter().filter(|other| *other == kind).count() >= 2 * kinds.len()
    };
    let special = [WorkKind::Docs, WorkKind::Tests, WorkKind::Chore];
    Some(special.into_iter().find(is_most).unwrap_or(WorkKind::Code))
}

fn is_chore(tool: &ToolCall) -> bool {
    let mut commands = tool.call.detail.iter().chain(&tool.call.commands);
    tool.call.class == ToolClass::Shell
        && commands.any(|command| CHORE_COMMANDS.iter().any(|chore| command.contains(chore)))
}

fn tools(trajectory: &Trajectory) -> Vec<String> {
    let mut calls: BTreeMap<&str, usize> = BTreeMap::new();
    for tool in trajectory.tool_calls() {
        *calls.entry(&tool.call.tool).or_default() += 1;
    }
    let mut calls: Vec<(&str, usize)> = calls.into_iter().collect();
    calls.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    calls.into_iter().take(MAX_TOOLS).map(|(name, _)| name.to_owned()).collect()
}

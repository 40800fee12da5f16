//! Finds what a session worked on: its kind of work, its size and its context.

use std::collections::{BTreeMap, BTreeSet};

use driftgate_model::fact::ToolClass;
use driftgate_model::{Work, WorkKind, path};

use crate::file_kind::kind_of_file;
use crate::trajectory::{Outcome, ToolCall, Trajectory};

const MAX_TOOLS: usize = 16;
const MAX_MAIN_FILES: usize = 3;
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
        tools: most_frequent(trajectory.tool_calls().map(|tool| &*tool.call.tool), MAX_TOOLS),
        branch: trajectory.contexts.iter().find_map(|context| context.branch.clone()),
        main_files: main_files(trajectory),
    }
}

fn main_files(trajectory: &Trajectory) -> Vec<String> {
    let folder = trajectory.folder();
    let files = |is_edit: bool| {
        let touches = trajectory.tool_calls().flat_map(|tool| &tool.call.effects.touches);
        let paths =
            touches.filter(|it| it.access.is_edit() == is_edit).filter_map(|it| it.path.as_deref());
        most_frequent(paths.filter_map(|path| relative(path, folder.as_deref())), MAX_MAIN_FILES)
    };
    Some(files(true)).filter(|edited| !edited.is_empty()).unwrap_or_else(|| files(false))
}

/// A file's path from the working folder. `None` if it lies outside.
pub(crate) fn relative<'a>(file: &'a str, folder: Option<&str>) -> Option<&'a str> {
    match folder {
        Some(folder) if path::is_absolute(file) => file.strip_prefix(folder)?.strip_prefix('/'),
        _ => Some(file),
    }
}

/// The kind of work that at least two thirds of the edited files belong to. Any other mix counts as code.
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
    let folder = trajectory.folder().unwrap_or_default();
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

/// Up to `limit` distinct names, the most frequent first.
pub(crate) fn most_frequent<'a>(names: impl Iterator<Item = &'a str>, limit: usize) -> Vec<String> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    let mut counts: Vec<(&str, usize)> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.into_iter().take(limit).map(|(name, _)| name.to_owned()).collect()
}

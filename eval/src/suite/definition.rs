//! What a suite asked and how it graded in one run, and what has changed between two runs.

use std::collections::{BTreeMap, BTreeSet};

use driftgate_model::text;
use serde::{Deserialize, Serialize};

/// The most names that a message lists.
const MAX_NAMED: usize = 8;

/// Digests of everything in a suite that decides a result, except the agent. A copy is stored with each run.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub(crate) tasks: BTreeMap<String, TaskVersion>,
    /// The assertions' names, by their rubrics.
    pub(super) assertions: BTreeMap<String, String>,
    pub(super) min_pass_rate: Option<f64>,
}

/// The version of a task. Two outcomes of the task are comparable only if their versions are equal.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskVersion {
    /// The digest of the prompt, the workspace's path, the setup and the time limit.
    pub(super) task: String,
    /// The digest of the grader's command.
    pub(super) grader: String,
    /// The digests of the files that the grader names.
    pub(super) files: BTreeMap<String, String>,
}

/// One change to a suite that could make a run look better than it is. Adding a task or an assertion does not count.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    kind: Kind,
    name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Grader,
    GraderFile,
    Task,
    RemovedTask,
    Assertion,
    Setting,
}

impl Definition {
    /// What is different in `later`.
    pub fn changes(&self, later: &Self) -> BTreeSet<Change> {
        let mut changes = BTreeSet::new();
        let mut note = |kind, name: &str| {
            changes.insert(Change { kind, name: name.to_owned() });
        };
        for (name, before) in &self.tasks {
            let Some(now) = later.tasks.get(name) else {
                note(Kind::RemovedTask, name);
                continue;
            };
            if now.task != before.task {
                note(Kind::Task, name);
            }
            if now.grader != before.grader {
                note(Kind::Grader, name);
                continue;
            }
            for (file, digest) in &before.files {
                if now.files.get(file) != Some(digest) {
                    note(Kind::GraderFile, file);
                }
            }
        }
        for (rubric, name) in &self.assertions {
            if !later.assertions.contains_key(rubric) {
                note(Kind::Assertion, name);
            }
        }
        if later.min_pass_rate < self.min_pass_rate {
            note(Kind::Setting, "a lower `min_pass_rate`");
        }
        changes
    }
}

impl Change {
    /// A catch-all change, for two suite files of which only the overall digests are known.
    pub(super) fn of_whole_file() -> Self {
        Self { kind: Kind::Setting, name: "another text in its file".to_owned() }
    }

    /// Whether the change affects a task, so that outcomes from before and after it cannot be compared.
    pub(crate) fn is_of_task(&self) -> bool {
        !matches!(self.kind, Kind::Assertion | Kind::Setting)
    }

    /// Names the changes, with one phrase for each kind.
    pub(crate) fn describe(changes: &BTreeSet<Self>) -> Vec<String> {
        let changes = Vec::from_iter(changes);
        let phrase = |alike: &[&Self]| {
            let names = text::list(alike.iter().map(|change| &*change.name), MAX_NAMED);
            match alike[0].kind {
                Kind::Grader => format!("another grader for {names}"),
                Kind::GraderFile => format!("other content in the grader's {names}"),
                Kind::Task => format!("another prompt, setup, workspace or timeout for {names}"),
                Kind::RemovedTask => format!("no task {names}"),
                Kind::Assertion => format!("a changed or removed assertion, {names}"),
                Kind::Setting => names,
            }
        };
        changes.chunk_by(|a, b| a.kind == b.kind).map(phrase).collect()
    }
}

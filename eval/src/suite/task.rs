//! One task of a suite, ready to be attempted.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use driftgate_config::Command;
use driftgate_model::Digest;

/// One task, with the suite's defaults and the arm's settings applied.
#[derive(Debug)]
pub struct Task {
    /// The task's name, which is unique in its suite.
    pub name: String,
    /// What the agent is asked to do.
    pub prompt: String,
    /// The folder that is copied for each attempt. With `None`, an attempt starts in an empty folder.
    pub workspace: Option<PathBuf>,
    /// What prepares the working copy before the agent starts, if anything does.
    pub setup: Option<Step>,
    /// What starts the agent.
    pub agent: Step,
    /// What decides whether an attempt passed.
    pub grader: Step,
}

/// One command of an attempt, with its environment and time limit.
#[derive(Debug)]
pub struct Step {
    /// The command as it was written.
    pub command: Command,
    /// The folder that `{suite_dir}` and `DRIFTGATE_SUITE_DIR` name.
    pub suite_dir: PathBuf,
    /// The environment variables to set. The arm's values override the suite's.
    pub env: BTreeMap<String, String>,
    /// Its time limit.
    pub timeout: Duration,
}

impl Step {
    /// The digest of the command, and of the suite's variables that it names.
    pub(super) fn digest(&self) -> Digest {
        let text = self.command.to_string();
        let is_named = |name: &str| {
            [format!("${name}"), format!("${{{name}")].iter().any(|it| text.contains(it))
        };
        let named = self.env.iter().filter(|(name, _)| is_named(name));
        named.fold(Digest::of(&text), |digest, (_, value)| digest.and(value))
    }

    /// The program and its arguments, with `{suite_dir}` and `{prompt}` filled in.
    pub fn words(&self, prompt: &str) -> Vec<String> {
        let folder = self.suite_dir.to_string_lossy();
        self.command.words(|word| word.replace("{suite_dir}", &folder).replace("{prompt}", prompt))
    }
}

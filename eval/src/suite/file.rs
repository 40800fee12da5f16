//! A suite's file: its tasks, and how to run and grade them.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use driftgate_detectors::assertions::Assertion;
use driftgate_model::Digest;
use serde::Deserialize;

use driftgate_config::{self as config, Command, Rate, Timeout};
use driftgate_config::{Error, Result};

/// A fixed set of tasks, with the commands that run and grade them, as read from a TOML file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    /// The suite's name. The default is the file's name without its extension.
    #[serde(default)]
    pub name: String,
    agent: Option<Command>,
    workspace: Option<PathBuf>,
    /// Names, or ends of paths, that are not copied from the workspace.
    #[serde(default)]
    pub exclude: Vec<String>,
    setup: Option<Command>,
    grader: Option<Command>,
    timeout: Option<Timeout>,
    grader_timeout: Option<Timeout>,
    /// How many attempts run at once. The default is 1.
    pub parallel: Option<NonZero<usize>>,
    /// The lowest pass rate with which a run passes. The default is 0.95.
    pub min_pass_rate: Option<Rate>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    arms: BTreeMap<String, ArmTable>,
    /// What every session of the suite must do, besides the assertions in the config.
    #[serde(default)]
    pub assertions: Vec<Assertion>,
    tasks: Vec<TaskTable>,
    /// The absolute path of the folder that holds the suite's file.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The assertions as they were written, for the hooks' config.
    #[serde(skip)]
    pub(crate) assertion_tables: Vec<toml::Value>,
    #[serde(skip)]
    pub(crate) digest: Digest,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ArmTable {
    agent: Option<Command>,
    #[serde(default)]
    env: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskTable {
    name: String,
    #[serde(default)]
    prompt: String,
    workspace: Option<PathBuf>,
    setup: Option<Command>,
    grader: Option<Command>,
    timeout: Option<Timeout>,
}

/// One task, with all that the suite and the arm give it.
#[derive(Debug)]
pub struct Task {
    /// The task's name, which is unique in its suite.
    pub name: String,
    /// What the agent is asked to do.
    pub prompt: String,
    /// The folder that is copied for each attempt. With `None`, an attempt starts in an empty folder.
    pub workspace: Option<PathBuf>,
    /// The command that prepares the working copy before the agent starts, if there is one.
    pub setup: Option<Command>,
    /// The command that starts the agent.
    pub agent: Command,
    /// The command that decides whether an attempt passed.
    pub grader: Command,
    /// The agent's time limit.
    pub timeout: Duration,
    /// The grader's time limit.
    pub grader_timeout: Duration,
    /// The environment variables to set. The arm's values override the suite's.
    pub env: BTreeMap<String, String>,
}

impl Suite {
    /// Reads a suite's file. Its tasks are checked later, by [`Self::tasks`].
    pub fn read(path: &Path) -> Result<Self> {
        let (mut suite, table): (Self, _) = config::read_as(path)?;
        let whole = std::path::absolute(path)
            .map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
        suite.folder = whole.parent().map(Path::to_owned).unwrap_or_default();
        if suite.name.is_empty() {
            suite.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        suite.assertion_tables =
            table.get("assertions").and_then(toml::Value::as_array).cloned().unwrap_or_default();
        suite.digest = Digest::of(table.to_string());
        Ok(suite)
    }

    /// The tasks as this arm runs them. The error says what is wrong with the suite.
    pub fn tasks(&self, arm: &str) -> std::result::Result<Vec<Task>, String> {
        let own = self.arms.get(arm);
        if own.is_none() && !self.arms.is_empty() {
            return Err(format!(
                "it has no arm `{arm}`; its arms are {}",
                Vec::from_iter(self.arms.keys().cloned()).join(", ")
            ));
        }
        let agent = own
            .and_then(|arm| arm.agent.as_ref())
            .or(self.agent.as_ref())
            .ok_or("it has no `agent`")?;
        if let Some(stray) = self
            .assertions
            .iter()
            .filter_map(Assertion::task)
            .find(|name| self.tasks.iter().all(|task| task.name != *name))
        {
            return Err(format!("an assertion is for the task `{stray}`, which it does not have"));
        }
        let task = |(at, task): (usize, &TaskTable)| {
            let name = &task.name;
            if name.is_empty() || self.tasks[..at].iter().any(|other| other.name == *name) {
                return Err(format!("task {} needs a name of its own", at + 1));
            }
            let workspace = task
                .workspace
                .as_ref()
                .or(self.workspace.as_ref())
                .map(|folder| self.folder.join(folder));
            if let Some(missing) = workspace.as_ref().filter(|folder| !folder.is_dir()) {
                return Err(format!(
                    "the workspace of `{name}`, {}, is not a folder",
                    missing.display()
                ));
            }
            Ok(Task {
                name: name.clone(),
                prompt: task.prompt.clone(),
                workspace,
                setup: task.setup.clone().or(self.setup.clone()),
                agent: agent.clone(),
                grader: task
                    .grader
                    .clone()
                    .or(self.grader.clone())
                    .ok_or(format!("the task `{name}` has no `grader`"))?,
                timeout: Timeout::or_minutes(task.timeout.or(self.timeout), 30),
                grader_timeout: Timeout::or_minutes(self.grader_timeout, 10),
                env: self
                    .env
                    .clone()
                    .into_iter()
                    .chain(own.into_iter().flat_map(|arm| arm.env.clone()))
                    .collect(),
            })
        };
        if self.tasks.is_empty() {
            Err("it has no task".to_owned())
        } else {
            self.tasks.iter().enumerate().map(task).collect()
        }
    }
}

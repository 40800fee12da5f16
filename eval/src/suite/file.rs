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

use super::definition::{Definition, TaskVersion};
use super::grader;
use super::task::{Step, Task};

/// A fixed set of tasks, with the commands that run and grade them, as read from a TOML file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    /// The suite's name. The default is the file's name without its extension.
    #[serde(default)]
    pub name: String,
    agent: Option<Command>,
    workspace: Option<PathBuf>,
    /// File names or path suffixes that are not copied from the workspace.
    #[serde(default)]
    pub exclude: Vec<String>,
    setup: Option<Command>,
    grader: Option<Command>,
    timeout: Option<Timeout>,
    grader_timeout: Option<Timeout>,
    /// How many attempts run at once. The default is 1.
    pub parallel: Option<NonZero<usize>>,
    /// The lowest pass rate with which a run passes, whatever the suite's history.
    pub min_pass_rate: Option<Rate>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    arms: BTreeMap<String, ArmTable>,
    /// What every session of the suite must do, besides the assertions in the config.
    #[serde(default)]
    pub assertions: Vec<Assertion>,
    #[serde(default)]
    tasks: Vec<TaskTable>,
    /// The absolute path of the folder that holds the suite's file.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Set if the graders come from another revision than the agent.
    #[serde(skip)]
    graders: Option<Graders>,
    /// The assertions as they were written, for the hooks' config.
    #[serde(skip)]
    pub(crate) assertion_tables: Vec<toml::Value>,
    #[serde(skip)]
    pub(crate) digest: Digest,
}

/// The folder and variables that graders use in place of the suite's, when they come from another revision.
#[derive(Debug)]
struct Graders {
    folder: PathBuf,
    env: BTreeMap<String, String>,
    arms: BTreeMap<String, ArmTable>,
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

    /// This suite's agent, arms and workspace, with the tasks, graders and rules of `trusted`.
    pub fn graded_by(self, trusted: Self) -> Self {
        let Self { agent, env, arms, parallel, folder, digest, .. } = self;
        let graders = Graders { folder: trusted.folder, env: trusted.env, arms: trusted.arms };
        Self { agent, env, arms, parallel, folder, graders: Some(graders), digest, ..trusted }
    }

    /// The tasks as this arm runs them. The error says what is wrong with the suite.
    pub fn tasks(&self, arm: &str) -> std::result::Result<Vec<Task>, String> {
        if self.tasks.is_empty() {
            return Err("it has no task; add a [[tasks]] table".to_owned());
        }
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
        let step = |command: &Command, timeout| Step {
            command: command.clone(),
            suite_dir: self.folder.clone(),
            env: variables(&self.env, own),
            timeout,
        };
        let task = |(at, table): (usize, &TaskTable)| {
            let name = &table.name;
            if name.is_empty() || self.tasks[..at].iter().any(|other| other.name == *name) {
                return Err(format!("task {} needs a name of its own", at + 1));
            }
            let workspace = self.workspace_of(table).map(|folder| self.folder.join(folder));
            if let Some(missing) = workspace.as_ref().filter(|folder| !folder.is_dir()) {
                return Err(format!(
                    "the workspace of `{name}`, {}, is not a folder",
                    missing.display()
                ));
            }
            let grader =
                self.grader_of(table, arm).ok_or(format!("the task `{name}` has no `grader`"))?;
            let task = Task {
                name: name.clone(),
                prompt: table.prompt.clone(),
                workspace,
                setup: self.setup_of(table).map(|setup| step(setup, grader.timeout)),
                agent: step(agent, self.timeout_of(table)),
                grader,
            };
            match grader::obstacle(&task) {
                Some(cause) => Err(format!("the grader of `{name}` cannot start: {cause}")),
                None => Ok(task),
            }
        };
        self.tasks.iter().enumerate().map(task).collect()
    }

    /// What the suite asks and how it grades, as it is now. `further` are the config's assertions.
    pub fn definition(&self, further: &[Assertion]) -> Definition {
        let version = |table: &TaskTable| {
            let workspace = self.workspace_of(table);
            let task = Digest::of(&table.prompt)
                .and(
                    workspace.map(|folder| folder.to_string_lossy()).unwrap_or_default().as_bytes(),
                )
                .and(self.setup_of(table).map(Command::to_string).unwrap_or_default())
                .and_number(self.timeout_of(table).as_secs());
            let grader = self.grader_of(table, "");
            let workspace = workspace.map(|folder| self.folder.join(folder));
            let files =
                grader.iter().flat_map(|it| grader::files(it, &table.name, workspace.as_deref()));
            let version = TaskVersion {
                task: task.to_string(),
                files: files.map(|(name, digest)| (name, digest.to_string())).collect(),
                grader: grader.as_ref().map(Step::digest).unwrap_or_default().to_string(),
            };
            (table.name.clone(), version)
        };
        let assertions = further.iter().chain(&self.assertions);
        Definition {
            tasks: self.tasks.iter().map(version).collect(),
            assertions: assertions.map(|it| (it.rubric.clone(), it.name.clone())).collect(),
            min_pass_rate: self.min_pass_rate.map(|rate| rate.0),
        }
    }

    fn workspace_of<'a>(&'a self, task: &'a TaskTable) -> Option<&'a PathBuf> {
        task.workspace.as_ref().or(self.workspace.as_ref())
    }

    fn setup_of<'a>(&'a self, task: &'a TaskTable) -> Option<&'a Command> {
        task.setup.as_ref().or(self.setup.as_ref())
    }

    fn timeout_of(&self, task: &TaskTable) -> Duration {
        Timeout::or_minutes(task.timeout.or(self.timeout), 30)
    }

    fn grader_of(&self, task: &TaskTable, arm: &str) -> Option<Step> {
        let (folder, env, arms) = match &self.graders {
            Some(Graders { folder, env, arms }) => (folder, env, arms),
            None => (&self.folder, &self.env, &self.arms),
        };
        Some(Step {
            command: task.grader.clone().or(self.grader.clone())?,
            suite_dir: folder.clone(),
            env: variables(env, arms.get(arm)),
            timeout: Timeout::or_minutes(self.grader_timeout, 10),
        })
    }
}

fn variables(env: &BTreeMap<String, String>, arm: Option<&ArmTable>) -> BTreeMap<String, String> {
    env.clone().into_iter().chain(arm.into_iter().flat_map(|arm| arm.env.clone())).collect()
}

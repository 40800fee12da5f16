//! Says whether an agent's hooks are installed, and whether the agent will run them.
//!
//! It reads the agent's settings and the environment, and starts no agent.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use driftgate_model::Agent;
use serde::Serialize;

use crate::adapters::adapter;
use crate::common::file::{read_or_empty, real_path};
pub use crate::common::{Cause, Problem};
use crate::common::{HookCommand, Hooks, HooksFile, Invocation, Scope};
use crate::setup::{Setup, Telemetry};

/// The state of one agent's hooks, for a session that starts in a given folder.
#[derive(Debug, Default, Serialize)]
pub struct Status {
    /// The agent's name.
    pub agent: &'static str,
    /// Whether any file holds our hooks.
    pub installed: bool,
    /// Whether the agent will run the hooks in at least one of those files.
    pub will_run: bool,
    /// The files that hold our hooks.
    pub files: Vec<PathBuf>,
    /// Why the hooks will not run. It is empty if they will.
    pub problems: Vec<Problem>,
    /// The telemetry that the first release's `setup` turned on without being asked.
    pub unasked_telemetry: Vec<UnaskedTelemetry>,
}

/// Settings that make an agent export commands, prompts or output, though nobody chose that.
#[derive(Debug, Serialize)]
pub struct UnaskedTelemetry {
    /// The file that holds the settings.
    pub file: PathBuf,
    /// A sentence on how to turn the telemetry off, or keep it.
    pub remedy: String,
}

impl Status {
    /// The status for a session that starts in `folder`, with this environment and no flags.
    pub fn of(agent: Agent, folder: &Path, ours: &HookCommand) -> Self {
        let mut status = Self { agent: agent.name(), ..Self::default() };
        let mut files = Vec::new();
        for (scope, project) in [(Scope::User, None), (Scope::Project, Some(folder))] {
            files.extend(adapter(agent).profile().hooks_path(project).map(|path| (scope, path)));
            let project = project.map(Path::to_owned);
            let telemetry = Telemetry::AsBefore;
            let setup =
                Setup { agent, command: ours.clone(), project, telemetry, status_line: false };
            status.find_unasked_telemetry(&setup, scope);
        }
        files.extend(adapter(agent).other_hooks_files(folder));
        for (scope, path) in files {
            if !status.files.contains(&path) {
                let text = read_or_empty(&path);
                status.check(agent, scope, &HooksFile { path: &path, text: &text, ours, folder });
            }
        }
        if status.will_run {
            status.problems.clear();
        }
        status
    }

    /// Records the file and its problems, if it holds our hooks.
    fn check(&mut self, agent: Agent, scope: Scope, file: &HooksFile<'_>) {
        let adapter = adapter(agent);
        let remedy = format!("Run {}.", setup_command(agent, scope));
        let problems = match adapter.profile().hooks {
            Hooks::Commands(hooks) => file.hook_problems(agent, &hooks(file.ours, scope), &remedy),
            Hooks::Extension(_) => file.extension_problems(&remedy),
        };
        let Some(mut problems) = problems else { return };
        if problems.iter().all(|problem| problem.cause != Cause::InvalidSettings) {
            let invocation = Invocation { folder: file.folder, arguments: &[] };
            problems.extend(adapter.obstacles(scope, &invocation));
            problems.extend(adapter.file_problems(file));
        }
        self.installed = true;
        self.will_run |= problems.is_empty();
        self.files.push(file.path.to_owned());
        for problem in problems {
            if !self.problems.contains(&problem) {
                self.problems.push(problem);
            }
        }
    }

    /// Records the telemetry that a plain `setup --write` would remove from one scope's settings.
    fn find_unasked_telemetry(&mut self, setup: &Setup, scope: Scope) {
        // Errors are ignored here, because an unreadable file is reported among the hooks' problems.
        for change in setup.plan(false).unwrap_or_default() {
            // In the home folder, the project's settings are the same file as the user's.
            let file = real_path(&change.path);
            let is_known = self.unasked_telemetry.iter().any(|it| real_path(&it.file) == file);
            if change.drops_telemetry && !is_known {
                let command = setup_command(setup.agent, scope);
                let remedy = format!("Run {command} to turn it off, or add --otlp to keep it.");
                self.unasked_telemetry.push(UnaskedTelemetry { file: change.path, remedy });
            }
        }
    }
}

fn setup_command(agent: Agent, scope: Scope) -> String {
    let option = if scope == Scope::Project { " --scope project" } else { "" };
    format!("`driftgate setup {agent} --write{option}`")
}

/// A sentence that tells the user which sessions of this agent skip even correctly installed hooks.
pub fn exceptions(agent: Agent) -> &'static str {
    adapter(agent).profile().exceptions
}

/// The agent that a command starts, and what keeps it from running the hooks of `driftgate run`.
/// `None` if the command's first word is not an agent's program.
pub fn obstacles_to_run(command: &[OsString], folder: &Path) -> Option<(Agent, Vec<Problem>)> {
    let (program, arguments) = command.split_first()?;
    let name = Path::new(program).file_name()?;
    let agent = Agent::ALL.into_iter().find(|agent| name == agent.program())?;
    let words = arguments.iter().map(|word| word.to_string_lossy().into_owned());
    let arguments: &[String] = &Vec::from_iter(words.take_while(|word| word != "--"));
    Some((agent, adapter(agent).obstacles(Scope::Run, &Invocation { folder, arguments })))
}

//! Says whether an agent's hooks are installed, and whether the agent will run them.
//!
//! It reads the agent's settings and the environment, and starts no agent. Each agent's own rules are
//! in a file of their own, as an implementation of [`Rules`].

mod claude;
mod codex;
mod gemini;
mod installed;
mod opencode;
mod pi;
mod telemetry;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use driftgate_model::Agent;
use serde::Serialize;
use serde_json::Value;

use self::installed::Installed;
pub use self::telemetry::UnaskedTelemetry;
use crate::setup::json::Settings;
use crate::{HookCommand, places, variable};

/// How one agent stands, for a session that starts in a given folder.
#[derive(Debug, Serialize)]
pub struct Status {
    pub agent: &'static str,
    pub installed: bool,
    pub will_run: bool,
    /// The files that hold our hooks.
    pub files: Vec<PathBuf>,
    /// Why they will not run. It is empty if those in any one file will.
    pub problems: Vec<Problem>,
    pub unasked_telemetry: Vec<UnaskedTelemetry>,
}

/// One reason why an agent will not run our hooks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub cause: Cause,
    /// A sentence on what is wrong.
    pub message: String,
    /// A sentence on what to do about it.
    pub remedy: String,
}

/// The kinds of [`Problem`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A setting, a variable or a flag turns hooks off.
    Disabled,
    /// An administrator allows only their own hooks.
    Managed,
    /// The user has not trusted the folder or the hooks.
    Untrusted,
    /// The program or the config that the hooks name is gone.
    MissingFile,
    /// Some of the hooks are missing, restricted or out of date.
    Incomplete,
    /// The agent cannot read the file that they are in.
    InvalidSettings,
}

impl Problem {
    fn new(cause: Cause, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause, message: message.into(), remedy: remedy.into() }
    }

    fn of_setting(cause: Cause, setting: &str, file: &Path) -> Self {
        let remedy = match cause {
            Cause::Managed => "Ask your administrator to add the hooks to the managed settings.",
            _ => "Change that setting.",
        };
        Self::new(cause, format!("`{setting}` in {} turns the hooks off.", file.display()), remedy)
    }

    fn of_flag(flag: &str) -> Self {
        Self::new(Cause::Disabled, format!("`{flag}` turns the hooks off."), "Leave it out.")
    }

    /// If the variable is set to something that means yes.
    fn of_variable(name: &str) -> Option<Self> {
        let message = format!("The variable {name} turns the hooks off.");
        is_yes(&variable(name)?).then(|| Self::new(Cause::Disabled, message, "Unset it."))
    }
}

/// Where a set of hooks comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Scope {
    Managed,
    User,
    Project,
    /// `driftgate run` gives them to one command.
    Run,
}

/// How the agent is started.
struct Start<'a> {
    folder: &'a Path,
    arguments: &'a [String],
}

/// What one agent does with hooks.
trait Rules {
    /// The files besides those of `setup` that it takes hooks from.
    fn other_files(&self, _folder: &Path) -> Vec<(Scope, PathBuf)> {
        Vec::new()
    }

    /// What keeps it from running any hook of this scope.
    fn obstacles(&self, scope: Scope, start: &Start<'_>) -> Vec<Problem>;

    /// What keeps it from running our hooks in this file, beyond what would stop any agent.
    fn faults(&self, _: &Installed<'_>) -> Vec<Problem> {
        Vec::new()
    }

    /// A sentence on the sessions that skip hooks which are in good order.
    fn exceptions(&self) -> &'static str;
}

fn rules(agent: Agent) -> &'static dyn Rules {
    match agent {
        Agent::ClaudeCode => &claude::ClaudeCode,
        Agent::Codex => &codex::Codex,
        Agent::GeminiCli => &gemini::GeminiCli,
        Agent::Pi => &pi::Pi,
        Agent::OpenCode => &opencode::OpenCode,
    }
}

impl Status {
    /// For a session that is started in `folder`, with this environment and no flags.
    pub fn of(agent: Agent, folder: &Path, ours: &HookCommand) -> Self {
        let (rules, start) = (rules(agent), Start { folder, arguments: &[] });
        let own = [(Scope::User, None), (Scope::Project, Some(folder))].into_iter();
        let own = own.filter_map(|(scope, it)| Some((scope, places::hooks_file(agent, it).ok()?)));
        let (mut files, mut problems, mut will_run) = (Vec::new(), Vec::new(), false);
        for (scope, file) in own.chain(rules.other_files(folder)) {
            let text = read(&file);
            let installed = Installed { file: &file, text: &text, ours, folder };
            let Some(mut found) = installed.faults(agent, scope).filter(|_| !files.contains(&file))
            else {
                continue;
            };
            if found.iter().all(|problem| problem.cause != Cause::InvalidSettings) {
                found.extend(rules.obstacles(scope, &start));
                found.extend(rules.faults(&installed));
            }
            will_run |= found.is_empty();
            for problem in found {
                if !problems.contains(&problem) {
                    problems.push(problem);
                }
            }
            files.push(file);
        }
        if will_run {
            problems.clear();
        }
        let unasked_telemetry = telemetry::unasked(agent, folder, ours);
        Self {
            agent: agent.name(),
            installed: !files.is_empty(),
            will_run,
            files,
            problems,
            unasked_telemetry,
        }
    }
}

/// A sentence on the sessions of this agent that skip its hooks, even if they are in good order.
pub fn exceptions(agent: Agent) -> &'static str {
    rules(agent).exceptions()
}

/// If the command starts an agent by name, that agent and what keeps it from running the hooks of `run`.
pub fn obstacles_to_run(command: &[OsString], folder: &Path) -> Option<(Agent, Vec<Problem>)> {
    let (program, arguments) = command.split_first()?;
    let name = Path::new(program).file_name()?;
    let agent = Agent::ALL.into_iter().find(|agent| name == agent.program())?;
    let words = arguments.iter().map(|word| word.to_string_lossy().into_owned());
    let arguments: Vec<String> = words.take_while(|word| word != "--").collect();
    Some((agent, rules(agent).obstacles(Scope::Run, &Start { folder, arguments: &arguments })))
}

impl Start<'_> {
    fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|word| word == flag)
    }

    /// The values of an option, given as `--name VALUE` or `--name=VALUE`.
    fn values(&self, option: &str) -> Vec<&str> {
        let value = |at: usize| match self.arguments[at].strip_prefix(option)? {
            "" => self.arguments.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        };
        (0..self.arguments.len()).filter_map(value).collect()
    }
}

/// Empty if the file cannot be read, as the agent cannot read it either.
fn read(file: &Path) -> String {
    std::fs::read_to_string(file).unwrap_or_default()
}

/// Null if it is no JSON object.
fn parse(text: &str) -> Value {
    Settings::parse(text).map(|settings| settings.value()).unwrap_or_default()
}

/// An agent's JSON settings files, from the weakest to the strongest.
struct Layers(Vec<(PathBuf, Value)>);

impl Layers {
    fn read(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let layer = |file: PathBuf| {
            let settings = parse(&read(&file));
            (file, settings)
        };
        Self(files.into_iter().map(layer).collect())
    }

    /// The value that holds for a JSON pointer, and the file that sets it.
    fn get(&self, pointer: &str) -> Option<(&Path, &Value)> {
        self.0.iter().rev().find_map(|(file, it)| Some((file.as_path(), it.pointer(pointer)?)))
    }

    /// The file by which a setting has this value, if it does.
    fn file_with(&self, pointer: &str, value: bool) -> Option<&Path> {
        self.get(pointer).filter(|(_, found)| **found == value).map(|(file, _)| file)
    }
}

fn is_yes(value: &str) -> bool {
    ["1", "true", "yes", "on"].iter().any(|yes| value.trim().eq_ignore_ascii_case(yes))
}

/// The agents look up a folder's trust by its real path.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

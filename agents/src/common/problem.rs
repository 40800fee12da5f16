//! The reasons why an agent will not run our hooks, and the agent's command line, whose flags can be such a reason.

use std::path::Path;

use driftgate_model::Agent;
use serde::Serialize;
use serde::de::IgnoredAny;

use super::env::{is_yes, variable};
use super::installed::HooksFile;

/// One reason why an agent will not run our hooks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// The kind of problem.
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
    /// The agent cannot read the file that the hooks are in.
    InvalidSettings,
}

impl Problem {
    pub(crate) fn new(cause: Cause, message: impl Into<String>, remedy: &str) -> Self {
        Self { cause, message: message.into(), remedy: remedy.to_owned() }
    }

    /// A setting in `file` turns the hooks off.
    pub(crate) fn of_setting(cause: Cause, setting: &str, file: &Path) -> Self {
        let remedy = match cause {
            Cause::Managed => "Ask your administrator to add the hooks to the managed settings.",
            _ => "Change that setting.",
        };
        Self::new(cause, format!("`{setting}` in {} turns the hooks off.", file.display()), remedy)
    }

    /// The file has comments or trailing commas, which this agent cannot parse. `None` if it has none.
    pub(crate) fn unless_plain_json(agent: Agent, file: &HooksFile<'_>) -> Option<Self> {
        let text = file.text.trim_start_matches('\u{feff}');
        let error = serde_json::from_str::<IgnoredAny>(text).err()?;
        let (title, path) = (agent.title(), file.path.display());
        let message = format!("{title} ignores {path}, as it is not plain JSON: {error}.");
        Some(Self::new(Cause::InvalidSettings, message, "Take out comments and trailing commas."))
    }

    /// A flag on the agent's command line turns the hooks off.
    pub(crate) fn of_flag(flag: &str) -> Self {
        Self::new(Cause::Disabled, format!("`{flag}` turns the hooks off."), "Leave it out.")
    }

    /// A variable turns the hooks off. `None` unless it is set to a value that means yes.
    pub(crate) fn of_variable(name: &str) -> Option<Self> {
        let message = format!("The variable {name} turns the hooks off.");
        is_yes(&variable(name)?).then(|| Self::new(Cause::Disabled, message, "Unset it."))
    }
}

/// The folder and the arguments that an agent is started with.
pub(crate) struct Invocation<'a> {
    pub folder: &'a Path,
    pub arguments: &'a [String],
}

impl Invocation<'_> {
    pub fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|word| word == flag)
    }

    /// The values of an option, given as `--name VALUE` or `--name=VALUE`.
    pub fn values(&self, option: &str) -> Vec<&str> {
        let value = |at: usize| match self.arguments[at].strip_prefix(option)? {
            "" => self.arguments.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        };
        (0..self.arguments.len()).filter_map(value).collect()
    }
}

//! Finds our hooks in a file, and checks what every agent needs of them.

use std::path::Path;

use driftgate_model::Agent;
use serde_json::Value;

use super::{Cause, Problem, Scope};
use crate::hooks::EXTENSION_MARK;
use crate::setup::json::Settings;
use crate::{HookCommand, on_path};

/// A file that may hold our hooks.
pub(super) struct Installed<'a> {
    pub file: &'a Path,
    pub text: &'a str,
    pub ours: &'a HookCommand,
    /// Where the session starts.
    pub folder: &'a Path,
}

impl Installed<'_> {
    /// What is wrong with our hooks in this file, or `None` if it has none.
    pub fn faults(&self, agent: Agent, scope: Scope) -> Option<Vec<Problem>> {
        let shown = self.file.display();
        let option = if scope == Scope::Project { " --scope project" } else { "" };
        let remedy = format!("Run `driftgate setup {agent} --write{option}`.");
        let (commands, mut problems) = match agent {
            Agent::Pi | Agent::OpenCode if !self.text.starts_with(EXTENSION_MARK) => return None,
            Agent::Pi | Agent::OpenCode => match HookCommand::words_in_extension(self.text) {
                Some(words) => (vec![words], Vec::new()),
                None => {
                    let message = format!("{shown} does not start driftgate.");
                    return Some(vec![Problem::new(Cause::Incomplete, message, remedy)]);
                }
            },
            _ => match Settings::parse(self.text) {
                Ok(settings) => self.commands_in(&settings.value(), agent, &remedy)?,
                Err(cause) => {
                    let message = format!("{shown}: {cause}.");
                    let problem = Problem::new(Cause::InvalidSettings, message, "Correct it.");
                    return self.text.contains(&format!(" hook {agent}")).then(|| vec![problem]);
                }
            },
        };
        for words in &commands {
            if let Some(program) = words.first().filter(|program| !can_start(program)) {
                let message = format!(
                    "The hooks in {shown} start {program}, which is missing or not executable."
                );
                problems.push(Problem::new(Cause::MissingFile, message, &remedy));
            }
            let config = words.iter().skip_while(|word| *word != "--config").nth(1);
            if let Some(config) = config.filter(|it| !is_expanded(it) && !Path::new(it).exists()) {
                let message = format!("The hooks in {shown} read {config}, which is missing.");
                problems.push(Problem::new(Cause::MissingFile, message, &remedy));
            }
        }
        Some(problems)
    }

    /// The words of each of our command hooks, and the events that they do not cover. `None` if there are none.
    fn commands_in(
        &self,
        settings: &Value,
        agent: Agent,
        remedy: &str,
    ) -> Option<(Vec<Vec<String>>, Vec<Problem>)> {
        let (mut commands, mut missing, mut restricted) = (Vec::new(), Vec::new(), Vec::new());
        for hook in self.ours.hooks(agent) {
            let found = handlers(settings, hook.event, self.ours);
            if found.is_empty() {
                missing.push(hook.event);
            } else if !found.iter().any(|(group, handler)| is_unrestricted(group, handler)) {
                restricted.push(hook.event);
            }
            let lines = found.iter().filter_map(|(_, handler)| handler["command"].as_str());
            commands.extend(lines.filter_map(shlex::split));
        }
        let (shown, mut problems) = (self.file.display(), Vec::new());
        if !missing.is_empty() {
            let message = format!("{shown} has no hook for {}.", missing.join(", "));
            problems.push(Problem::new(Cause::Incomplete, message, remedy));
        }
        if !restricted.is_empty() {
            let events = restricted.join(", ");
            let message = format!("In {shown}, the gate does not decide every {events}.");
            let remedy = "Take `matcher`, `if` and `async` off its hooks.";
            problems.push(Problem::new(Cause::Incomplete, message, remedy));
        }
        (!commands.is_empty()).then_some((commands, problems))
    }
}

/// Our handlers for an event, each with the group that it is in.
pub(super) fn handlers<'a>(
    settings: &'a Value,
    event: &str,
    ours: &HookCommand,
) -> Vec<(&'a Value, &'a Value)> {
    let mut found = Vec::new();
    for group in settings["hooks"][event].as_array().into_iter().flatten() {
        for handler in group["hooks"].as_array().into_iter().flatten() {
            if handler["command"].as_str().is_some_and(|line| ours.recognises(line)) {
                found.push((group, handler));
            }
        }
    }
    found
}

fn is_unrestricted(group: &Value, handler: &Value) -> bool {
    matches!(group["matcher"].as_str(), None | Some("" | "*" | ".*"))
        && handler["if"].is_null()
        && handler["async"] != true
}

/// Whether only the agent's shell can tell which path it is.
fn is_expanded(word: &str) -> bool {
    word.starts_with('~') || word.contains('$')
}

fn can_start(program: &str) -> bool {
    let path = match Path::new(program) {
        _ if is_expanded(program) => return true,
        path if path.components().count() > 1 => Some(path.to_owned()),
        _ => on_path(program),
    };
    let Some(file) = path.and_then(|path| path.metadata().ok()) else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::PermissionsExt::mode(&file.permissions()) & 0o111 == 0 {
        return false;
    }
    file.is_file()
}

//! Finds our hooks in a file, and checks them for the faults that would stop any agent.

use std::path::Path;

use driftgate_model::Agent;

use super::env::on_path;
use super::hooks::{EXTENSION_HEADER, Hook, HookCommand, option_value, words_in_extension};
use super::json::{self, Handler, Settings};
use super::problem::{Cause, Problem};

/// A file that may hold our hooks.
pub(crate) struct HooksFile<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    pub ours: &'a HookCommand,
    /// The folder that the session starts in.
    pub folder: &'a Path,
}

impl HooksFile<'_> {
    /// What is wrong with our command hooks in this file, or `None` if it has none of them.
    /// `remedy` tells the user how to install the `wanted` hooks again.
    pub fn hook_problems(
        &self,
        agent: Agent,
        wanted: &[Hook],
        remedy: &str,
    ) -> Option<Vec<Problem>> {
        let shown = self.path.display();
        let settings = match Settings::parse(self.text) {
            Ok(settings) => settings.value(),
            Err(cause) if self.text.contains(&format!(" hook {agent}")) => {
                let message = format!("{shown}: {cause}.");
                return Some(vec![Problem::new(Cause::InvalidSettings, message, "Correct it.")]);
            }
            Err(_) => return None,
        };
        let handlers = json::our_handlers(&settings, self.ours);
        let (mut missing, mut restricted, mut broken) = (Vec::new(), Vec::new(), Vec::new());
        for &Hook { event, .. } in wanted {
            let found: Vec<&Handler<'_>> = handlers.iter().filter(|it| it.event == event).collect();
            if found.is_empty() {
                missing.push(event);
            } else if !found.iter().copied().any(decides_every_event) {
                restricted.push(event);
            }
            for words in found.iter().filter_map(|handler| shlex::split(handler.command)) {
                broken.extend(self.missing_files(&words, remedy));
            }
        }
        if missing.len() == wanted.len() {
            return None;
        }
        let mut problems = Vec::new();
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
        Some([problems, broken].concat())
    }

    /// What is wrong with our extension, or `None` if this file is not ours.
    pub fn extension_problems(&self, remedy: &str) -> Option<Vec<Problem>> {
        let text = self.text.strip_prefix(EXTENSION_HEADER)?;
        let Some(words) = words_in_extension(text) else {
            let message = format!("{} does not start driftgate.", self.path.display());
            return Some(vec![Problem::new(Cause::Incomplete, message, remedy)]);
        };
        Some(self.missing_files(&words, remedy))
    }

    /// Checks that the program and the config file on a hook's command line exist.
    fn missing_files(&self, words: &[String], remedy: &str) -> Vec<Problem> {
        let hooks = format!("The hooks in {}", self.path.display());
        let mut problems = Vec::new();
        if let Some(program) = words.first().filter(|it| !needs_shell(it) && !can_start(it)) {
            let message = format!("{hooks} start {program}, which is missing or not executable.");
            problems.push(Problem::new(Cause::MissingFile, message, remedy));
        }
        let config = option_value(words, "--config");
        if let Some(config) = config.filter(|it| !needs_shell(it) && !Path::new(it).exists()) {
            let message = format!("{hooks} read {config}, which is missing.");
            problems.push(Problem::new(Cause::MissingFile, message, remedy));
        }
        problems
    }
}

/// Whether the agent runs the handler for every tool, and waits for its answer.
fn decides_every_event(handler: &Handler<'_>) -> bool {
    matches!(handler.group["matcher"].as_str(), None | Some("" | "*" | ".*"))
        && handler.value["if"].is_null()
        && handler.value["async"] != true
}

/// Whether a path has to be expanded by the agent's shell, so that it cannot be checked here.
fn needs_shell(word: &str) -> bool {
    word.starts_with('~') || word.contains('$')
}

fn can_start(program: &str) -> bool {
    let is_path = Path::new(program).components().count() > 1;
    let path = if is_path { Some(program.into()) } else { on_path(program) };
    let Some(file) = path.and_then(|path| path.metadata().ok()) else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::PermissionsExt::mode(&file.permissions()) & 0o111 == 0 {
        return false;
    }
    file.is_file()
}

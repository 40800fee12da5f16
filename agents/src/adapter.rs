//! The trait that holds all that differs from one agent to another.
//!
//! `adapters/pi.rs` is a short example of an agent that loads an extension, and `adapters/gemini/`
//! of one that has command hooks in its JSON settings.

use std::path::{Path, PathBuf};

use driftgate_model::fact::Mode;
use driftgate_model::gate::Decision;

use crate::common::{
    Answer, Change, HookEvent, HooksFile, Invocation, Problem, Profile, RunSetup, Scope,
};
use crate::error::Result;

/// How one agent is set up, checked, launched and answered.
pub(crate) trait Adapter {
    /// Where the agent keeps its settings, and which hooks and telemetry it takes.
    fn profile(&self) -> Profile;

    // For `driftgate setup`.

    /// Adds any further edits that the planned `changes` require. `changes[0]` is the edit of the hooks file.
    fn amend_plan(&self, _changes: &mut Vec<Change>, _is_removal: bool) -> Result<()> {
        Ok(())
    }

    /// Whether the hooks file also takes a `statusLine`, as Claude Code's does.
    fn has_status_line(&self) -> bool {
        false
    }

    // For the status that `driftgate setup` and `driftgate doctor` print.

    /// The files, besides those that `setup` writes, from which a session in `folder` takes hooks.
    fn other_hooks_files(&self, _folder: &Path) -> Vec<(Scope, PathBuf)> {
        Vec::new()
    }

    /// The settings, variables and flags that keep the agent from running any hook of this scope.
    fn obstacles(&self, scope: Scope, invocation: &Invocation<'_>) -> Vec<Problem>;

    /// What keeps this agent from running our hooks in `file`. The faults that would stop every
    /// agent, such as a missing program, are checked in `common/installed.rs`.
    fn file_problems(&self, file: &HooksFile<'_>) -> Vec<Problem>;

    // For `driftgate run`.

    /// Adds the files, variables and wrapper script that give the agent our hooks for one run.
    /// It is called for every agent, because the command may be a script that starts any of them.
    fn prepare_run(&self, run: &mut RunSetup<'_>) -> Result<()>;

    /// Saves what the agent left in the run's temporary folder, just before that is deleted.
    fn finish_run(&self, _folder: &Path) {}

    // For `driftgate hook`.

    /// The project's folder, if the agent names it more reliably than by the payload's `cwd`.
    fn project_root(&self) -> Option<String> {
        None
    }

    /// Whether the model gets to read a warning in the answer to this event.
    fn can_warn(&self, event: &HookEvent) -> bool;

    /// Whether a person is at the keyboard, if the environment or the agent's process shows it.
    /// An agent whose payloads or session files say so needs no check here.
    fn mode(&self, _event: &HookEvent) -> Option<Mode> {
        None
    }

    /// The output that makes the agent obey `decision` and show `message`. It must never grant a
    /// permission. It is not called for a `Continue` without a message.
    fn answer(&self, event: &HookEvent, decision: Decision, message: &str) -> Answer;
}

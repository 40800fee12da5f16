//! The fixed facts about an agent, such as where it keeps its settings.

use std::path::{Path, PathBuf};

use super::hooks::{Hook, HookCommand};
use super::telemetry::Export;
use crate::error::Result;

/// Where a set of hooks comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// An administrator's settings.
    Managed,
    User,
    Project,
    /// `driftgate run`, which gives hooks to one command.
    Run,
}

/// What an agent's hooks file holds.
#[derive(Clone, Copy)]
pub(crate) enum Hooks {
    /// Entries under `hooks` in JSON settings, in the shape that Claude Code uses. The function lists them.
    Commands(fn(&HookCommand, Scope) -> Vec<Hook>),
    /// JavaScript that the agent loads. This is the text of its source file in `extensions/`.
    Extension(&'static str),
}

/// The part of an adapter that is data.
pub(crate) struct Profile {
    /// Finds the folder with the user's settings, such as `~/.claude`.
    pub user_folder: fn() -> Result<PathBuf>,
    /// The folder with a project's settings, relative to the project.
    pub project_folder: &'static str,
    /// The file that `setup` puts the hooks in, relative to either folder.
    pub hooks_file: &'static str,
    pub hooks: Hooks,
    /// The events that come before a prompt or a tool call. `gate.fail` applies only to these.
    pub events_before_work: &'static [&'static str],
    /// A sentence that tells the user which sessions skip even correctly installed hooks.
    pub exceptions: &'static str,
    pub telemetry: Export,
}

impl Profile {
    pub fn user_file(&self, name: &str) -> Result<PathBuf> {
        Ok((self.user_folder)()?.join(name))
    }

    /// The hooks file of `project`, or the user's if that is `None`.
    pub fn hooks_path(&self, project: Option<&Path>) -> Result<PathBuf> {
        match project {
            Some(project) => Ok(project.join(self.project_folder).join(self.hooks_file)),
            None => self.user_file(self.hooks_file),
        }
    }

    /// The hooks file of every folder from the repository's root down to `folder`.
    pub fn hooks_in_repository(&self, folder: &Path) -> Vec<(Scope, PathBuf)> {
        let folders = from_repository_root(folder).into_iter();
        folders.flat_map(|it| self.hooks_path(Some(it))).map(|it| (Scope::Project, it)).collect()
    }
}

/// The folders from the repository's root down to `folder`. Outside a repository, only `folder`.
pub(crate) fn from_repository_root(folder: &Path) -> Vec<&Path> {
    let depth = folder.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    let mut folders: Vec<&Path> = folder.ancestors().take(depth + 1).collect();
    folders.reverse();
    folders
}

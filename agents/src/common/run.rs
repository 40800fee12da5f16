//! Collects what the adapters need for one `driftgate run`: files, environment variables and wrapper scripts.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use driftgate_model::Agent;

use super::env::on_path;
use super::file;
use super::hooks::{Hook, HookCommand, shell_line};
use super::json;
use crate::error::{Error, Result, invalid};

/// One run, while the adapters prepare it.
pub(crate) struct RunSetup<'a> {
    /// The run's temporary folder, in which each adapter uses a subfolder of its own.
    pub folder: &'a Path,
    pub hook: &'a HookCommand,
    /// The URL that receives the run's telemetry.
    pub endpoint: &'a str,
    /// The first word of the user's command.
    pub program: &'a Path,
    /// The variables to add to the command's environment.
    pub variables: Vec<(&'static str, OsString)>,
    /// For each agent that needs options, a shell script that is started in its place.
    pub wrappers: Vec<(Agent, String)>,
    /// The agents that cannot be connected, because of the user's settings. The run goes ahead.
    pub problems: &'a mut Vec<(Agent, Error)>,
}

impl RunSetup<'_> {
    /// Writes a file below the run's folder, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        file::write(&path, text, &path)?;
        Ok(path)
    }

    /// Writes a plugin in Claude Code's layout that holds these hooks, and returns its folder.
    pub fn write_plugin(&self, name: &str, hooks: Vec<Hook>) -> Result<PathBuf> {
        let plugin = self.folder.join(name);
        let hooks = json::with_hooks("", hooks, self.hook).map_err(invalid(&plugin))?;
        self.write(&format!("{name}/.claude-plugin/plugin.json"), r#"{"name":"driftgate"}"#)?;
        self.write(&format!("{name}/hooks/hooks.json"), &hooks)?;
        Ok(plugin)
    }

    /// Sets an environment variable for the command.
    pub fn set(&mut self, name: &'static str, value: impl AsRef<OsStr>) {
        self.variables.push((name, value.as_ref().to_owned()));
    }

    /// Puts `folder` at the front of a variable that lists folders, as `PATH` does.
    pub fn prepend(&mut self, name: &'static str, folder: &Path) {
        let mut list = vec![folder.as_os_str().to_owned()];
        list.extend(std::env::var_os(name).filter(|rest| !rest.is_empty()));
        self.set(name, list.join(OsStr::new(":")));
    }

    /// Makes `script` run in place of the agent's program. The script finds the real program's path in `$real`.
    /// Nothing is done if the agent is not installed.
    pub fn wrap(&mut self, agent: Agent, script: &str) {
        if let Some(real) = self.path_in_command(agent).or_else(|| on_path(agent.program())) {
            let real = shell_line([&*real.to_string_lossy()]);
            self.wrappers.push((agent, format!("#!/bin/sh\nreal={real}\n{script}\n")));
        }
    }

    /// The agent's program, if the command starts it by a path, such as `./bin/codex`.
    pub fn path_in_command(&self, agent: Agent) -> Option<PathBuf> {
        let is_path = self.program.components().count() > 1 && self.program.is_file();
        if !is_path || self.program.file_name()? != agent.program() {
            return None;
        }
        std::path::absolute(self.program).ok()
    }
}

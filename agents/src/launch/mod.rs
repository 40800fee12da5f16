//! Connects whichever agent a command starts, for that run alone. None of the user's settings is changed.

mod gemini;

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use driftgate_model::Agent;
use serde_json::{Value, json};
use tempfile::TempDir;

use self::gemini::Home;
use crate::setup::file::write;
use crate::setup::json::Settings;
use crate::{
    Error, HookCommand, Result, codex, failed_to, on_path, shell_line, telemetry, variable,
};

/// Pi knows a subcommand only as its first argument, `--agent-dir` aside.
const PI_STAND_IN: &str = r#"first=$1
[ "$1" = --agent-dir ] && first=$3
case "$first" in install | remove | uninstall | update | list | config | auth | mcp) exec "$real" "$@" ;; esac
exec "$real" --extension "$extension" "$@""#;

/// OpenCode 2 works in a background service unless it is told to stand alone. One that is running would
/// not get this run's plugin, and one that the run started would keep it for all later sessions.
const OPENCODE_STAND_IN: &str = r#"case "$1" in upgrade | update | uninstall | acp | service | pair | serve) exec "$real" "$@" ;; esac
for word; do
  case "$word" in --) break ;; --standalone | --server | --server=*) exec "$real" "$@" ;; esac
done
case "$("$real" --version < /dev/null 2> /dev/null)" in "opencode v"*) exec "$real" --standalone "$@" ;; esac
exec "$real" "$@""#;

/// The files that the run needs. They go when this is dropped.
pub struct Launch {
    // Dropped before the folder that it is in.
    gemini: Option<Home>,
    folder: TempDir,
    hook: HookCommand,
    endpoint: String,
    /// The agents that could not be connected. Each matters only if the command starts that agent.
    pub problems: Vec<(Agent, Error)>,
}

impl Launch {
    pub fn new(hook: HookCommand, endpoint: String) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("driftgate-run-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir();
        let folder = folder.map_err(failed_to("create a folder in", &std::env::temp_dir()))?;
        Ok(Self { gemini: None, folder, hook, endpoint, problems: Vec::new() })
    }

    pub fn command(&mut self, program: &OsString, arguments: &[OsString]) -> Result<Command> {
        let mut start = program.clone();
        // These need options, so a script of the same name stands in front of each.
        for agent in [Agent::Codex, Agent::Pi, Agent::OpenCode] {
            let is_named =
                Path::new(program).file_name().is_some_and(|name| name == agent.program());
            let by_path = Some(Path::new(program))
                .filter(|path| is_named && path.components().count() > 1 && path.is_file());
            if let Some(real) = by_path
                .and_then(|path| std::path::absolute(path).ok())
                .or_else(|| on_path(agent.program()))
            {
                let stand_in = self.stand_in(agent, &real)?;
                start = if by_path.is_some() { stand_in.into() } else { start };
            }
        }
        let mut command = driftgate_system::keys::keyless(start);
        command.args(arguments).env("PATH", prepend(&self.folder.path().join("bin"), "PATH"));
        self.export_telemetry(&mut command);
        command.env(
            "CLAUDE_CODE_PLUGIN_DIRS",
            prepend(&self.claude_plugin()?, "CLAUDE_CODE_PLUGIN_DIRS"),
        );
        match self.opencode_config() {
            Ok(config) => drop(command.env("OPENCODE_CONFIG_CONTENT", config.to_string())),
            Err(error) => self.problems.push((Agent::OpenCode, error)),
        }
        match Home::new(self.folder.path().join("gemini"), &self.hook) {
            Ok(home) => drop(command.env("GEMINI_CLI_HOME", self.gemini.insert(home).path())),
            Err(error) => self.problems.push((Agent::GeminiCli, error)),
        }
        Ok(command)
    }

    fn export_telemetry(&self, command: &mut Command) {
        // An endpoint for one signal would outrank ours, and headers hold another service's keys.
        for (name, _) in std::env::vars_os()
            .filter(|(name, _)| name.to_string_lossy().starts_with("OTEL_EXPORTER_OTLP_"))
        {
            command.env_remove(name);
        }
        command.envs(telemetry::claude_variables(&self.endpoint)).envs([
            ("OTEL_TRACES_EXPORTER", "otlp"),
            ("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "10000"),
            ("GEMINI_TELEMETRY_ENABLED", "true"),
            ("GEMINI_TELEMETRY_TARGET", "local"),
            ("GEMINI_TELEMETRY_OTLP_PROTOCOL", "http"),
            ("GEMINI_TELEMETRY_OTLP_ENDPOINT", &self.endpoint),
            ("DRIFTGATE_URL", &self.endpoint),
        ]);
    }

    fn stand_in(&self, agent: Agent, real: &Path) -> Result<PathBuf> {
        let real = shell_line(&[real.to_string_lossy().into_owned()]);
        let body = match agent {
            Agent::Codex => {
                let options = codex::config::options(&self.hook.hooks(agent), &self.endpoint);
                format!("exec {real} {} \"$@\"", shell_line(&options))
            }
            Agent::OpenCode => format!("real={real}\n{OPENCODE_STAND_IN}"),
            _ => {
                let extension = self.write("pi/driftgate.js", &self.hook.extension(agent))?;
                let extension = shell_line(&[extension.to_string_lossy().into_owned()]);
                format!("real={real} extension={extension}\n{PI_STAND_IN}")
            }
        };
        let script = format!("#!/bin/sh\n{body}\n");
        let path = self.write(&format!("bin/{}", agent.program()), &script)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))
            .map_err(failed_to("write", &path))?;
        Ok(path)
    }

    fn claude_plugin(&self) -> Result<PathBuf> {
        let path = self.folder.path().join("claude");
        self.write("claude/.claude-plugin/plugin.json", &json!({"name": "driftgate"}).to_string())?;
        self.write(
            "claude/hooks/hooks.json",
            &with_hooks("", Agent::ClaudeCode, &self.hook, &path)?,
        )?;
        Ok(path)
    }

    fn opencode_config(&self) -> Result<Value> {
        const NAME: &str = "OPENCODE_CONFIG_CONTENT";
        let given = Settings::parse(&variable(NAME).unwrap_or_default());
        let mut config =
            given.map_err(|cause| Error::Settings { path: NAME.into(), cause })?.value();
        let mut plugins = config["plugin"].as_array().cloned().unwrap_or_default();
        // OpenCode 2 takes only a folder, and each id only once, whereas `setup` may have installed ours too.
        let text = self.hook.extension(Agent::OpenCode);
        self.write(
            "opencode/index.js",
            &text.replace(r#"id: "driftgate""#, r#"id: "driftgate-run""#),
        )?;
        plugins.push(format!("file://{}", self.folder.path().join("opencode").display()).into());
        config["plugin"] = plugins.into();
        Ok(config)
    }

    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        write(&path, text, &path).map(|()| path)
    }
}

fn with_hooks(text: &str, agent: Agent, hook: &HookCommand, path: &Path) -> Result<String> {
    let edited = Settings::parse(text)
        .and_then(|settings| settings.add_hooks(hook.hooks(agent), hook).map(|()| settings.text()));
    edited.map_err(|cause| Error::Settings { path: path.to_owned(), cause })
}

fn prepend(folder: &Path, list: &str) -> OsString {
    let rest = std::env::var_os(list).filter(|rest| !rest.is_empty());
    [folder.as_os_str().to_owned()].into_iter().chain(rest).collect::<Vec<_>>().join(":".as_ref())
}

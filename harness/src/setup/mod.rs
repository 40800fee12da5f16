//! Connects an agent for good: works out what its settings files need, and adds or removes that.

pub(crate) mod file;
pub(crate) mod json;

use std::path::{Path, PathBuf};

use driftgate_model::Agent;

use self::json::Settings;
use crate::hooks::EXTENSION_MARK;
use crate::{Error, HookCommand, Result, codex, folder, telemetry, variable};

pub struct Setup {
    pub agent: Agent,
    pub command: HookCommand,
    /// The project whose settings are meant, or `None` for the user's.
    pub project: Option<PathBuf>,
    /// The daemon's address.
    pub endpoint: String,
    pub with_telemetry: bool,
}

/// What is to become of one file. `None` stands for no file.
#[derive(Debug)]
pub struct Change {
    pub path: PathBuf,
    before: Option<String>,
    pub after: Option<String>,
    /// The file as it is without driftgate, to keep beside it.
    backup: Option<String>,
    /// It sends its telemetry elsewhere, which is left as it is.
    pub keeps_own_telemetry: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    Json,
    CodexConfig,
    Extension,
}

impl Setup {
    /// What each file would hold if it held nothing else.
    pub fn snippets(&self) -> Result<Vec<(PathBuf, String)>> {
        let snippet = |(path, kind): (PathBuf, Kind)| {
            Ok((path.clone(), self.add(kind, "", self.with_telemetry).map_err(faulty(&path))?))
        };
        self.files()?
            .into_iter()
            .map(snippet)
            .filter(|snippet| !matches!(snippet, Ok((_, text)) if text.is_empty()))
            .collect()
    }

    /// Reads and checks every file, and changes none.
    pub fn plan(&self, is_removal: bool) -> Result<Vec<Change>> {
        let files = self.files()?;
        let hooks = file::read(&files[0].0)?.unwrap_or_default();
        let is_installed =
            Settings::parse(&hooks).is_ok_and(|settings| settings.remove_hooks(&self.command));
        files
            .into_iter()
            .map(|(path, kind)| self.change(path, kind, is_installed, is_removal))
            .collect()
    }

    /// Whether Codex would skip our hooks until the user has trusted them.
    pub fn needs_trust(&self) -> Result<bool> {
        if self.agent != Agent::Codex {
            return Ok(false);
        }
        let path = &self.files()?[0].0;
        let hooks =
            Settings::parse(&file::read(path)?.unwrap_or_default()).map_err(faulty(path))?.value();
        let config = file::read(&codex::home()?.join("config.toml"))?.unwrap_or_default();
        Ok(!codex::config::trusts(&config, &path.to_string_lossy(), &hooks, &self.command))
    }

    /// The one with the hooks comes first.
    fn files(&self) -> Result<Vec<(PathBuf, Kind)>> {
        let (in_project, name, kind) = match self.agent {
            Agent::ClaudeCode => (".claude", "settings.json", Kind::Json),
            Agent::Codex => (".codex", "hooks.json", Kind::Json),
            Agent::GeminiCli => (".gemini", "settings.json", Kind::Json),
            Agent::Pi => (".pi", "extensions/driftgate.js", Kind::Extension),
            Agent::OpenCode => (".opencode", "plugins/driftgate.js", Kind::Extension),
        };
        let place = match (&self.project, self.agent) {
            (Some(project), _) => project.join(in_project),
            (None, Agent::ClaudeCode) => folder("CLAUDE_CONFIG_DIR", ".claude")?,
            (None, Agent::Codex) => codex::home()?,
            (None, Agent::GeminiCli) => folder("GEMINI_CLI_HOME", "")?.join(".gemini"),
            (None, Agent::Pi) => folder("PI_CODING_AGENT_DIR", ".pi/agent")?,
            (None, Agent::OpenCode) => folder("XDG_CONFIG_HOME", ".config")?.join("opencode"),
        };
        // Codex takes an exporter only from the user's own config.
        let config = (self.agent == Agent::Codex && self.project.is_none())
            .then(|| (place.join("config.toml"), Kind::CodexConfig));
        Ok([(place.join(name), kind)].into_iter().chain(config).collect())
    }

    fn change(
        &self,
        path: PathBuf,
        kind: Kind,
        is_installed: bool,
        is_removal: bool,
    ) -> Result<Change> {
        let (before, backup) = (file::read(&path)?, file::read(&file::backup_of(&path))?);
        let text = before.as_deref().unwrap_or_default();
        let work_out = || {
            let has_added_telemetry =
                is_installed && !backup.as_deref().is_some_and(|old| self.has_telemetry(kind, old));
            let mut without = self.remove(kind, text, has_added_telemetry)?;
            let is_elsewhere = self.agent == Agent::ClaudeCode
                && variable(telemetry::ENDPOINT_VARIABLE).is_some_and(|own| own != self.endpoint);
            let has_own = is_elsewhere || self.has_telemetry(kind, &without);
            let with = |text: &str| self.add(kind, text, self.with_telemetry && !has_own);
            // If the user has changed nothing since, the backup has the very bytes that were there before.
            let round_trip = |old: &str, telemetry| {
                self.remove(kind, &self.add(kind, old, telemetry)?, telemetry)
            };
            let is_original = |old: &String| {
                [has_added_telemetry, false]
                    .iter()
                    .any(|it| round_trip(old, *it).as_ref() == Ok(&without))
            };
            if let Some(old) = backup.clone().filter(|old| without != text && is_original(old)) {
                without = old;
            }
            let is_only_ours = without != text
                && backup.is_none()
                && without.trim_matches(|c: char| "{}".contains(c) || c.is_whitespace()).is_empty();
            let original = before.as_ref().filter(|_| !is_only_ours).map(|_| without.clone());
            let fresh = with(&without)?;
            let is_current = fresh == text
                || matches!((Settings::parse(&fresh), Settings::parse(text)), (Ok(a), Ok(b)) if a.value() == b.value());
            let after = match kind {
                _ if is_removal => original.clone(),
                _ if is_current => before.clone(),
                // Hooks that are there already must not move.
                Kind::Json if self.agent == Agent::Codex => Some(with(text)?),
                _ => Some(fresh),
            };
            Ok((
                after,
                original.filter(|_| !is_removal),
                has_own && self.with_telemetry && !is_removal,
            ))
        };
        let (after, backup, keeps_own_telemetry) = work_out().map_err(faulty(&path))?;
        Ok(Change { path, before, after, backup, keeps_own_telemetry })
    }

    fn has_telemetry(&self, kind: Kind, text: &str) -> bool {
        match (kind, telemetry::block(self.agent, &self.endpoint)) {
            (Kind::CodexConfig, _) => codex::config::has_exporter(text),
            (_, Some(block)) => {
                Settings::parse(text).is_ok_and(|settings| settings.has_telemetry(&block))
            }
            (_, None) => false,
        }
    }

    fn add(
        &self,
        kind: Kind,
        text: &str,
        with_telemetry: bool,
    ) -> std::result::Result<String, String> {
        match kind {
            Kind::Extension => Ok(self.command.extension(self.agent)),
            Kind::CodexConfig if with_telemetry => {
                codex::config::with_exporter(text, &self.endpoint)
            }
            Kind::CodexConfig => Ok(text.to_owned()),
            Kind::Json => {
                let settings = Settings::parse(text)?;
                settings.add_hooks(self.command.hooks(self.agent), &self.command)?;
                if let Some(block) =
                    telemetry::block(self.agent, &self.endpoint).filter(|_| with_telemetry)
                {
                    settings.add_telemetry(&block)?;
                }
                Ok(settings.text())
            }
        }
    }

    fn remove(
        &self,
        kind: Kind,
        text: &str,
        with_telemetry: bool,
    ) -> std::result::Result<String, String> {
        match kind {
            Kind::Extension if text.is_empty() || text.starts_with(EXTENSION_MARK) => {
                Ok(String::new())
            }
            Kind::Extension => Err("it is not driftgate's extension".to_owned()),
            Kind::CodexConfig if with_telemetry => {
                codex::config::without_exporter(text, &self.endpoint)
            }
            Kind::CodexConfig => Ok(text.to_owned()),
            Kind::Json => {
                let settings = Settings::parse(text)?;
                if !settings.remove_hooks(&self.command) {
                    return Ok(text.to_owned());
                }
                telemetry::block(self.agent, &self.endpoint)
                    .iter()
                    .filter(|_| with_telemetry)
                    .for_each(|block| settings.remove_telemetry(block));
                Ok(settings.text())
            }
        }
    }
}

impl Change {
    pub fn is_needed(&self) -> bool {
        self.before != self.after
    }

    /// Returns where the backup is, if it made one.
    pub fn apply(&self) -> Result<Option<PathBuf>> {
        let backup = file::backup_of(&self.path);
        if let Some(text) = &self.backup {
            file::write(&backup, text, &self.path)?;
        }
        match &self.after {
            Some(text) => file::write(&self.path, text, &self.path)?,
            None => file::delete(&self.path)?,
        }
        if self.after.is_some() && file::read(&backup)? == self.after {
            file::delete(&backup)?;
        }
        Ok(self.backup.as_ref().map(|_| backup))
    }
}

fn faulty(path: &Path) -> impl FnOnce(String) -> Error {
    let path = path.to_owned();
    move |cause| Error::Settings { path, cause }
}

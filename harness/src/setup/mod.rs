//! Connects an agent for good: works out what its settings files need, and adds or removes that.

pub(crate) mod file;
pub(crate) mod json;

use std::path::{Path, PathBuf};

use driftgate_model::Agent;

use self::json::Settings;
use crate::hooks::EXTENSION_MARK;
use crate::{Error, HookCommand, Result, codex, folder, telemetry, variable};

pub const DEFAULT_ENDPOINT: &str = "http://127.0.0.1:4318";
/// The hooks' own command line records that the telemetry settings are ours, so that only those are ever removed.
const ADDED_OTLP: &str = "--added-otlp";

pub struct Setup {
    pub agent: Agent,
    pub command: HookCommand,
    /// The project whose settings are meant, or `None` for the user's.
    pub project: Option<PathBuf>,
    /// The daemon's address, or `None` for the one that it was last set up with.
    pub endpoint: Option<String>,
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
    /// It has telemetry settings that are not ours, which are left as they are.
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
        let (files, mut snippets) = (self.files()?, Vec::new());
        let endpoint =
            self.endpoint.as_deref().or(Some(DEFAULT_ENDPOINT)).filter(|_| self.takes_telemetry());
        for (path, kind) in files {
            let text = self.add(kind, "", endpoint, true).map_err(faulty(&path))?;
            snippets.extend((!text.is_empty()).then_some((path, text)));
        }
        Ok(snippets)
    }

    /// Reads and checks every file, and changes none.
    pub fn plan(&self, is_removal: bool) -> Result<Vec<Change>> {
        let files = self.files()?;
        let texts = files.iter().map(|(path, _)| file::read(path)).collect::<Result<Vec<_>>>()?;
        let text = |at: usize| texts[at].as_deref().unwrap_or_default();
        let line =
            Settings::parse(text(0)).ok().and_then(|settings| settings.own_line(&self.command));
        let added = line.and_then(|line| {
            shlex::split(&line)?.into_iter().skip_while(|word| word != ADDED_OTLP).nth(1)
        });
        let wanted = self.endpoint.as_deref().or(added.as_deref()).unwrap_or(DEFAULT_ENDPOINT);

        // The telemetry settings are in the last file.
        let (last, (path, kind)) = (files.len() - 1, &files[files.len() - 1]);
        let is_kept = added.as_deref() == Some(wanted) && self.has_telemetry(*kind, text(last));
        let is_elsewhere = self.agent == Agent::ClaudeCode
            && variable(telemetry::ENDPOINT_VARIABLE).is_some_and(|own| own != wanted);
        let has_own = self.has_telemetry(
            *kind,
            &self.remove(*kind, text(last), added.as_deref(), true).map_err(faulty(path))?,
        );
        let endpoint = Some(wanted)
            .filter(|_| self.takes_telemetry() && (is_kept || !(has_own || is_elsewhere)));

        let mut changes = Vec::new();
        for (at, (path, kind)) in files.iter().cloned().enumerate() {
            let backup = file::read(&file::backup_of(&path))?;
            let original = self
                .original(kind, texts[at].as_deref(), backup, added.as_deref())
                .map_err(faulty(&path))?;
            let after = match is_removal {
                true => original.clone(),
                false => {
                    let stale = added.as_deref().filter(|added| Some(*added) != endpoint);
                    let added = self
                        .remove(kind, text(at), stale, false)
                        .and_then(|text| self.add(kind, &text, endpoint, !is_kept));
                    Some(added.map_err(faulty(&path))?)
                        .filter(|after| !after.is_empty() || texts[at].is_some())
                }
            };
            let keeps_own_telemetry = at == last
                && if is_removal {
                    has_own && added.is_some()
                } else {
                    self.takes_telemetry() && endpoint.is_none()
                };
            changes.push(Change {
                path,
                before: texts[at].clone(),
                after,
                backup: original.filter(|_| !is_removal),
                keeps_own_telemetry,
            });
        }
        if is_removal && self.agent == Agent::Codex {
            move_trust(&mut changes)?;
        }
        Ok(changes)
    }

    fn takes_telemetry(&self) -> bool {
        self.with_telemetry
            && (telemetry::block(self.agent, "").is_some()
                || (self.agent == Agent::Codex && self.project.is_none()))
    }

    /// The setting by which the agent runs no hooks at all, if it has one.
    pub fn disabled_by(&self) -> Result<Option<&'static str>> {
        let settings = Settings::parse(&file::read(&self.files()?[0].0)?.unwrap_or_default())
            .map(|settings| settings.value())
            .unwrap_or_default();
        Ok(match self.agent {
            Agent::ClaudeCode => (settings["disableAllHooks"] == true).then_some("disableAllHooks"),
            Agent::GeminiCli => {
                (settings["hooksConfig"]["enabled"] == false).then_some("hooksConfig.enabled")
            }
            Agent::Codex => codex::config::disables_hooks(
                &file::read(&codex::home()?.join("config.toml"))?.unwrap_or_default(),
            )
            .then_some("features.hooks"),
            Agent::Pi | Agent::OpenCode => None,
        })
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

    /// The file as it is without driftgate. `None` if it would not be there.
    fn original(
        &self,
        kind: Kind,
        text: Option<&str>,
        backup: Option<String>,
        added: Option<&str>,
    ) -> Edited<Option<String>> {
        let Some(text) = text else { return Ok(None) };
        let without = self.remove(kind, text, added, true)?;
        // If the user has changed nothing since, the backup has the very bytes that were there before.
        let round_trip =
            |old: &str| self.remove(kind, &self.add(kind, old, added, true)?, added, true);
        let is_alike = |again: String| {
            again.split_whitespace().collect::<String>()
                == without.split_whitespace().collect::<String>()
        };
        Ok(match &backup {
            _ if without == text => Some(without),
            Some(old) if round_trip(old).is_ok_and(is_alike) => Some(old.clone()),
            None if without
                .trim_matches(|letter: char| "{}".contains(letter) || letter.is_whitespace())
                .is_empty() =>
            {
                None
            }
            _ => Some(without),
        })
    }

    fn has_telemetry(&self, kind: Kind, text: &str) -> bool {
        match (kind, telemetry::block(self.agent, "")) {
            (Kind::CodexConfig, _) => codex::config::has_exporter(text),
            (_, Some(block)) => {
                Settings::parse(text).is_ok_and(|settings| settings.has_telemetry(&block))
            }
            (_, None) => false,
        }
    }

    /// `endpoint` is that of our telemetry settings, which are written only if they are `new`.
    fn add(&self, kind: Kind, text: &str, endpoint: Option<&str>, new: bool) -> Edited<String> {
        match (kind, endpoint.filter(|_| new)) {
            (Kind::Extension, _) => Ok(self.command.extension(self.agent)),
            (Kind::CodexConfig, Some(endpoint)) => codex::config::with_exporter(text, endpoint),
            (Kind::CodexConfig, None) => Ok(text.to_owned()),
            (Kind::Json, new) => {
                let (settings, mut command) = (Settings::parse(text)?, self.command.clone());
                command.options.extend(
                    endpoint.iter().flat_map(|endpoint| [ADDED_OTLP, endpoint].map(str::to_owned)),
                );
                settings.add_hooks(command.hooks(self.agent), &command)?;
                new.and_then(|endpoint| telemetry::block(self.agent, endpoint))
                    .map_or(Ok(()), |block| settings.add_telemetry(&block))?;
                Ok(settings.text())
            }
        }
    }

    /// Takes out the telemetry settings that were added for `endpoint`, and perhaps the hooks.
    fn remove(
        &self,
        kind: Kind,
        text: &str,
        endpoint: Option<&str>,
        hooks: bool,
    ) -> Edited<String> {
        match (kind, endpoint) {
            (Kind::Extension, _) if text.is_empty() || text.starts_with(EXTENSION_MARK) => {
                Ok(String::new())
            }
            (Kind::Extension, _) => Err("it is not driftgate's extension".to_owned()),
            (Kind::CodexConfig, Some(endpoint)) => codex::config::without_exporter(text, endpoint),
            (Kind::CodexConfig, None) => Ok(text.to_owned()),
            (Kind::Json, _) => {
                let settings = Settings::parse(text)?;
                let had_hooks = hooks && settings.remove_hooks(&self.command);
                endpoint
                    .and_then(|endpoint| telemetry::block(self.agent, endpoint))
                    .iter()
                    .for_each(|block| settings.remove_telemetry(block));
                Ok(if had_hooks || endpoint.is_some() { settings.text() } else { text.to_owned() })
            }
        }
    }
}

/// An edit's outcome, or why the file cannot take it.
type Edited<T> = std::result::Result<T, String>;

/// The first change is that to Codex's hooks. Its record of trust is in the user's config, whoever's hooks they are.
fn move_trust(changes: &mut Vec<Change>) -> Result<()> {
    let path = codex::home()?.join("config.toml");
    let value = |text: &Option<String>| {
        Settings::parse(text.as_deref().unwrap_or_default())
            .map(|settings| settings.value())
            .unwrap_or_default()
    };
    let (file, before, after) = (
        changes[0].path.to_string_lossy().into_owned(),
        value(&changes[0].before),
        value(&changes[0].after),
    );
    if changes.len() == 1 {
        let text = file::read(&path)?;
        changes.push(Change {
            path: path.clone(),
            before: text.clone(),
            after: text,
            backup: None,
            keeps_own_telemetry: false,
        });
    }
    if let Some(config) = changes[1].after.as_mut().filter(|_| before != after) {
        *config = codex::config::with_trust_moved(config, &file, &before, &after)
            .map_err(faulty(&path))?;
    }
    Ok(())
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

//! Connects an agent for good: works out what its settings files need, and adds or removes that.

pub(crate) mod file;
pub(crate) mod json;

use std::path::{Path, PathBuf};

use driftgate_model::Agent;

use self::json::Settings;
use crate::hooks::EXTENSION_MARK;
use crate::{Error, HookCommand, Result, codex, places, telemetry, variable};

pub const DEFAULT_ENDPOINT: &str = "http://127.0.0.1:4318";
/// The hooks' own command line records that the telemetry settings are ours, so that only those are ever removed.
const ASKED_OTLP: &str = "--asked-otlp";
/// The same record as the first release wrote it. That release added telemetry without being asked.
const ADDED_OTLP: &str = "--added-otlp";

/// One agent's settings, and what is wanted in them.
pub struct Setup {
    pub agent: Agent,
    pub command: HookCommand,
    /// The project whose settings are meant, or `None` for the user's.
    pub project: Option<PathBuf>,
    pub telemetry: Telemetry,
}

/// Whether the agent is to export OpenTelemetry, which carries commands, prompts or output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Telemetry {
    /// On only if an earlier `setup` was asked for it.
    AsBefore,
    /// To this endpoint, or else to the one that it was last set up with, or else to the local daemon.
    On(Option<String>),
    Off,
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
    /// It loses telemetry settings that an earlier `setup` added, and keeps the hooks.
    pub drops_telemetry: bool,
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
        let endpoint = self.wanted_endpoint(None, None);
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
        let words = line.as_deref().and_then(shlex::split).unwrap_or_default();
        let recorded = |option: &str| words.iter().skip_while(|word| *word != option).nth(1);
        let asked = recorded(ASKED_OTLP);
        let added = asked.or(recorded(ADDED_OTLP)).cloned();
        let wanted = self.wanted_endpoint(asked.map(String::as_str), added.as_deref());

        // The telemetry settings are in the last file.
        let (last, (path, kind)) = (files.len() - 1, &files[files.len() - 1]);
        let is_kept =
            wanted.is_some() && added.as_deref() == wanted && self.has_telemetry(*kind, text(last));
        let is_elsewhere = self.agent == Agent::ClaudeCode
            && variable(telemetry::ENDPOINT_VARIABLE).is_some_and(|own| Some(&*own) != wanted);
        let without_ours =
            self.remove(*kind, text(last), added.as_deref(), false).map_err(faulty(path))?;
        let has_own = self.has_telemetry(*kind, &without_ours);
        let has_ours = added.is_some() && without_ours != text(last);
        let endpoint = wanted.filter(|_| is_kept || !(has_own || is_elsewhere));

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
                        .filter(|after| !after.is_empty() || original.is_some())
                }
            };
            let keeps_own_telemetry = at == last
                && match endpoint {
                    Some(_) if !is_removal => false,
                    _ => (has_own && added.is_some()) || (wanted.is_some() && !is_removal),
                };
            let drops_telemetry = at == last && !is_removal && endpoint.is_none() && has_ours;
            changes.push(Change {
                path,
                before: texts[at].clone(),
                after,
                backup: original.filter(|_| !is_removal),
                keeps_own_telemetry,
                drops_telemetry,
            });
        }
        if self.agent == Agent::Codex {
            self.keep_trust(&mut changes, is_removal)?;
        }
        Ok(changes)
    }

    /// Whether these settings can turn the agent's telemetry on. Claude Code and Codex ignore a project's.
    pub fn takes_telemetry(&self) -> bool {
        match self.agent {
            Agent::ClaudeCode | Agent::Codex => self.project.is_none(),
            Agent::GeminiCli => true,
            Agent::Pi | Agent::OpenCode => false,
        }
    }

    /// `added` is the endpoint of an earlier `setup`, and `asked` the same if the user asked for it.
    fn wanted_endpoint<'a>(
        &'a self,
        asked: Option<&'a str>,
        added: Option<&'a str>,
    ) -> Option<&'a str> {
        match &self.telemetry {
            _ if !self.takes_telemetry() => None,
            Telemetry::AsBefore => asked,
            Telemetry::On(named) => named.as_deref().or(added).or(Some(DEFAULT_ENDPOINT)),
            Telemetry::Off => None,
        }
    }

    /// The one with the hooks comes first.
    fn files(&self) -> Result<Vec<(PathBuf, Kind)>> {
        let kind = match self.agent {
            Agent::ClaudeCode | Agent::Codex | Agent::GeminiCli => Kind::Json,
            Agent::Pi | Agent::OpenCode => Kind::Extension,
        };
        let mut files = vec![(places::hooks_file(self.agent, self.project.as_deref())?, kind)];
        // Codex takes an exporter only from the user's own config.
        if self.agent == Agent::Codex && self.project.is_none() {
            files.push((places::codex_config()?, Kind::CodexConfig));
        }
        Ok(files)
    }

    /// Keeps Codex's trust in the hooks that the first change moves, or only marks differently.
    ///
    /// Its record of trust is in the user's config, whoever's hooks they are.
    fn keep_trust(&self, changes: &mut Vec<Change>, is_removal: bool) -> Result<()> {
        let path = places::codex_config()?;
        let value = |text: &Option<String>| {
            Settings::parse(text.as_deref().unwrap_or_default())
                .map(|settings| settings.value())
                .unwrap_or_default()
        };
        let file = changes[0].path.to_string_lossy().into_owned();
        let (before, after) = (value(&changes[0].before), value(&changes[0].after));
        if changes.len() == 1 {
            let text = file::read(&path)?;
            changes.push(Change {
                path: path.clone(),
                before: text.clone(),
                after: text,
                backup: None,
                keeps_own_telemetry: false,
                drops_telemetry: false,
            });
        }
        if let Some(config) = changes[1].after.as_mut().filter(|_| before != after) {
            let edited = match is_removal {
                true => codex::config::with_trust_moved(config, &file, &before, &after),
                false => {
                    codex::config::with_trust_renewed(config, &file, &before, &after, unmarked)
                }
            };
            *config = edited.map_err(faulty(&path))?;
        }
        Ok(())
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
                    endpoint.iter().flat_map(|endpoint| [ASKED_OTLP, endpoint].map(str::to_owned)),
                );
                let hooks = match self.project {
                    Some(_) => command.shared_hooks(self.agent),
                    None => command.hooks(self.agent),
                };
                settings.add_hooks(hooks, &command)?;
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

/// A hook's words, without the record of its telemetry, which has no effect on what it does.
fn unmarked(line: &str) -> Option<Vec<String>> {
    let mut words = shlex::split(line)?;
    if let Some(at) = words.iter().position(|word| word == ASKED_OTLP || word == ADDED_OTLP) {
        words.drain(at..words.len().min(at + 2));
    }
    Some(words)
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
            return file::delete(&backup).map(|()| None);
        }
        Ok(self.backup.as_ref().map(|_| backup))
    }
}

fn faulty(path: &Path) -> impl FnOnce(String) -> Error {
    let path = path.to_owned();
    move |cause| Error::Settings { path, cause }
}

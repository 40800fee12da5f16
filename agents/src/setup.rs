//! Works out the edits that add driftgate to an agent's settings, or remove it.

use std::path::PathBuf;

use driftgate_model::Agent;

use crate::adapters::adapter;
pub use crate::common::Change;
use crate::common::hooks::{ADDED_OTLP, ASKED_OTLP, EXTENSION_HEADER, option_value};
use crate::common::{
    ENDPOINT_VARIABLE, Export, Exporter, HookCommand, Hooks, Scope, env, file, json, status_line,
};
use crate::error::{Edited, Result, invalid};

/// The address at which the local daemon receives OTLP over HTTP.
pub const DEFAULT_ENDPOINT: &str = "http://127.0.0.1:4318";

/// What the user wants in one agent's settings.
pub struct Setup {
    /// The agent.
    pub agent: Agent,
    /// The command that the agent's hooks are to run.
    pub command: HookCommand,
    /// The project whose settings to edit, or `None` for the user's settings.
    pub project: Option<PathBuf>,
    /// Whether to turn the agent's telemetry on.
    pub telemetry: Telemetry,
    /// Whether to show `driftgate status` in the agent's status line. An existing status line is kept.
    pub status_line: bool,
}

/// Whether an agent is on the `PATH`, or has a folder of settings.
pub fn is_on_this_machine(agent: Agent) -> bool {
    let folder = (adapter(agent).profile().user_folder)();
    env::on_path(agent.program()).is_some() || folder.is_ok_and(|folder| folder.is_dir())
}

/// Whether the agent is to export OpenTelemetry, which carries commands, prompts or output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Telemetry {
    /// On only if the user asked an earlier `setup` for it.
    AsBefore,
    /// On, to this endpoint. `None` means that of an earlier `setup`, or else [`DEFAULT_ENDPOINT`].
    On(Option<String>),
    /// Off, if an earlier `setup` turned it on.
    Off,
}

/// A file that holds the hooks, the telemetry settings or both.
struct SettingsFile<'a> {
    setup: &'a Setup,
    path: PathBuf,
    hooks: Option<Hooks>,
    exporter: Option<&'static dyn Exporter>,
}

/// What is to happen to the telemetry settings.
#[derive(Default)]
struct TelemetryPlan<'a> {
    /// The endpoint that an earlier `setup` added.
    added: Option<&'a str>,
    /// The endpoint that our settings are to have. `None` if there are to be none.
    endpoint: Option<&'a str>,
    /// Whether our telemetry settings already exist. If so they are not rewritten, which keeps the user's edits.
    is_in_place: bool,
    keeps_own: bool,
    drops_ours: bool,
}

impl Setup {
    /// The text that each file would have if it held only driftgate's settings.
    pub fn snippets(&self) -> Result<Vec<(PathBuf, String)>> {
        let endpoint = self.wanted_endpoint(None, None);
        let mut snippets = Vec::new();
        for file in self.files()? {
            let text = file.with_ours("", endpoint).map_err(invalid(&file.path))?;
            if !text.is_empty() {
                snippets.push((file.path, text));
            }
        }
        Ok(snippets)
    }

    /// The edits that add driftgate, or remove it. This reads and checks every file, and changes none.
    pub fn plan(&self, is_removal: bool) -> Result<Vec<Change>> {
        let files = self.files()?;
        let texts = files.iter().map(|it| file::read(&it.path)).collect::<Result<Vec<_>>>()?;
        let settings = json::parse(texts[0].as_deref().unwrap_or_default());
        let handlers = json::our_handlers(&settings, &self.command);
        let words = handlers.first().and_then(|it| shlex::split(it.command)).unwrap_or_default();
        let asked = option_value(&words, ASKED_OTLP);
        let added = asked.or(option_value(&words, ADDED_OTLP));

        let mut telemetry = TelemetryPlan { added, ..TelemetryPlan::default() };
        for (file, text) in files.iter().zip(&texts) {
            if let Some(exporter) = file.exporter {
                let text = text.as_deref().unwrap_or_default();
                let wanted = if is_removal { None } else { self.wanted_endpoint(asked, added) };
                telemetry = TelemetryPlan::new(exporter, text, added, wanted, is_removal)
                    .map_err(invalid(&file.path))?;
            }
        }

        let mut changes = Vec::new();
        for (file, before) in files.iter().zip(texts) {
            let backup = file::read(&file::backup_of(&file.path))?;
            let change = file.change(before, backup, &telemetry, is_removal);
            changes.push(change.map_err(invalid(&file.path))?);
        }
        adapter(self.agent).amend_plan(&mut changes, is_removal)?;
        Ok(changes)
    }

    /// A sentence on why these settings cannot turn the agent's telemetry on, or `None` if they can.
    /// `endpoint` is shown as it is given, so the caller quotes it for a shell.
    pub fn why_no_telemetry(&self, endpoint: &str) -> Option<String> {
        let title = self.agent.title();
        match adapter(self.agent).profile().telemetry {
            Export::Never => Some(format!("{title} exports no telemetry.")),
            Export::ByHand => Some(format!("setup does not turn on the telemetry of {title}, which the gate does not need.")),
            Export::ByEnvironment => Some(format!(
                "{title} takes its exporter only from the environment: export {ENDPOINT_VARIABLE}={endpoint}"
            )),
            Export::ByUserSettings(_) if self.project.is_some() => Some(
                "The agent ignores a project's telemetry settings, so none were added. They need --scope user.".to_owned(),
            ),
            Export::ByUserSettings(_) | Export::ByAnySettings(_) => None,
        }
    }

    /// A sentence on why the status line that was asked for is not added, or `None` if it is.
    pub fn why_no_status_line(&self) -> Option<String> {
        let adapter = adapter(self.agent);
        if !adapter.has_status_line() {
            return Some(format!("{} has no status line that setup can set.", self.agent.title()));
        }
        let settings = json::read(&adapter.profile().hooks_path(self.project.as_deref()).ok()?);
        status_line::is_users_own(&settings, &self.command).then(|| {
            "You have a status line of your own, which stays. Its script can call `driftgate status`.".to_owned()
        })
    }

    /// The endpoint that the user wants. `added` is the endpoint that an earlier `setup` added. `asked` is that same
    /// endpoint if the user had asked for it, and otherwise `None`.
    fn wanted_endpoint<'a>(
        &'a self,
        asked: Option<&'a str>,
        added: Option<&'a str>,
    ) -> Option<&'a str> {
        let wanted = match &self.telemetry {
            Telemetry::AsBefore => asked,
            Telemetry::On(named) => named.as_deref().or(added).or(Some(DEFAULT_ENDPOINT)),
            Telemetry::Off => None,
        };
        wanted.filter(|endpoint| self.why_no_telemetry(endpoint).is_none())
    }

    /// The files to edit, with the hooks file first.
    fn files(&self) -> Result<Vec<SettingsFile<'_>>> {
        let profile = adapter(self.agent).profile();
        let file = |path, hooks, exporter| SettingsFile { setup: self, path, hooks, exporter };
        let path = profile.hooks_path(self.project.as_deref())?;
        let exporter = match profile.telemetry {
            Export::ByUserSettings(exporter) | Export::ByAnySettings(exporter) => Some(exporter),
            Export::Never | Export::ByHand | Export::ByEnvironment => None,
        };
        let Some(name) = exporter.and_then(Exporter::separate_file) else {
            return Ok(vec![file(path, Some(profile.hooks), exporter)]);
        };
        let mut files = vec![file(path, Some(profile.hooks), None)];
        if self.project.is_none() {
            files.push(file(profile.user_file(name)?, None, exporter));
        }
        Ok(files)
    }
}

impl SettingsFile<'_> {
    /// The edit for this file, whose text is `before`, and whose last backup has the text `backup`.
    fn change(
        &self,
        before: Option<String>,
        backup: Option<String>,
        telemetry: &TelemetryPlan<'_>,
        is_removal: bool,
    ) -> Edited<Change> {
        let &TelemetryPlan { added, endpoint, .. } = telemetry;
        let original = match &before {
            Some(text) => self.original(text, backup, added)?,
            None => None,
        };
        let mut change = Change { path: self.path.clone(), before, ..Change::default() };
        if self.exporter.is_some() {
            change.keeps_own_telemetry = telemetry.keeps_own;
            change.drops_telemetry = telemetry.drops_ours;
        }
        if is_removal {
            return Ok(Change { after: original, ..change });
        }
        let text = change.before.as_deref().unwrap_or_default();
        let after = if telemetry.is_in_place {
            self.with_hooks(text, endpoint)?
        } else {
            let stale = if added == endpoint { None } else { added };
            self.with_ours(&self.without_telemetry(text, stale)?, endpoint)?
        };
        let is_to_exist = !after.is_empty() || original.is_some();
        Ok(Change { after: is_to_exist.then_some(after), backup: original, ..change })
    }

    /// The file's text without driftgate, or `None` if only driftgate's settings are in it.
    fn original(
        &self,
        text: &str,
        backup: Option<String>,
        added: Option<&str>,
    ) -> Edited<Option<String>> {
        let stripped = self.without_ours(text, added)?;
        if stripped == text {
            return Ok(Some(stripped));
        }
        let Some(backup) = backup else {
            let is_empty = stripped.chars().all(|it| it.is_whitespace() || "{}".contains(it));
            return Ok(if is_empty { None } else { Some(stripped) });
        };
        // Adding and removing our settings can change the layout. If doing both to the backup gives `stripped`,
        // whitespace aside, the user has changed nothing since, so the backup's exact bytes are restored.
        let round_trip = self.with_ours(&backup, added);
        let round_trip = round_trip.and_then(|text| self.without_ours(&text, added));
        let squeeze = |text: &str| text.split_whitespace().collect::<String>();
        let is_current = round_trip.is_ok_and(|text| squeeze(&text) == squeeze(&stripped));
        Ok(Some(if is_current { backup } else { stripped }))
    }

    /// Adds the hooks, with `endpoint` recorded on their command line.
    fn with_hooks(&self, text: &str, endpoint: Option<&str>) -> Edited<String> {
        let mut command = self.setup.command.clone();
        if let Some(endpoint) = endpoint {
            command.options.extend([ASKED_OTLP.to_owned(), endpoint.to_owned()]);
        }
        let scope = if self.setup.project.is_some() { Scope::Project } else { Scope::User };
        match self.hooks {
            Some(Hooks::Commands(hooks)) => {
                let text = json::with_hooks(text, hooks(&command, scope), &command)?;
                let Setup { agent, command, status_line, .. } = self.setup;
                status_line::add(&text, command, *status_line && adapter(*agent).has_status_line())
            }
            Some(Hooks::Extension(source)) => Ok(command.extension(self.setup.agent, source)),
            None => Ok(text.to_owned()),
        }
    }

    /// Adds the hooks, and the telemetry settings for `endpoint`.
    fn with_ours(&self, text: &str, endpoint: Option<&str>) -> Edited<String> {
        let text = self.with_hooks(text, endpoint)?;
        match (self.exporter, endpoint) {
            (Some(exporter), Some(endpoint)) => exporter.add(&text, endpoint),
            _ => Ok(text),
        }
    }

    /// Removes the hooks, and the telemetry settings for the endpoint `added`.
    fn without_ours(&self, text: &str, added: Option<&str>) -> Edited<String> {
        let text = match self.hooks {
            Some(Hooks::Commands(_)) => {
                let text = status_line::remove(text, &self.setup.command)?;
                &json::without_hooks(&text, &self.setup.command)?
            }
            Some(Hooks::Extension(_)) if text.is_empty() || text.starts_with(EXTENSION_HEADER) => {
                ""
            }
            Some(Hooks::Extension(_)) => return Err("it is not driftgate's extension".to_owned()),
            None => text,
        };
        self.without_telemetry(text, added)
    }

    fn without_telemetry(&self, text: &str, added: Option<&str>) -> Edited<String> {
        match (self.exporter, added) {
            (Some(exporter), Some(endpoint)) => exporter.remove(text, endpoint),
            _ => Ok(text.to_owned()),
        }
    }
}

impl<'a> TelemetryPlan<'a> {
    /// Plans the telemetry edit. Telemetry that the user set up, in `text` or in the environment, is never overridden.
    fn new(
        exporter: &dyn Exporter,
        text: &str,
        added: Option<&'a str>,
        wanted: Option<&'a str>,
        is_removal: bool,
    ) -> Edited<Self> {
        let without_ours = added.map_or(Ok(text.to_owned()), |it| exporter.remove(text, it))?;
        let has_own = exporter.is_set(&without_ours);
        let goes_elsewhere =
            exporter.endpoint_in_environment().is_some_and(|it| Some(&*it) != wanted);
        let is_in_place = wanted.is_some() && added == wanted && exporter.is_set(text);
        if is_in_place || (wanted.is_some() && !has_own && !goes_elsewhere) {
            return Ok(Self { added, endpoint: wanted, is_in_place, ..Self::default() });
        }
        let keeps_own = wanted.is_some() || (has_own && added.is_some());
        let drops_ours = !is_removal && without_ours != text;
        Ok(Self { added, keeps_own, drops_ours, ..Self::default() })
    }
}

//! What every command needs: the store, the configuration and the clock.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use driftgate_agents::HookCommand;
use driftgate_api::check::Subject;
use driftgate_api::pages::Choices;
use driftgate_api::{Api, Filter};
use driftgate_collector::repository;
use driftgate_config::Config;
use driftgate_engine::Location;
use driftgate_engine::ingest::Reader;
use driftgate_engine::{Purpose, connect};
use driftgate_model::slice::Slice;
use driftgate_model::{Time, path};
use driftgate_review::Work;
use driftgate_system::git::Checkout;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::args::Global;
use crate::output::text;

pub struct Context {
    pub store: Location,
    /// The global options that a suggested command has to repeat.
    options: String,
    pub config: Config,
    /// The file that `--config` named, as an absolute path.
    pub config_file: Option<PathBuf>,
    /// The revision that `--rules-from` named.
    pub rules: Option<Checkout>,
    pub now: Time,
    pub zone: TimeZone,
}

impl Context {
    pub fn new(global: &Global) -> Result<Self> {
        let here = std::env::current_dir().unwrap_or_default();
        let check_out = |revision: &String| {
            Checkout::of(&here, revision)
                .map_err(|cause| anyhow!("--rules-from {revision}: {cause}"))
        };
        let rules = global.rules_from.as_ref().map(check_out).transpose()?;
        let file = global.config.as_ref().map(|file| trusted(rules.as_ref(), file));
        let mut config = match &file {
            Some(file) => Config::from_file(file)?,
            None => {
                Config::discover(&rules.as_ref().and_then(|it| it.place_of(&here)).unwrap_or(here))?
            }
        };
        if let Some(rules) = &rules {
            // Pre-flight steps and judges still run in the working copy, and reports name its files.
            let Config { folder, origin, .. } = &mut config;
            for path in
                [folder, &mut origin.file, &mut origin.repository_file].into_iter().flatten()
            {
                *path = rules.original_of(path);
            }
        }
        let context = Self::with(global.store(&config)?, config, global.config.as_deref())?;
        Ok(Self { config_file: file.map(std::path::absolute).transpose()?, rules, ..context })
    }

    /// The version of a file of rules that counts: that of `--rules-from`, if the revision has one.
    pub fn trusted(&self, file: &Path) -> PathBuf {
        trusted(self.rules.as_ref(), file)
    }

    pub fn with(store: Location, config: Config, config_file: Option<&Path>) -> Result<Self> {
        let is_implied = Global::default().store(&config).is_ok_and(|implied| implied == store);
        let [flag, value] = store.option();
        let named = option(&flag[2..], (!is_implied).then_some(value));
        Ok(Self {
            store,
            options: named + &option("config", config_file),
            config,
            config_file: config_file.map(std::path::absolute).transpose()?,
            rules: None,
            now: Timestamp::now().into(),
            zone: TimeZone::system(),
        })
    }

    /// The API of the store, which is created if need be.
    pub fn api_to_write(&self) -> Result<Box<dyn Api>> {
        Ok(connect(&self.store, self.config.clone(), Purpose::Write)?)
    }

    /// The API of the store, for a command that changes only what is there already.
    pub fn api_to_change(&self) -> Result<Box<dyn Api>> {
        Ok(connect(&self.store, self.config.clone(), Purpose::Change)?)
    }

    /// The API of the store, for a command that only looks.
    pub fn api_to_read(&self) -> Result<Box<dyn Api>> {
        Ok(connect(&self.store, self.config.clone(), Purpose::Read)?)
    }

    pub fn reader(&self) -> Reader {
        Reader::new(&self.store, &self.config)
    }

    pub fn refuse_to_overwrite_store(&self, file: &Path) -> Result<()> {
        let name = file.to_string_lossy();
        let main = name.strip_suffix("-wal").or_else(|| name.strip_suffix("-shm")).unwrap_or(&name);
        let store = self.store.file().and_then(|store| store.canonicalize().ok());
        if store.is_some() && Path::new(main).canonicalize().ok() == store {
            bail!("{} is the store itself; name another file", file.display());
        }
        Ok(())
    }

    /// The work in this folder.
    pub fn work(&self, task: Option<String>) -> Result<Work> {
        let folder = std::env::current_dir()?;
        Ok(Work {
            project: project_of(self.config.folder.as_ref().unwrap_or(&folder)),
            folder,
            task,
            store_files: self.store.files(),
        })
    }

    /// A command that the user can paste, on the same store and config as this one.
    pub fn command(&self, arguments: &str) -> String {
        format!("driftgate {arguments}{}", self.options)
    }

    /// How an agent starts the hook on a store and this config, from any folder and environment.
    pub fn hook_command(&self, store: &Location) -> Result<HookCommand> {
        let own = std::env::current_exe()?;
        // A package manager's link stays put through an upgrade, and what it points to does not.
        let link = driftgate_agents::on_path("driftgate")
            .filter(|link| link.canonicalize().is_ok_and(|target| target == own));
        let is_usual = match (store, &self.config.server) {
            (Location::Server(named), Some(configured)) => named.url == configured.url,
            (store, configured) => {
                configured.is_none() && Location::usual().is_ok_and(|it| it == *store)
            }
        };
        let store = (!is_usual).then(|| store.absolute()).transpose()?;
        let config =
            self.config_file.iter().map(|file| ["--config".to_owned(), file.display().to_string()]);
        let options = store.iter().map(Location::option).chain(config);
        // Windows takes slashes too, and unlike backslashes they need no quotes in any of its shells.
        let with_slashes = |word: &str| word.replace(std::path::MAIN_SEPARATOR, "/");
        Ok(HookCommand {
            program: with_slashes(&link.unwrap_or(own).to_string_lossy()),
            options: options.flatten().map(|word| with_slashes(&word)).collect(),
            fails_closed: self.config.gate.fails_closed(),
        })
    }

    /// Names the likely cause of finding no session.
    pub fn why_no_sessions(&self, api: &mut dyn Api, filter: &Filter) -> Result<String> {
        let mut end = |is_ascending| {
            let slice = Slice { is_ascending, take: 1, ..Slice::default() };
            api.slice_of_sessions(Filter::default(), None, None, slice).map(|mut one| one.pop())
        };
        let (Some(first), Some(last)) = (end(true)?, end(false)?) else {
            return Ok(format!(
                "there are no sessions in {} yet; run `{}`, or point an agent at `{}`",
                self.store,
                self.command("ingest"),
                self.command("serve")
            ));
        };
        let known = |what: &str, wanted: &Option<String>, names: Vec<String>| {
            wanted.as_ref().filter(|wanted| !names.contains(wanted)).map(|_| {
                match names.is_empty() {
                    true => format!("it has no {what}"),
                    false => format!(
                        "its {what} are {}",
                        text::list(names.iter().map(String::as_str), 12)
                    ),
                }
            })
        };
        let Choices { agents, projects, models } = api.choices()?;
        let hint = known("agents", &filter.agent, agents)
            .or_else(|| known("projects", &filter.project, projects))
            .or_else(|| known("models", &filter.model, models))
            .unwrap_or_else(|| {
                format!(
                    "they run from {} to {}",
                    self.date(first.started_at),
                    self.date(last.started_at)
                )
            });
        Ok(format!(
            "none of the store's {} matches; {hint}",
            text::count(api.count_sessions(Filter::default())?, "session")
        ))
    }

    pub fn date(&self, time: Time) -> String {
        self.local(time, "%Y-%m-%d")
    }

    pub fn minute(&self, time: Time) -> String {
        self.local(time, "%Y-%m-%d %H:%M")
    }

    pub fn local(&self, time: Time, format: &str) -> String {
        self.zone.to_datetime(time.timestamp()).strftime(format).to_string()
    }
}

fn trusted(rules: Option<&Checkout>, file: &Path) -> PathBuf {
    let theirs = rules.and_then(|rules| rules.place_of(file));
    theirs.filter(|theirs| theirs.exists()).unwrap_or(file.to_owned())
}

/// The option as it would be typed, with a space before it.
pub fn option(name: &str, path: Option<impl AsRef<std::path::Path>>) -> String {
    path.map(|path| format!(" --{name} {}", text::shell_word(&path.as_ref().to_string_lossy())))
        .unwrap_or_default()
}

/// The project that work in this folder belongs to: its repository, or else its own name.
pub fn project_of(folder: &Path) -> Option<String> {
    match subject_of(folder) {
        Subject::Repository(name) | Subject::Folder(name) => Some(name),
        Subject::All | Subject::Sessions(_) => None,
    }
}

/// What a `check` in this folder is about.
pub fn subject_of(folder: &Path) -> Subject {
    let folder = path::resolve(&folder.to_string_lossy(), None);
    match (repository::of_folder(&folder), path::name(&folder)) {
        (Some(repository), _) => Subject::Repository(repository),
        (None, Some(name)) => Subject::Folder(name.to_owned()),
        (None, None) => Subject::All,
    }
}

//! The use cases that the commands and the daemon call.

mod admission;
pub mod alerts;
pub mod assertions;
pub mod baselines;
pub mod board;
pub mod caption;
pub mod check;
pub mod compare;
pub mod config;
pub mod doctor;
pub mod explain;
pub mod filter;
pub mod gate;
mod gather;
pub mod hindsight;
pub mod hygiene;
pub mod ingest;
mod judge;
pub mod ledger;
pub mod location;
pub mod otlp;
pub mod outcomes;
pub mod panel;
pub mod preflight;
mod projects;
mod query;
mod refresh;
mod remask;
pub mod remote;
pub mod rollup;
pub mod route;
pub mod suite;
pub mod tables;
pub mod upkeep;
pub mod view;

use std::path::{Path, PathBuf};

use driftgate_analysis::prices::Prices;
use driftgate_analysis::reduce::Reducer;
use driftgate_collector::repository;
use driftgate_model::path;
use driftgate_store::{ClickHouseStore, SqliteStore, Store};

pub use driftgate_detectors as detectors;
pub use driftgate_system::{http, user};

pub use self::admission::Sender;
use self::config::Config;
pub use self::filter::Filter;
pub use self::location::Location;
pub use self::query::ShortIds;
use self::remote::Remote;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] driftgate_store::Error),
    #[error(transparent)]
    Frames(#[from] driftgate_frames::Error),
    #[error(transparent)]
    Query(#[from] driftgate_store::QueryError),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}:{line}: {message}", path.display())]
    Config { path: PathBuf, line: usize, message: String },
    /// Input that cannot be used, with the cause.
    #[error("{0}")]
    Invalid(String),
    #[error("there is no home folder to keep the store in; name a file with --db")]
    NoHome,
    #[error("too many processes are changing the session at once")]
    Contended,
    #[error("{}; `driftgate findings --active` lists them", if *.0 == 0 { "no active finding fits" } else { "several cohorts have active findings, so name one" })]
    NothingToAccept(usize),
    #[error("no session has an id that starts with `{0}`; `driftgate sessions` lists them")]
    NoSuchSession(String),
    #[error("no finding has an id that starts with `{0}`; `driftgate findings` lists them")]
    NoSuchFinding(String),
    #[error("there is no session of {0}")]
    NoSuchCohort(String),
    #[error("`{prefix}` fits {} sessions, such as {}; give more of the id", matches.len(), matches[..2].join(" and "))]
    AmbiguousSession { prefix: String, matches: Vec<String> },
}

pub struct Engine {
    store: Box<dyn Store>,
    /// `None` in memory. A file must never be opened as a log: closing it would drop SQLite's locks.
    location: Option<Location>,
    /// The daemon that `store` stands for, if it does.
    remote: Option<Remote>,
    config: Config,
    prices: Prices,
    /// Built when it is first needed, as most commands never read a log.
    reducer: Option<Box<Reducer>>,
}

impl Engine {
    /// Opens the store, and creates it if it does not exist.
    pub fn open(store: &Location, config: Config) -> Result<Self> {
        Self::open_with(store, SqliteStore::open, false, config)
    }

    /// Opens the store for [`Self::write`], so that what that has returned from survives a power cut.
    pub fn open_durably(store: &Location, config: Config) -> Result<Self> {
        Self::open_with(store, SqliteStore::open_durably, false, config)
    }

    /// Opens the store for the gate, which an agent waits on.
    pub fn open_for_gate(store: &Location, config: Config) -> Result<Self> {
        Self::open_with(store, SqliteStore::open_impatiently, true, config)
    }

    /// Opens the store only to ask for [`Self::stored_halt`], which works where the gate cannot decide.
    pub fn open_for_halts(store: &Location) -> Result<Self> {
        Self::open_with(store, SqliteStore::open_for_halts, true, Config::default())
    }

    /// Opens the store to look at it. One that does not exist is taken as empty, and not created.
    pub fn open_to_read(store: &Location, config: Config) -> Result<Self> {
        config.require_prices()?;
        let opened = match store {
            Location::File(path) if matches!(path.try_exists(), Ok(false)) => {
                Self::in_memory(config)?
            }
            Location::ClickHouse(address) => match ClickHouseStore::open_existing(address)? {
                Some(mut found) => {
                    remask::finish(&mut found);
                    Self::on(found, config)
                }
                None => Self::in_memory(config)?,
            },
            _ => return Self::open(store, config),
        };
        Ok(Self { location: Some(store.clone()), ..opened })
    }

    fn open_with(
        store: &Location,
        open_file: fn(&Path) -> driftgate_store::Result<SqliteStore>,
        is_impatient: bool,
        config: Config,
    ) -> Result<Self> {
        if !is_impatient {
            config.require_prices()?;
        }
        let mut opened = match store {
            Location::File(path) => Self::on(open_file(path)?, config),
            Location::ClickHouse(address) => Self::on(ClickHouseStore::open(address)?, config),
            Location::Server(server) => {
                let remote = Remote::new(server, is_impatient)?;
                Self { remote: Some(remote.clone()), ..Self::on(remote, config) }
            }
        };
        if !is_impatient {
            remask::finish(&mut *opened.store);
        }
        let real = store.file().and_then(|path| path.canonicalize().ok());
        Ok(Self { location: Some(real.map_or_else(|| store.clone(), Location::File)), ..opened })
    }

    pub fn in_memory(config: Config) -> Result<Self> {
        Ok(Self::on(SqliteStore::in_memory()?, config))
    }

    fn on(store: impl Store + 'static, config: Config) -> Self {
        Self {
            store: Box::new(store),
            location: None,
            remote: None,
            reducer: None,
            prices: config.prices.clone(),
            config,
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    fn own_files(&self) -> Vec<PathBuf> {
        self.location.as_ref().map(Location::files).unwrap_or_default()
    }

    /// Whether other machines may use the store too.
    fn is_shared(&self) -> bool {
        self.location.as_ref().is_some_and(|location| location.file().is_none())
    }
}

/// The project that work in this folder belongs to: its repository, or else its own name.
pub fn project_of(folder: &Path) -> Option<String> {
    let folder = path::resolve(&folder.to_string_lossy(), None);
    repository::of_folder(&folder).or_else(|| path::name(&folder).map(str::to_owned))
}

/// A file's name as errors give it, and its text. `-` is standard input.
pub fn read_input(path: &Path) -> Result<(String, String)> {
    let text = driftgate_collector::read_text(if path == Path::new("-") {
        Path::new("/dev/stdin")
    } else {
        path
    });
    Ok((
        path.display().to_string(),
        text.map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?,
    ))
}

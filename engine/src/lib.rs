//! The use cases that the commands and the daemon call.

pub mod alerts;
pub mod assertions;
pub mod baselines;
pub mod board;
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
pub mod otlp;
pub mod outcomes;
pub mod panel;
pub mod preflight;
mod query;
mod refresh;
pub mod rollup;
pub mod route;
pub mod suite;
pub mod tables;
pub mod view;

use std::path::{Path, PathBuf};

use driftgate_analysis::prices::Prices;
use driftgate_analysis::reduce::Reducer;
use driftgate_collector::repository;
use driftgate_model::path;
use driftgate_store::{SqliteStore, Store};
use etcetera::BaseStrategy;

pub use driftgate_detectors as detectors;
pub use driftgate_harness::http;

use self::config::Config;
pub use self::filter::Filter;
pub use self::query::ShortIds;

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
    /// The store's own file, which must never be opened as a log: closing it would drop SQLite's locks.
    store_path: Option<PathBuf>,
    config: Config,
    prices: Prices,
    /// Built when it is first needed, as most commands never read a log.
    reducer: Option<Box<Reducer>>,
}

impl Engine {
    /// Opens the store, and creates it if it does not exist.
    pub fn open(store: &Path, config: Config) -> Result<Self> {
        let opened = Self::on(SqliteStore::open(store)?, config);
        Ok(Self { store_path: store.canonicalize().ok(), ..opened })
    }

    /// Opens the store for [`Self::write`], so that what that has returned from survives a power cut.
    pub fn open_durably(store: &Path, config: Config) -> Result<Self> {
        Ok(Self::on(SqliteStore::open_durably(store)?, config))
    }

    /// Opens the store for the gate, which an agent waits on.
    pub fn open_for_gate(store: &Path, config: Config) -> Result<Self> {
        let opened = Self::on(SqliteStore::open_impatiently(store)?, config);
        Ok(Self { store_path: store.canonicalize().ok(), ..opened })
    }

    /// Opens the store to look at it. One that does not exist is taken as empty, and not created.
    pub fn open_to_read(store: &Path, config: Config) -> Result<Self> {
        if matches!(store.try_exists(), Ok(false)) {
            Ok(Self { store_path: Some(store.to_owned()), ..Self::in_memory(config)? })
        } else {
            Self::open(store, config)
        }
    }

    pub fn in_memory(config: Config) -> Result<Self> {
        Ok(Self::on(SqliteStore::in_memory()?, config))
    }

    fn on(store: impl Store + 'static, config: Config) -> Self {
        Self {
            store: Box::new(store),
            store_path: None,
            reducer: None,
            prices: Prices::with(&config.prices),
            config,
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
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

/// Where the store is unless the user says otherwise.
pub fn default_store() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().map_err(|_| Error::NoHome)?;
    Ok(folders.data_dir().join("driftgate").join("store.db"))
}

//! Where the store is: in a file, in ClickHouse, or behind a daemon.

use std::fmt;
use std::path::{Path, PathBuf};

use driftgate_store::Address;
use driftgate_system::keys::{PASSWORD_VARIABLE, TOKEN_VARIABLE};
use etcetera::BaseStrategy;

use driftgate_api::{Error, Result};
use driftgate_config::Server;
use driftgate_model::batch::FileOffset;

/// Where a store is. It is shown without its password or token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    /// A SQLite file.
    File(PathBuf),
    /// A database in ClickHouse.
    ClickHouse(Address),
    /// A daemon.
    Server(Server),
}

impl Location {
    /// Where the store is unless the user says otherwise.
    pub fn usual() -> Result<Self> {
        usual_file().map(Self::File)
    }

    /// Parses the value of `--db`: a file's path or a ClickHouse URL.
    pub fn of_db(text: PathBuf) -> Result<Self> {
        let is_url = |text: &&str| {
            text.contains("://")
                || text.starts_with("clickhouse:")
                || text.starts_with("clickhouses:")
        };
        let Some(url) = text.to_str().filter(is_url) else {
            return Ok(Self::File(text));
        };
        let mut address: Address = url.parse().map_err(|cause| {
            let hint =
                if url.starts_with("http") { "; a daemon is named with --server" } else { "" };
            Error::Invalid(format!("bad address of a store: {cause}{hint}"))
        })?;
        address.password = address.password.or_else(|| secret(PASSWORD_VARIABLE));
        Ok(Self::ClickHouse(address))
    }

    /// Parses the value of `--server`. The config's token is used only if the config names the same URL.
    pub fn of_server(url: &str, configured: Option<&Server>) -> Result<Self> {
        let server =
            Server::at(url).map_err(|cause| Error::Invalid(format!("bad --server: {cause}")))?;
        let own = configured.filter(|own| own.url == server.url).and_then(|own| own.token.clone());
        Ok(Self::Server(Server { token: secret(TOKEN_VARIABLE).or(own), ..server }))
    }

    /// The path, if it is a file.
    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// The file, and the two that SQLite keeps beside it while it is open.
    pub fn files(&self) -> Vec<PathBuf> {
        let beside = |file: &Path| {
            ["", "-wal", "-shm"].map(|end| {
                let mut name = file.as_os_str().to_owned();
                name.push(end);
                PathBuf::from(name)
            })
        };
        let real = self.file().map(|file| file.canonicalize().unwrap_or(file.to_owned()));
        real.as_deref().into_iter().flat_map(beside).collect()
    }

    /// The prefix of this machine's file paths in the store. It is empty unless the store is shared.
    pub(crate) fn machine(&self) -> String {
        if self.file().is_none() { machine() } else { String::new() }
    }

    /// Logs and locks go beside this file, which need not exist.
    pub fn anchor(&self) -> Option<PathBuf> {
        self.file().map(Path::to_owned).or_else(|| usual_file().ok())
    }

    /// This location with an absolute path, so that it works from any folder.
    pub fn absolute(&self) -> std::io::Result<Self> {
        self.file().map_or(Ok(self.clone()), |path| std::path::absolute(path).map(Self::File))
    }

    /// The command-line flag and value that select this location, such as `--db` and a path.
    pub fn option(&self) -> [String; 2] {
        let flag = if matches!(self, Self::Server(_)) { "--server" } else { "--db" };
        [flag.to_owned(), self.to_string()]
    }

    /// The environment variable that a hook would need for this location's password or token, if no config file holds
    /// it.
    pub fn needed_variable(&self, configured: Option<&Server>) -> Option<&'static str> {
        match self {
            Self::File(_) => None,
            Self::ClickHouse(address) => address.password.as_ref().map(|_| PASSWORD_VARIABLE),
            Self::Server(server) => {
                let is_written =
                    configured.is_some_and(|own| own.url == server.url && own.token.is_some());
                (server.token.is_some() && !is_written).then_some(TOKEN_VARIABLE)
            }
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::ClickHouse(address) => address.fmt(f),
            Self::Server(server) => server.url.fmt(f),
        }
    }
}

fn secret(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|value| !value.is_empty())
}

pub(crate) fn usual_file() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().map_err(|_| {
        Error::Invalid(
            "there is no home folder to keep the store in; name a file with --db".to_owned(),
        )
    })?;
    // On Windows the data folder roams between machines, which is unsafe for an open database.
    let data = if cfg!(windows) { folders.cache_dir() } else { folders.data_dir() };
    Ok(data.join("driftgate").join("store.db"))
}

/// This machine's prefix for file paths in a shared store, where another machine may have the same path.
pub(crate) fn machine() -> String {
    format!("{}:", gethostname::gethostname().to_string_lossy())
}

/// The stored files that are on this machine, with the machine's prefix removed from their paths.
pub(crate) fn on_machine(
    files: Vec<(String, FileOffset)>,
    machine: &str,
) -> impl Iterator<Item = (PathBuf, FileOffset)> {
    let own = files.into_iter().filter_map(move |(path, offset)| {
        Some((PathBuf::from(path.strip_prefix(machine)?), offset))
    });
    // A daemon's store also holds its clients' files. Those start with `host:`, so their paths are not absolute.
    own.filter(|(path, _)| path.is_absolute())
}

//! The coding agents under the gate: their settings, how they are launched, and the replies that halt them.

mod codex;
mod hooks;
#[cfg(unix)]
pub mod launch;
mod places;
mod process;
pub mod reply;
pub mod setup;
pub mod status;
mod telemetry;

use std::io;
use std::path::{Path, PathBuf};

#[cfg(unix)]
pub use self::codex::interrupt_turn;
pub use self::hooks::HookCommand;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {verb} {}: {cause}", path.display())]
    File { verb: &'static str, path: PathBuf, cause: io::Error },
    #[error("{}: {cause}; nothing was changed", path.display())]
    Settings { path: PathBuf, cause: String },
    #[error("there is no home folder to find the agent's settings in")]
    NoHome,
}

fn failed_to(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    let path = path.to_owned();
    move |cause| Error::File { verb, path, cause }
}

/// A variable's value, unless it is empty.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder that a variable names, or else this one below the home folder.
fn folder(name: &str, usual: &str) -> Result<PathBuf> {
    variable(name)
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(usual)))
        .ok_or(Error::NoHome)
}

/// The program that a shell would start for this name.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(name));
    std::path::absolute(candidates.find(|path| path.is_file())?).ok()
}

fn shell_line(words: &[String]) -> String {
    // Only a NUL cannot be quoted, and no path or argument holds one.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

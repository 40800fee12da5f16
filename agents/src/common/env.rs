//! Reads environment variables, and the paths that they name.

use std::path::PathBuf;

use crate::error::{Error, Result};

/// A variable's value, unless it is empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether a variable's value turns something on.
pub(crate) fn is_yes(value: &str) -> bool {
    ["1", "true", "yes", "on"].iter().any(|yes| value.trim().eq_ignore_ascii_case(yes))
}

/// The folder that the variable `name` holds, or else `default` below the home folder.
pub(crate) fn folder(name: &str, default: &str) -> Result<PathBuf> {
    match variable(name) {
        Some(folder) => Ok(folder.into()),
        None => Ok(std::env::home_dir().ok_or(Error::NoHome)?.join(default)),
    }
}

/// The program that a shell would start for this name.
pub fn on_path(name: &str) -> Option<PathBuf> {
    std::path::absolute(which::which(name).ok()?).ok()
}

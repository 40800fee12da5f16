//! The errors of this crate.

use std::io;
use std::path::{Path, PathBuf};

/// A result whose error is this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// The outcome of parsing or editing a file's text. [`invalid`] adds the file's path to the error.
pub(crate) type Edited<T> = std::result::Result<T, String>;

/// Why an agent's settings could not be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An operation on a file failed.
    #[error("cannot {verb} {}: {cause}", path.display())]
    File {
        /// The operation, such as `read`.
        verb: &'static str,
        /// The file.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
    /// A settings file holds something that driftgate cannot merge with.
    #[error("{}: {cause}; nothing was changed", path.display())]
    Settings {
        /// The file, or the name of the variable that holds the settings.
        path: PathBuf,
        /// What is wrong with its content.
        cause: String,
    },
    /// The user's home folder is unknown.
    #[error("there is no home folder to find the agent's settings in")]
    NoHome,
}

/// Makes an [`Error::File`], for `map_err`.
pub(crate) fn failed_to(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::File { verb, path: path.to_owned(), cause }
}

/// Makes an [`Error::Settings`], for `map_err`.
pub(crate) fn invalid(path: &Path) -> impl FnOnce(String) -> Error {
    move |cause| Error::Settings { path: path.to_owned(), cause }
}

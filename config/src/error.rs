//! Why a file of settings cannot be used.

use std::path::PathBuf;

/// The result of loading settings.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a file of settings cannot be used. Each message names the file or the setting.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system answered.
        cause: std::io::Error,
    },
    /// One line of the file is at fault.
    #[error("{}:{line}: {message}", path.display())]
    AtLine {
        /// The file.
        path: PathBuf,
        /// Counted from 1.
        line: usize,
        /// What is wrong there.
        message: String,
    },
    /// The settings do not fit together.
    #[error("{0}")]
    Invalid(String),
}

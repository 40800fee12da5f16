//! The ways in which a store can fail.

use std::path::PathBuf;

/// The result of an operation on a store.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a store could not be opened, read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The SQLite file could not be opened or created.
    #[error("cannot open the store at {}: {cause}", path.display())]
    Open {
        /// The store's file.
        path: PathBuf,
        /// What went wrong.
        cause: String,
    },
    /// The file is not a driftgate store, and has been left as it is.
    #[error("{} is not a driftgate store; name another file with --db", path.display())]
    Foreign {
        /// The store's file.
        path: PathBuf,
    },
    #[error(
        "the store at {} was written by a newer driftgate (format {found}; this one reads up to {known}); \
         upgrade driftgate, or name another file with --db",
        path.display()
    )]
    /// A later release has migrated the store to a format that this one does not know.
    Newer {
        /// The store's file.
        path: PathBuf,
        /// The format that the store has.
        found: usize,
        /// The format that this release writes.
        known: usize,
    },
    /// The SQLite file was deleted or replaced after it was opened, so the last write is lost.
    #[error("the store at {} was deleted or replaced while in use; start driftgate again", path.display())]
    Gone {
        /// The store's file.
        path: PathBuf,
    },
    /// A stored value could not be decoded, or a value could not be encoded.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// SQLite reported an error, such as a full disk or a lock that was held too long.
    #[error("the store failed: {0}")]
    Sqlite(rusqlite::Error),
    /// A ClickHouse server reported an error, or did not answer in time.
    #[error("the store failed: ClickHouse at {host}: {cause}")]
    ClickHouse {
        /// The server, as `HOST:PORT`.
        host: String,
        /// What went wrong.
        cause: String,
    },
    /// The operation was refused. The text is the whole message for the user.
    #[error("{0}")]
    Refused(String),
}

// Not `#[from]`, which would make a printed chain of causes repeat SQLite's message.
impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

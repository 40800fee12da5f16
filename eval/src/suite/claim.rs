//! Tells a run that is still going from one that was interrupted, by a lock that ends with its process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

/// A file lock that shows that this process is working on a suite run. Dropping it removes the file.
pub struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Claim {
    /// Locks a run, using a lock file next to `store`. Returns `None` if another process holds the lock.
    pub(super) fn of(store: &Path, run: &str) -> io::Result<Option<Self>> {
        let path = PathBuf::from(format!("{}-run-{run}", store.display()));
        path.parent().map(fs::create_dir_all).transpose()?;
        let file = File::create(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { path, _locked: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

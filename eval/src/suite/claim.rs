//! Tells a run that is still going from one that was interrupted, by a lock that ends with its process.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// A file lock that shows that this process is working on a suite run. Dropping it removes the file.
pub struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Claim {
    /// Locks a run, by a file beside `store`. `None` if another process has the lock, or the file cannot be
    /// made.
    pub(super) fn of(store: &Path, run: &str) -> Option<Self> {
        let path = PathBuf::from(format!("{}-run-{run}", store.display()));
        fs::create_dir_all(path.parent()?).ok()?;
        let file = File::create(&path).ok()?;
        file.try_lock().ok().map(|()| Self { path, _locked: file })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

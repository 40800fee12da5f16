//! Tells a run that is still going from one that was interrupted, by a lock that ends with its process.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Claim {
    /// `None` if another process has it.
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

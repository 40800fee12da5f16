//! Keeps what the judges were shown for each finding, so that other judges can be tried on it.
//!
//! It is code, so it stays in the repository's own git folder and never enters the store.

use std::fs;
use std::path::PathBuf;

use driftgate_system::git;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::work::Work;

/// The folder of the files, each of which is named by a finding's id or subject.
pub(super) struct Shown(PathBuf);

impl Shown {
    /// `None` outside a git repository.
    pub fn of(work: &Work) -> Option<Self> {
        git::own_folder(&work.folder).map(|folder| Self(folder.join("driftgate").join("shown")))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.join(name.replace(|letter: char| !letter.is_alphanumeric(), "-") + ".json")
    }

    /// A failure only costs a replay, so it is no error.
    pub fn keep(&self, name: &str, material: &impl Serialize) {
        let json = serde_json::to_vec(material).unwrap_or_default();
        if let Err(cause) =
            fs::create_dir_all(&self.0).and_then(|()| fs::write(self.path(name), json))
        {
            tracing::warn!(
                "a finding cannot be replayed, as {} cannot be written: {cause}",
                self.0.display()
            );
        }
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path(name)).ok()?).ok()
    }
}

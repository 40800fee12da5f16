//! Reads once more the files that an earlier release read, so that what it got wrong is replaced.

use std::path::PathBuf;

use driftgate_collector::bookmark;
use driftgate_model::SessionKey;
use driftgate_model::batch::{FileOffset, UserAttributes};

use super::{Inputs, Progress, Report, Request};
use crate::{Engine, Result, location};

impl Engine {
    /// Reads them wherever they lie, and not only in the agents' folders. A session whose files are gone stays as it is.
    ///
    /// Also returns the sessions that changed.
    pub fn reread_outdated(&mut self, progress: Progress<'_>) -> Result<(Report, Vec<SessionKey>)> {
        let outdated =
            self.files_read()?.into_iter().filter(|(_, mark)| bookmark::is_outdated(mark));
        let paths: Vec<PathBuf> =
            outdated.map(|(path, _)| path).filter(|path| path.is_file()).collect();
        if paths.is_empty() {
            return Ok(Default::default());
        }
        let inputs = Inputs::ReadBefore(paths);
        self.read(&Request { inputs, given: UserAttributes::default(), reread: false }, progress)
    }

    /// The files on this machine that the store has read, with their bookmarks.
    pub(crate) fn files_read(&self) -> Result<Vec<(PathBuf, FileOffset)>> {
        let machine = self.machine();
        let files =
            self.store.files(&machine)?.into_iter().filter_map(|(path, mark)| {
                Some((PathBuf::from(path.strip_prefix(&machine)?), mark))
            });
        // A daemon's store also holds its clients' files, whose names open with their machines'.
        Ok(files.filter(|(path, _)| path.is_absolute()).collect())
    }

    /// What stands before the path of each of this machine's files in the store.
    pub(super) fn machine(&self) -> String {
        if self.is_shared() { location::machine() } else { String::new() }
    }
}

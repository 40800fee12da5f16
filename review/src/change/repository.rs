//! The files that stand around a change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use driftgate_api::{Error, Result};
use driftgate_system::git::{Blob, Tree};

/// No larger file is read.
const MAX_FILE_BYTES: usize = 1 << 20;

/// A repository's files at one moment.
pub(crate) struct Repository {
    pub tree: Tree,
    /// When the commit was made that the change starts from, in seconds since 1970.
    pub base_time: Option<i64>,
    files: BTreeMap<String, Blob>,
}

impl Repository {
    /// The files at the later end of the changes since `revision`.
    pub fn new(tree: Tree, revision: &str) -> Result<Self> {
        let blobs = tree.files(revision).map_err(Error::Invalid)?.into_iter();
        let readable = blobs.filter(|blob| blob.size <= MAX_FILE_BYTES);
        let files = readable.map(|blob| (blob.path.clone(), blob)).collect();
        Ok(Self { base_time: tree.base_time(revision), tree, files })
    }

    /// Each file's path and size, sorted by path.
    pub fn files(&self) -> impl Iterator<Item = (&str, usize)> {
        self.files.values().map(|blob| (&*blob.path, blob.size))
    }

    /// The text of those of these files that exist.
    pub fn read<'a>(
        &self,
        paths: impl Iterator<Item = &'a str>,
    ) -> Result<BTreeMap<String, String>> {
        let paths = BTreeSet::from_iter(paths);
        let blobs = Vec::from_iter(paths.into_iter().filter_map(|path| self.files.get(path)));
        let texts = self.tree.read(&blobs).map_err(Error::Invalid)?;
        Ok(blobs.iter().map(|blob| blob.path.clone()).zip(texts).collect())
    }

    /// The path from the top folder of a file on this machine. `None` if it is elsewhere.
    pub fn path_of(&self, file: &Path) -> Option<String> {
        let root = dunce::canonicalize(&self.tree.root).ok()?;
        let file = dunce::canonicalize(file).ok()?;
        Some(file.strip_prefix(root).ok()?.to_string_lossy().replace('\\', "/"))
    }
}

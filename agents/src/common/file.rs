//! Reads the user's files, and replaces them atomically and with a backup.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::{Result, failed_to};

/// A planned edit of one file.
#[derive(Debug, Default)]
pub struct Change {
    /// The file.
    pub path: PathBuf,
    /// Its text now, or `None` if it does not exist.
    pub(crate) before: Option<String>,
    /// Its text after the edit, or `None` if it is not to exist.
    pub after: Option<String>,
    /// The file's text without driftgate's settings, to be saved beside it as a backup.
    pub(crate) backup: Option<String>,
    /// Whether the agent has telemetry settings of the user's own, which the edit leaves alone.
    pub keeps_own_telemetry: bool,
    /// Whether the edit keeps the hooks but removes telemetry that an earlier `setup` added.
    pub drops_telemetry: bool,
}

impl Change {
    /// Whether the edit changes anything.
    pub fn is_needed(&self) -> bool {
        self.before != self.after
    }

    /// Makes the edit, and returns the path of the backup if it made one.
    pub fn apply(&self) -> Result<Option<PathBuf>> {
        let backup = backup_of(&self.path);
        if let Some(text) = &self.backup {
            write(&backup, text, &self.path)?;
        }
        match &self.after {
            Some(text) => write(&self.path, text, &self.path)?,
            None => delete(&self.path)?,
        }
        if self.after.is_some() && read(&backup)? == self.after {
            delete(&backup)?;
            return Ok(None);
        }
        Ok(self.backup.is_some().then_some(backup))
    }
}

/// A file's text, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(failed_to("read", path)),
    }
}

/// A file's text as an agent sees it: a file that cannot be read counts as empty.
pub(crate) fn read_or_empty(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The path with its links resolved, which is how the agents look up whether a folder is trusted.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

pub(crate) fn backup_of(path: &Path) -> PathBuf {
    path.with_added_extension("driftgate-backup")
}

/// Replaces a file, or the file that a link points to. It gets the owner and permissions of `like`,
/// if that exists.
pub(crate) fn write(path: &Path, text: &str, like: &Path) -> Result<()> {
    let dangling = || Some(path.parent()?.join(path.read_link().ok()?));
    let target = path.canonicalize().ok().or_else(dangling).unwrap_or_else(|| path.to_owned());
    let replace = || {
        let folder = target.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        if let Ok(original) = like.metadata() {
            // Only root can change the owner, but only root writes other users' files, so a failure is ignored.
            #[cfg(unix)]
            let _ = {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(file.as_file(), Some(original.uid()), Some(original.gid()))
            };
            file.as_file().set_permissions(original.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(&target).map(drop).map_err(|error| error.error)
    };
    replace().map_err(failed_to("write", path))
}

fn delete(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(failed_to("delete", path))
}

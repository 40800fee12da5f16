//! One of the user's files, changed all at once or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Result, failed_to};

/// `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(failed_to("read", path)),
    }
}

pub(super) fn backup_of(path: &Path) -> PathBuf {
    path.with_added_extension("driftgate-backup")
}

/// Replaces what a link points to, and not the link. The file gets the permissions of `like`, if that exists.
pub(crate) fn write(path: &Path, text: &str, like: &Path) -> Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let replace = || {
        let folder = target.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        if let Ok(original) = like.metadata() {
            file.as_file().set_permissions(original.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(&target).map(drop).map_err(|error| error.error)
    };
    replace().map_err(failed_to("write", path))
}

pub(super) fn delete(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(failed_to("delete", path))
}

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

/// Replaces what a link points to, and not the link. The file gets the owner and permissions of `like`, if that exists.
pub(crate) fn write(path: &Path, text: &str, like: &Path) -> Result<()> {
    let dangling = || Some(path.parent()?.join(path.read_link().ok()?));
    let target = path.canonicalize().ok().or_else(dangling).unwrap_or_else(|| path.to_owned());
    let replace = || {
        let folder = target.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        if let Ok(original) = like.metadata() {
            // Only root may, and only root needs to.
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

pub(super) fn delete(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(failed_to("delete", path))
}

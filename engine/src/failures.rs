//! Logs each failure of a hook to get a decision. The log is a separate file, as the store may be the cause.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use driftgate_api::doctor::GateFailures;
use driftgate_model::Time;

use crate::location::Location;

/// Past this size the log is rotated.
const MAX_BYTES: u64 = 1 << 20;

fn path(store: &Path) -> PathBuf {
    store.with_extension("gate.log")
}

/// Adds a line to the failure log, which lies beside the file `store`.
pub fn append(store: &Path, now: Time, message: &str) -> io::Result<()> {
    let path = path(store);
    if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        fs::rename(&path, path.with_extension("old.log"))?;
    }
    let (mut folder, mut file) = (fs::DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    folder.recursive(true).create(path.parent().unwrap_or(Path::new("")))?;
    let line = format!("{now} {}\n", message.replace(char::is_control, " "));
    file.append(true).create(true).open(path)?.write_all(line.as_bytes())
}

/// What the log beside this store holds, if there is one.
pub fn summary(store: &Location) -> Option<GateFailures> {
    let path = path(&store.anchor()?);
    let log = fs::read_to_string(&path).ok()?;
    Some(GateFailures { path, count: log.lines().count(), last: log.lines().last()?.to_owned() })
}

//! Makes the fresh working copy that one attempt at a task runs in.

#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::{symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

fn failed_to(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error + use<> {
    let what = format!("cannot {verb} {}", path.display());
    move |cause| io::Error::new(cause.kind(), format!("{what}: {cause}"))
}

/// Every path in a folder, with the time that it was last written. Any change there gives another list.
pub fn listing(folder: &Path) -> Vec<(PathBuf, Option<SystemTime>)> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    // Hidden folders are skipped: agents keep their state there, and git rewrites its index even when only reading.
    let is_work = |entry: &DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || !(is_hidden && entry.file_type().is_dir())
    };
    let written =
        |entry: &DirEntry| entry.metadata().ok().filter(|it| !it.is_dir())?.modified().ok();
    entries
        .filter_entry(is_work)
        .flatten()
        .map(|entry| (entry.path().to_owned(), written(&entry)))
        .collect()
}

/// Copies a folder as it is, uncommitted changes included, except the paths that `leaves_out` picks.
pub fn copy(from: &Path, to: &Path, leaves_out: impl Fn(&Path) -> bool) -> io::Result<()> {
    let from = dunce::canonicalize(from).map_err(failed_to("read", from))?;
    // In a worktree, `.git` is a file that points to the real repository. It is left out, or an agent
    // in the copy would commit there.
    let is_wanted = |entry: &DirEntry| {
        let is_git_file = entry.file_name() == ".git" && !entry.file_type().is_dir();
        entry.depth() == 0 || !(leaves_out(entry.path()) || is_git_file)
    };
    for entry in WalkDir::new(&from).into_iter().filter_entry(is_wanted) {
        let entry = entry
            .map_err(|error| failed_to("read", error.path().unwrap_or(&from))(error.into()))?;
        let (source, kind) = (entry.path(), entry.file_type());
        let target = to.join(source.strip_prefix(&from).unwrap_or(source));
        let copied = if kind.is_dir() {
            fs::create_dir_all(target)
        } else if kind.is_symlink() {
            #[cfg(windows)]
            let symlink = if source.is_dir() { symlink_dir } else { symlink_file };
            // An absolute link into the original would let an attempt change it, so it is redirected.
            fs::read_link(source).and_then(|link| match link.strip_prefix(&from) {
                Ok(inside) => symlink(to.join(inside), target),
                Err(_) => symlink(link, target),
            })
        } else if kind.is_file() {
            fs::copy(source, target).map(drop)
        } else {
            Ok(())
        };
        copied.map_err(failed_to("copy", source))?;
    }
    Ok(())
}

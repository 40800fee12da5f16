//! Makes the fresh working copy that one attempt at a task runs in.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

fn failed_to(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error + use<> {
    let what = format!("cannot {verb} {}", path.display());
    move |cause| io::Error::new(cause.kind(), format!("{what}: {cause}"))
}

/// Copies a folder as it is, uncommitted changes included, except the paths that `leaves_out` picks.
pub fn copy(from: &Path, to: &Path, leaves_out: impl Fn(&Path) -> bool) -> io::Result<()> {
    let from = from.canonicalize().map_err(failed_to("read", from))?;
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
            // An absolute link into the original would let an attempt change it, so it is redirected.
            fs::read_link(source).and_then(|link| match link.strip_prefix(&from) {
                Ok(inside) => symlink(to.join(inside), target),
                Err(_) => symlink(&link, target),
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

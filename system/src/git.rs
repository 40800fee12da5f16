//! What git says of a working copy, uncommitted and untracked files included. The repository is left as it is.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::keys::keyless;

/// The files as they were when this was made.
pub struct Tree {
    pub root: PathBuf,
    /// It is the same for the same content, committed or not.
    pub id: String,
    objects: PathBuf,
    /// Holds an index and the new objects.
    scratch: TempDir,
}

impl Tree {
    pub fn of(folder: &Path, without: &[PathBuf]) -> Result<Self, String> {
        let places = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-path",
            "index",
            "--git-path",
            "objects",
        ];
        let places = output(keyless("git").args(places).current_dir(folder))?;
        let [root, index, objects] =
            <[PathBuf; 3]>::try_from(places.lines().map(PathBuf::from).collect::<Vec<_>>())
                .map_err(|_| "git is older than 2.31")?;
        // The temporary folder may be inside the working copy.
        let scratch = tempfile::tempdir()
            .and_then(|scratch| fs::write(scratch.path().join(".gitignore"), "*").map(|()| scratch))
            .map_err(|cause| format!("cannot create a temporary folder: {cause}"))?;
        let own = scratch.path().join("index");
        // By the index's time, git knows which files may have changed in the second in which that was written.
        if let Ok(time) = fs::metadata(&index).and_then(|index| index.modified()) {
            fs::copy(&index, &own)
                .and_then(|_| File::open(&own)?.set_modified(time))
                .map_err(|cause| format!("cannot copy git's index: {cause}"))?;
        }
        let mut tree = Self { root, id: String::new(), objects, scratch };
        tree.git(&["add", "--all"])?;
        for inside in without.iter().filter_map(|path| path.strip_prefix(&tree.root).ok()) {
            tree.git(&["update-index", "--force-remove", "--", &inside.to_string_lossy()])?;
        }
        tree.id = tree.git(&["write-tree"])?.trim().to_owned();
        Ok(tree)
    }

    /// Whether a file is text goes by its content, as the change could set attributes to hide itself.
    pub fn patch(&self, revision: &str) -> Result<String, String> {
        const NEXT_FILE: &str = "\ndiff --git ";
        let patch = self.diff(
            &["--text", "--no-color", "--no-ext-diff", "--no-textconv", "--unified=10"],
            revision,
        )?;
        let shown = |file: &str| match file.split_once("\n--- ") {
            Some((heading, body)) if body.contains('\0') && body.contains('\u{fffd}') => {
                format!("{heading}\nBinary files differ\n")
            }
            _ => file.to_owned(),
        };
        Ok(patch.split(NEXT_FILE).map(shown).collect::<Vec<_>>().join(NEXT_FILE))
    }

    /// A file that was moved is there under both names.
    pub fn changed(&self, revision: &str) -> Result<Vec<String>, String> {
        Ok(self
            .diff(&["--name-only", "--no-renames", "-z"], revision)?
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }

    /// A range is taken as it is. Otherwise it is all that has changed here since this branch left the revision.
    fn diff(&self, options: &[&str], revision: &str) -> Result<String, String> {
        let base = self
            .git(&["merge-base", "--end-of-options", revision, "HEAD"])
            .unwrap_or(revision.to_owned());
        let sides =
            if revision.contains("..") { vec![revision] } else { vec![base.trim(), &self.id] };
        self.git(&[&["diff"], options, &["--end-of-options"], &sides, &["--"]].concat())
    }

    fn git(&self, arguments: &[&str]) -> Result<String, String> {
        let own = self.scratch.path();
        let places = [
            ("GIT_INDEX_FILE", &*own.join("index")),
            ("GIT_OBJECT_DIRECTORY", own),
            ("GIT_ALTERNATE_OBJECT_DIRECTORIES", &self.objects),
        ];
        output(keyless("git").args(arguments).current_dir(&self.root).envs(places))
    }
}

/// The commit that a folder is at, if it is in a repository.
pub fn commit(folder: &Path) -> Option<String> {
    Some(
        output(keyless("git").args(["rev-parse", "--short=12", "HEAD"]).current_dir(folder))
            .ok()?
            .trim()
            .to_owned(),
    )
}

fn output(command: &mut Command) -> Result<String, String> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| format!("cannot start git: {cause}"))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(format!(
            "git says: {}",
            String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or_default()
        ))
    }
}

//! Asks git about a working copy, uncommitted and untracked files included, without changing it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::keys::keyless;

/// A snapshot of a working copy, kept as a git tree outside the repository.
pub struct Tree {
    /// The working copy's top folder.
    pub root: PathBuf,
    /// The tree's hash, which is the same for the same content, committed or not.
    pub id: String,
    /// The repository's own objects, which are only read.
    objects: PathBuf,
    /// Holds the snapshot's index, and the objects that the repository lacks.
    scratch: TempDir,
}

impl Tree {
    /// Takes a snapshot of the working copy that `folder` is in, leaving out the files in `without`.
    pub fn of(folder: &Path, without: &[PathBuf]) -> Result<Self, String> {
        let mut ask = keyless("git");
        ask.args(["rev-parse", "--path-format=absolute", "--show-toplevel"]);
        ask.args(["--git-path", "index", "--git-path", "objects"]).current_dir(folder);
        let paths: Vec<PathBuf> = output(&mut ask)?.lines().map(PathBuf::from).collect();
        let [root, index, objects] = paths.try_into().map_err(|_| "git is older than 2.31")?;
        // The temporary folder may be inside the working copy, so it gets a `.gitignore` that hides it from git.
        let scratch = tempfile::tempdir()
            .and_then(|scratch| fs::write(scratch.path().join(".gitignore"), "*").map(|()| scratch))
            .map_err(|cause| format!("cannot create a temporary folder: {cause}"))?;
        let own = scratch.path().join("index");
        // The copy keeps the index's modification time. Git needs that to notice a file that was edited
        // in the same second as the index was written.
        if let Ok(time) = fs::metadata(&index).and_then(|index| index.modified()) {
            fs::copy(&index, &own)
                .and_then(|_| File::options().write(true).open(&own)?.set_modified(time))
                .map_err(|cause| format!("cannot copy git's index: {cause}"))?;
        }
        let mut tree = Self { root, id: String::new(), objects, scratch };
        tree.git(&["add", "--all"])?;
        let without = without.iter().map(|path| dunce::simplified(path));
        for inside in without.filter_map(|path| path.strip_prefix(&tree.root).ok()) {
            tree.git(&["update-index", "--force-remove", "--", &inside.to_string_lossy()])?;
        }
        tree.id = tree.git(&["write-tree"])?.trim().to_owned();
        Ok(tree)
    }

    /// The changes since `revision`, as a patch. A file counts as binary only by its content, because
    /// a change could hide itself by marking files as binary in `.gitattributes`.
    pub fn patch(&self, revision: &str) -> Result<String, String> {
        const NEXT_FILE: &str = "\ndiff --git ";
        let options = ["--text", "--no-color", "--no-ext-diff", "--no-textconv", "--unified=10"];
        let patch = self.diff(&options, revision)?;
        let shown = |file: &str| match file.split_once("\n--- ") {
            Some((heading, body)) if body.contains('\0') && body.contains('\u{fffd}') => {
                format!("{heading}\nBinary files differ\n")
            }
            _ => file.to_owned(),
        };
        Ok(patch.split(NEXT_FILE).map(shown).collect::<Vec<_>>().join(NEXT_FILE))
    }

    /// The files that changed since `revision`. A file that was moved is listed under both names.
    pub fn changed(&self, revision: &str) -> Result<Vec<String>, String> {
        let names = self.diff(&["--name-only", "--no-renames", "-z"], revision)?;
        Ok(names.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Compares the snapshot with the commit where this branch left `revision`. If `revision` is a range,
    /// such as `a..b`, the two ends of that are compared instead.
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

/// The files of one commit, in a temporary folder.
pub struct Checkout {
    /// The revision, as the user named it.
    pub revision: String,
    /// The working copy's top folder.
    root: PathBuf,
    scratch: TempDir,
}

impl Checkout {
    /// Checks out a revision of the repository that `folder` is in. Its working copy and index stay as they are.
    pub fn of(folder: &Path, revision: &str) -> Result<Self, String> {
        let root =
            output(keyless("git").args(["rev-parse", "--show-toplevel"]).current_dir(folder))?;
        // The root is made canonical because `place_of` compares it with canonical paths.
        let root = dunce::canonicalize(root.trim_end_matches('\n'))
            .map_err(|cause| format!("cannot read the repository's top folder: {cause}"))?;
        // An empty `.git` folder marks the repository's root, so that no search for a config goes above it.
        let scratch = tempfile::tempdir()
            .and_then(|scratch| fs::create_dir(scratch.path().join(".git")).map(|()| scratch))
            .map_err(|cause| format!("cannot create a temporary folder: {cause}"))?;
        let git = |arguments: &[&str]| {
            let index = scratch.path().join(".git/index");
            output(keyless("git").args(arguments).current_dir(&root).env("GIT_INDEX_FILE", index))
        };
        git(&["read-tree", "--no-sparse-checkout", "--end-of-options", revision])?;
        git(&["checkout-index", "--all", &format!("--prefix={}/", scratch.path().display())])?;
        Ok(Self { revision: revision.to_owned(), root, scratch })
    }

    /// Where a path of the working copy lies in the checkout. `None` if it is outside the repository.
    pub fn place_of(&self, path: &Path) -> Option<PathBuf> {
        // Only the parent is resolved: the file may be gone, or be a link made by the change under test.
        let path = std::path::absolute(path).ok()?;
        let path = dunce::canonicalize(path.parent()?).ok()?.join(path.file_name()?);
        Some(self.scratch.path().join(path.strip_prefix(&self.root).ok()?))
    }

    /// Where a path of the checkout lies in the working copy.
    pub fn original_of(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.scratch.path())
            .map_or(path.to_owned(), |inside| self.root.join(inside))
    }
}

/// The commit that a folder is at, if it is in a repository.
pub fn commit(folder: &Path) -> Option<String> {
    let hash = output(keyless("git").args(["rev-parse", "--short=12", "HEAD"]).current_dir(folder));
    Some(hash.ok()?.trim().to_owned())
}

fn output(command: &mut Command) -> Result<String, String> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| format!("cannot start git: {cause}"))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("git says: {}", stderr.lines().last().unwrap_or_default()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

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

/// One file of a git tree.
pub struct Blob {
    /// Its path from the repository's top folder.
    pub path: String,
    /// Its size in bytes.
    pub size: usize,
    id: String,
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

    /// The files at the later end of the changes since `revision`: the snapshot's, or those of a range's end.
    /// Links and submodules are left out.
    pub fn files(&self, revision: &str) -> Result<Vec<Blob>, String> {
        let end = match revision.rsplit_once("..") {
            Some((_, "")) => "HEAD",
            Some((_, end)) => end,
            None => &self.id,
        };
        let mut list = self.command(&["ls-tree", "-r", "-l", "-z", "--end-of-options", end]);
        // A partial clone would otherwise download each file that it lacks, only to learn its size.
        let listing = output(list.env("GIT_NO_LAZY_FETCH", "1"))?;
        let blob = |entry: &str| {
            let (about, path) = entry.split_once('\t')?;
            let ["100644" | "100755", _, id, size] = Vec::from_iter(about.split_whitespace())[..]
            else {
                return None;
            };
            Some(Blob { path: path.to_owned(), size: size.parse().ok()?, id: id.to_owned() })
        };
        Ok(listing.split_terminator('\0').filter_map(blob).collect())
    }

    /// The text of each of these files.
    pub fn read(&self, blobs: &[&Blob]) -> Result<Vec<String>, String> {
        let list = self.scratch.path().join("wanted");
        let ids = String::from_iter(blobs.iter().flat_map(|blob| [&blob.id, "\n"]));
        let ids = fs::write(&list, ids)
            .and_then(|()| File::open(&list))
            .map_err(|cause| format!("cannot write a temporary file: {cause}"))?;
        let bytes = bytes_of(self.command(&["cat-file", "--batch="]).stdin(ids))?;
        // Each file's content stands between two line breaks.
        let mut rest = &bytes[..];
        let text = |blob: &&Blob| {
            let (own, later) = rest.split_at_checked(blob.size + 2)?;
            rest = later;
            Some(String::from_utf8_lossy(&own[1..=blob.size]).into_owned())
        };
        blobs.iter().map(text).collect::<Option<_>>().ok_or("git lacks a file's content".to_owned())
    }

    /// When the commit was made that the changes since `revision` start from, in seconds since 1970.
    pub fn base_time(&self, revision: &str) -> Option<i64> {
        let start = revision.split("..").next().filter(|start| !start.is_empty());
        let base = self.base(start.unwrap_or("HEAD"));
        self.git(&["log", "-1", "--format=%ct", "--end-of-options", &base])
            .ok()?
            .trim()
            .parse()
            .ok()
    }

    /// The commit at which this branch left `revision`.
    fn base(&self, revision: &str) -> String {
        let base = self.git(&["merge-base", "--end-of-options", revision, "HEAD"]);
        base.as_deref().unwrap_or(revision).trim().to_owned()
    }

    /// Compares the snapshot with the commit where this branch left `revision`. If `revision` is a range,
    /// such as `a..b`, the two ends of that are compared instead.
    fn diff(&self, options: &[&str], revision: &str) -> Result<String, String> {
        let base = self.base(revision);
        let sides = if revision.contains("..") { vec![revision] } else { vec![&*base, &self.id] };
        self.git(&[&["diff"], options, &["--end-of-options"], &sides, &["--"]].concat())
    }

    fn git(&self, arguments: &[&str]) -> Result<String, String> {
        output(&mut self.command(arguments))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let own = self.scratch.path();
        let places = [
            ("GIT_INDEX_FILE", &*own.join("index")),
            ("GIT_OBJECT_DIRECTORY", own),
            ("GIT_ALTERNATE_OBJECT_DIRECTORIES", &self.objects),
        ];
        let mut git = keyless("git");
        git.args(arguments).current_dir(&self.root).envs(places);
        git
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

/// The folder in which git keeps the repository that `folder` is in. All of its worktrees share it.
pub fn own_folder(folder: &Path) -> Option<PathBuf> {
    let arguments = ["rev-parse", "--path-format=absolute", "--git-common-dir"];
    let path = output(keyless("git").args(arguments).current_dir(folder)).ok()?;
    Some(path.trim_end_matches('\n').into())
}

fn output(command: &mut Command) -> Result<String, String> {
    Ok(String::from_utf8_lossy(&bytes_of(command.stdin(Stdio::null()))?).into_owned())
}

fn bytes_of(command: &mut Command) -> Result<Vec<u8>, String> {
    let output = command.output().map_err(|cause| format!("cannot start git: {cause}"))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("git says: {}", stderr.lines().last().unwrap_or_default()));
    }
    Ok(output.stdout)
}

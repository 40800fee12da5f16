//! Finds the files that a grader depends on, and computes their digests.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use driftgate_model::Digest;
use globset::Glob;
use walkdir::{DirEntry, WalkDir};

use super::super::task::Step;
use super::{Call, SHELLS, calls};

/// A workspace path that contains one of these words belongs to the grader. Any other path is code under test.
const OF_GRADERS: [&str; 7] = ["test", "spec", "check", "grade", "verif", "expect", "golden"];
/// Folders of generated files, which running a grader may change. They are skipped, as are hidden files.
const CACHES: [&str; 3] = ["__pycache__", "node_modules", "target"];
/// The extensions of files that a grader's script may load.
const SOURCES: [&str; 8] = ["sh", "bash", "py", "js", "mjs", "ts", "rb", "pl"];

/// The digests of the files and folders that a grader names, by their paths in the suite's folder or the workspace.
pub(in crate::suite) fn files(
    grader: &Step,
    task: &str,
    workspace: Option<&Path>,
) -> BTreeMap<String, Digest> {
    let mut found = BTreeMap::new();
    let mut note = |path: &Path, top: &Path, digest: Option<Digest>| {
        let name = path.strip_prefix(top).unwrap_or(path).display().to_string();
        found.extend(digest.map(|digest| (name, digest)));
    };
    for Call { words, folder } in calls(grader, task) {
        let Some(program) = words.first().filter(|program| *program != "cd") else { continue };
        let top = workspace.filter(|_| folder.is_relative()).unwrap_or(&grader.suite_dir);
        if let Some((file, digest)) = recipes(program, &top.join(&folder)) {
            note(&file, top, Some(digest));
        }
        let script = usize::from(SHELLS.contains(&program.as_str()));
        for (at, word) in words.iter().enumerate() {
            // This takes the path from `--config=PATH`, and from pytest's `PATH::test`.
            let word =
                word.split_once('=').filter(|_| word.starts_with('-')).map_or(&**word, |it| it.1);
            let path = folder.join(word.split("::").next().unwrap_or(word));
            if path.strip_prefix(&grader.suite_dir).is_ok_and(|it| it.file_name().is_some()) {
                for file in with_what_they_load(matches(&path)) {
                    note(&file, &grader.suite_dir, content(&file));
                }
            } else if let Some(top) = workspace.filter(|_| path.is_relative()) {
                let name = path.to_string_lossy().to_lowercase();
                let is_script = at == script && name.ends_with(".sh");
                if is_script
                    || OF_GRADERS.iter().any(|sign| name.contains(sign))
                        && (at > 0 || word.contains('/'))
                {
                    matches(&top.join(&path))
                        .iter()
                        .for_each(|file| note(file, top, content(file)));
                }
            }
        }
    }
    found
}

/// The file that defines a task runner's commands, such as a `Makefile`, and the digest of those commands.
fn recipes(program: &str, folder: &Path) -> Option<(PathBuf, Digest)> {
    let name = match program {
        "make" => "Makefile",
        "just" => "justfile",
        "npm" | "pnpm" | "yarn" | "bun" => "package.json",
        _ => return None,
    };
    let file = folder.join(name);
    let bytes = fs::read(&file).ok()?;
    // Hash only the `scripts` of a `package.json`, as its dependencies are part of the code under test.
    let package = serde_json::from_slice::<serde_json::Value>(&bytes);
    Some((file, package.map_or(Digest::of(&bytes), |it| Digest::of(it["scripts"].to_string()))))
}

/// The path itself, or the paths that a `*` in its last part stands for.
fn matches(path: &Path) -> Vec<PathBuf> {
    let pattern = path.file_name().map(|name| name.to_string_lossy()).filter(|it| it.contains('*'));
    let Some(Ok(glob)) = pattern.map(|pattern| Glob::new(&pattern)) else {
        return vec![path.to_owned()];
    };
    let matcher = glob.compile_matcher();
    beside(path)
        .into_iter()
        .filter(|it| it.file_name().is_some_and(|name| matcher.is_match(name)))
        .collect()
}

fn beside(path: &Path) -> Vec<PathBuf> {
    let entries = path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
    entries
        .flatten()
        .filter(|it| is_source_name(&it.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect()
}

fn is_source_name(name: &str) -> bool {
    !name.starts_with('.') && !CACHES.contains(&name)
}

/// Adds the scripts in the same folder that these files source or import, directly or indirectly.
fn with_what_they_load(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    let is_script =
        |path: &Path| path.extension().is_some_and(|it| SOURCES.iter().any(|known| it == *known));
    let mut at = 0;
    while let Some(file) = files.get(at).cloned() {
        at += 1;
        let Some(Ok(text)) = is_script(&file).then(|| fs::read_to_string(&file)) else { continue };
        for other in beside(&file).into_iter().filter(|other| is_script(other)) {
            let stem = other.file_stem().unwrap_or_default().to_string_lossy();
            let uses = [format!("/{stem}"), format!("import {stem}"), format!("from {stem} ")];
            if uses.iter().any(|it| text.contains(it)) && !files.contains(&other) {
                files.push(other);
            }
        }
    }
    files
}

/// The digest of a file, or of all the files in a folder. `None` if there is none.
fn content(path: &Path) -> Option<Digest> {
    let is_source =
        |it: &DirEntry| it.depth() == 0 || is_source_name(&it.file_name().to_string_lossy());
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_source);
    let digests = entries.flatten().filter(|entry| entry.path().is_file()).filter_map(|entry| {
        let name = entry.path().strip_prefix(path).ok()?.to_string_lossy().into_owned();
        Some(Digest::of(name).and(fs::read(entry.path()).ok()?))
    });
    digests.reduce(Digest::and_digest)
}

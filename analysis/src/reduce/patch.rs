//! Lists the files that a patch touches, in `apply_patch` form or as a unified diff.

use driftgate_model::fact::{Access, Touch};

use super::limits;
use super::touch::touch;

pub(super) fn is_patch(text: &str) -> bool {
    text.contains("*** Begin Patch")
}

pub(super) fn touches(patch: &str, cwd: Option<&str>) -> Vec<Touch> {
    let mut touches: Vec<Touch> = Vec::new();
    for (header, file) in
        patch.lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(": "))
    {
        if touches.len() >= limits::TOUCHES {
            break;
        }
        let access = match (header, touches.last()) {
            ("Add File", _) => Access::Write,
            ("Update File", _) => Access::Edit,
            ("Delete File", _) => Access::Delete,
            ("Move to", Some(moved)) => {
                touches.push(Touch { access: Access::CopyFrom, path: moved.path.clone() });
                Access::CopyTo
            }
            _ => continue,
        };
        let touch = touch(access, file.trim(), cwd);
        if !touches.contains(&touch) {
            touches.push(touch);
        }
    }
    if touches.is_empty() {
        touches.push(Touch { access: Access::Edit, path: None });
    }
    touches
}

pub(super) fn diff_touches(diff: &str, cwd: Option<&str>) -> Vec<Touch> {
    fn name<'a>(line: &'a str, marker: &str, side: &str) -> Option<&'a str> {
        let name = line.strip_prefix(marker)?.split('\t').next()?.trim();
        Some(name.strip_prefix(side).unwrap_or(name))
    }
    let pairs = diff.lines().zip(diff.lines().skip(1));
    let names =
        pairs.filter_map(|(old, new)| Some((name(old, "--- ", "a/")?, name(new, "+++ ", "b/")?)));
    names
        .take(limits::TOUCHES)
        .map(|names| match names {
            ("/dev/null", new) => touch(Access::Write, new, cwd),
            (old, "/dev/null") => touch(Access::Delete, old, cwd),
            (_, new) => touch(Access::Edit, new, cwd),
        })
        .collect()
}

//! The few words that stand for a tool call in a timeline.

use std::collections::HashSet;

use driftgate_analysis::reduce::editing_program;
use driftgate_model::fact::Access;
use driftgate_model::text;

use super::steps::FileTouch;

/// The call's command, or its files if it edits any or has no command.
///
/// At most `max_files` are named, each once, and those that were edited unread come first.
pub(super) fn of_call(detail: Option<&str>, files: &[FileTouch], max_files: usize) -> String {
    let mut shown: Vec<&FileTouch> =
        files.iter().filter(|file| detail.is_none() || file.access.is_edit()).collect();
    shown.retain(|file| file.access != Access::CopyFrom);
    shown.sort_by_key(|file| !file.unread);
    let mut seen = HashSet::new();
    shown.retain(|file| seen.insert(&file.path));
    let names = text::list(shown.iter().map(|file| file.path.as_str()), max_files);
    match detail {
        Some(command) if shown.is_empty() => command.to_owned(),
        // A stored command may be cut off before the program that edits.
        Some(command) => {
            format!("{} → {names}", editing_program(command).as_deref().unwrap_or("…"))
        }
        None => names,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_edit_names_its_program_and_each_file_once() {
        let files = ["a", "b", "a"].map(|path| FileTouch {
            path: path.to_owned(),
            access: Access::Edit,
            unread: false,
        });
        assert_eq!(
            of_call(Some("cd src && sed -i *** a b; sed -i *** a"), &files, 2),
            "sed → a, b"
        );
    }
}

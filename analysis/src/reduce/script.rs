//! Guesses what a code-mode script does, for when the log has no record of the calls inside it.

use std::sync::LazyLock;

use driftgate_model::fact::{Effects, Pace};
use regex::Regex;

use super::{patch, shell};

/// The effects of the commands and patches that stand in the script as literals, and the first command.
pub(super) fn effects(script: &str, cwd: Option<&str>) -> (Effects, Option<String>) {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(\b(?:cmd|command)"?\s*:\s*)?("(?:[^"\\]|\\.)*"|`[^`]*`|'[^'\n]*')"#)
            .expect("a valid pattern")
    });
    let (mut all, mut first_command) = (Effects::default(), None);
    let (mut after_key, mut waits) = (false, shell::sleeps(script));
    for found in LITERAL.captures_iter(script) {
        let literal = &found[2];
        let is_command = after_key || found.get(1).is_some();
        after_key = matches!(literal, "\"cmd\"" | "\"command\"");
        let text = serde_json::from_str(literal)
            .unwrap_or_else(|_| literal[1..literal.len() - 1].to_owned());
        if is_command {
            let effects = shell::effects(&text, cwd);
            all.touches.extend(effects.touches);
            all.searches += effects.searches;
            all.runs |= effects.runs;
            all.changes_files |= effects.changes_files;
            waits |= effects.pace == Pace::Waits;
            first_command.get_or_insert(text);
        } else if patch::is_patch(&text) {
            all.touches.extend(patch::touches(&text, cwd));
            all.runs = false;
        }
    }
    all.pace = if waits { Pace::Waits } else { Pace::Once };
    (all, first_command)
}

pub(super) fn only_polls(script: &str) -> bool {
    let mut calls = script.split("tools.").skip(1).peekable();
    calls.peek().is_some() && calls.all(|call| call.starts_with("write_stdin("))
}

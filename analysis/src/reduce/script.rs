//! Guesses what a script that calls tools (code mode) does, for when the log has no record of the calls inside it.

use std::ops::Range;
use std::sync::LazyLock;

use driftgate_model::fact::{Effects, NoMatch, Pace};
use regex::Regex;

use super::shell::{self, CheckWalk, Dialect};
use super::{limits, patch};

/// A string in a script.
pub(super) struct Literal {
    pub place: Range<usize>,
    pub text: String,
    /// Whether the string is the value of a `cmd` or `command` key.
    pub is_command: bool,
}

pub(super) fn literals(script: &str) -> impl Iterator<Item = Literal> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(\b(?:cmd|command)"?\s*:\s*)?("(?:[^"\\]|\\.)*"|`[^`]*`|'[^'\n]*')"#)
            .expect("a valid pattern")
    });
    let mut after_key = false;
    LITERAL.captures_iter(script).filter_map(move |found| {
        let place = found.get(2)?.range();
        let literal = &found[2];
        let is_command = after_key || found.get(1).is_some();
        after_key = matches!(literal, "\"cmd\"" | "\"command\"");
        let text = serde_json::from_str(literal)
            .unwrap_or_else(|_| literal[1..literal.len() - 1].to_owned());
        Some(Literal { place, text, is_command })
    })
}

/// The effects of the commands and patches that appear in the script as string literals, and a list of the commands.
pub(super) fn effects(
    script: &str,
    cwd: Option<&str>,
    checks: &mut CheckWalk,
) -> (Effects, Vec<String>) {
    let mut all = Effects::default();
    let mut commands = Vec::new();
    let mut waits = shell::sleeps(script);
    for Literal { text, is_command, .. } in literals(script) {
        if is_command {
            let effects = shell::effects(&text, Dialect::Posix, cwd, checks);
            all.touches.extend(effects.touches);
            all.searches += effects.searches;
            all.runs |= effects.runs;
            all.changes_files |= effects.changes_files;
            waits |= effects.pace == Pace::Waits;
            // The script's exit code can be read as a command's only if the script has no other command.
            all.no_match = if commands.is_empty() { effects.no_match } else { NoMatch::Never };
            commands.push(text);
        } else if patch::is_patch(&text) {
            all.touches.extend(patch::touches(&text, cwd));
            all.runs = false;
        }
        all.touches.truncate(limits::TOUCHES);
    }
    all.pace = if waits { Pace::Waits } else { Pace::Once };
    (all, commands)
}

pub(super) fn only_polls(script: &str) -> bool {
    let mut calls = script.split("tools.").skip(1).peekable();
    calls.peek().is_some() && calls.all(|call| call.starts_with("write_stdin("))
}

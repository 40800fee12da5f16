//! Analyses a grader's command without running it: whether it can start, and which files it depends on.

mod files;
mod start;

use std::path::PathBuf;

use driftgate_analysis::reduce::simple_commands;

pub(super) use self::files::files;
pub(super) use self::start::obstacle;
use super::task::Step;

const SHELLS: [&str; 5] = ["sh", "/bin/sh", "bash", "/bin/bash", "zsh"];

/// One program that a grader starts.
struct Call {
    /// The program and its arguments, without leading `NAME=value` assignments or wrappers such as `env` and `timeout`.
    words: Vec<String>,
    /// The folder that the program starts in, either absolute or relative to the root of the working copy.
    folder: PathBuf,
}

/// The programs that a grader starts, in order, with the suite's folder and the task's name filled in.
fn calls(grader: &Step, task: &str) -> Vec<Call> {
    let suite_dir = grader.suite_dir.to_string_lossy();
    let fill = |word: &String| {
        let values = [("DRIFTGATE_SUITE_DIR", &*suite_dir), ("DRIFTGATE_TASK", task)];
        values.into_iter().fold(word.clone(), |word, (name, value)| {
            word.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
        })
    };
    let (mut calls, mut folder) = (Vec::new(), PathBuf::new());
    let mut pending = vec![grader.words("")];
    while let Some(words) = pending.pop() {
        let words = unwrapped(&words);
        if let Some(line) = shell_line(words) {
            pending.extend(simple_commands(line).into_iter().rev());
            continue;
        }
        let words: Vec<String> = words.iter().map(fill).collect();
        let target = words.get(1).filter(|_| words[0] == "cd").cloned();
        calls.push(Call { words, folder: folder.clone() });
        folder.extend(target);
    }
    calls
}

fn unwrapped(words: &[String]) -> &[String] {
    match words {
        [first, rest @ ..] if first.contains('=') && !first.starts_with(['/', '.']) => {
            unwrapped(rest)
        }
        [first, next, ..] if next.starts_with('-') || first.is_empty() => words,
        [first, rest @ ..] if first == "exec" || first == "env" => unwrapped(rest),
        [first, _, rest @ ..] if first == "timeout" => unwrapped(rest),
        _ => words,
    }
}

/// The line in `bash -c LINE`.
fn shell_line(words: &[String]) -> Option<&String> {
    let is_flag =
        |word: &String| word.starts_with('-') && !word.starts_with("--") && word.ends_with('c');
    let at = words.iter().position(is_flag).filter(|_| SHELLS.contains(&words[0].as_str()))?;
    words.get(at + 1)
}

//! Reads a grader's command without running it: whether it can start, and which files it rests on.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use driftgate_analysis::reduce::simple_commands;
use driftgate_config::Command;
use driftgate_model::Digest;
use walkdir::{DirEntry, WalkDir};

use super::task::{Step, Task};

/// Programs whose first argument is the script to run.
const INTERPRETERS: [&str; 8] = ["sh", "bash", "zsh", "python", "python3", "node", "ruby", "perl"];
/// Commands that install nothing and decide nothing, so the program after them must be there already.
const INERT: [&str; 10] = ["cd", "cp", "mv", "rm", "mkdir", "touch", "echo", "cat", "grep", "set"];
/// Folders that running a grader fills, beside the hidden ones.
const CACHES: [&str; 3] = ["__pycache__", "node_modules", "target"];

/// The words of each command that a grader runs, with the suite's folder and the task's name filled in.
fn commands(grader: &Step, task: &str) -> Vec<Vec<String>> {
    let of_line = |line: &str| {
        let folder = grader.suite_dir.to_string_lossy();
        let fill = |word: String| {
            let values = [("DRIFTGATE_SUITE_DIR", &*folder), ("DRIFTGATE_TASK", task)];
            values.into_iter().fold(word, |word, (name, value)| {
                word.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
            })
        };
        let commands = simple_commands(line).into_iter();
        commands.map(|words| words.into_iter().map(fill).collect()).collect()
    };
    match (&grader.command, grader.words("").as_slice()) {
        (Command::Line(line), _) => of_line(line),
        (Command::Words(_), [shell, flag, line, ..]) if shell.ends_with("sh") && flag == "-c" => {
            of_line(line)
        }
        (Command::Words(_), words) => vec![words.to_vec()],
    }
}

/// The digests of the files that a grader names, in the suite's folder or the workspace, by their paths there.
/// A folder counts only in the suite's own: one in the workspace is what the agent works on.
pub(super) fn files(
    grader: &Step,
    task: &str,
    workspace: Option<&Path>,
) -> BTreeMap<String, Digest> {
    let mut found = BTreeMap::new();
    // A path from the top of the working copy, or an absolute one.
    let mut folder = PathBuf::new();
    for words in commands(grader, task) {
        if let [program, target] = words.as_slice()
            && program == "cd"
        {
            folder.push(target);
            continue;
        }
        for word in &words {
            // This takes the path from `--config=PATH`, and from pytest's `PATH::test`.
            let word = word.rsplit('=').next().and_then(|it| it.split("::").next()).unwrap_or(word);
            let path = folder.join(word.trim_end_matches("/*"));
            let (name, path) = match (path.strip_prefix(&grader.suite_dir), workspace) {
                (Ok(inside), _) if inside.file_name().is_some() => (inside, path.clone()),
                (Err(_), Some(top)) if path.is_relative() && top.join(&path).is_file() => {
                    (&*path, top.join(&path))
                }
                _ => continue,
            };
            found.extend(content(&path).map(|digest| (name.display().to_string(), digest)));
        }
    }
    found
}

/// The digest of a file, or of all the files in a folder. `None` if there is none.
fn content(path: &Path) -> Option<Digest> {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || CACHES.contains(&&*name))
    };
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_source);
    let digests = entries.flatten().filter(|entry| entry.path().is_file()).filter_map(|entry| {
        let name = entry.path().strip_prefix(path).ok()?.to_string_lossy().into_owned();
        Some(Digest::of(name).and(fs::read(entry.path()).ok()?))
    });
    digests.reduce(Digest::and_digest)
}

/// Why a grader will not start whatever the agent does, if that is plain before any attempt.
pub(super) fn obstacle(task: &Task) -> Option<String> {
    let written = task.grader.command.to_string();
    let commands = commands(&task.grader, &task.name);
    if commands.iter().all(Vec::is_empty) {
        return Some("it is empty".to_owned());
    }
    // A line with a fallback or a function of its own may well name a program that is not there.
    if written.contains("||") || written.contains("()") {
        return None;
    }
    for (at, words) in commands.iter().enumerate() {
        let (program, arguments) = words.split_first()?;
        if program.contains(['$', '=']) {
            return None;
        }
        let script = arguments.first().filter(|it| {
            INTERPRETERS.contains(&program.as_str()) && !it.starts_with('-') && !it.contains('$')
        });
        let cause = if program.contains('/') {
            missing_file(task, program, at == 0).or_else(|| unrunnable(task, program, at == 0))
        } else if task.setup.is_none() && !is_known(&task.grader, program) {
            Some(format!("there is no program `{program}` on PATH"))
        } else {
            script.and_then(|script| missing_file(task, script, at == 0))
        };
        if cause.is_some() || !INERT.contains(&program.as_str()) {
            return cause;
        }
    }
    None
}

/// Where a file that the grader runs lies before any attempt, unless an earlier command or the agent may make it.
fn place(task: &Task, name: &str, is_first: bool) -> Option<PathBuf> {
    let path = Path::new(name);
    if path.starts_with(&task.grader.suite_dir) {
        return Some(path.to_owned());
    }
    let is_asked_for = task.prompt.contains(&*path.file_name()?.to_string_lossy());
    let is_fixed = is_first && task.setup.is_none() && !is_asked_for;
    // With no workspace, the attempt starts in an empty folder, where no relative path leads anywhere.
    is_fixed.then(|| task.workspace.as_deref().unwrap_or(Path::new("/dev/null")).join(path))
}

fn missing_file(task: &Task, name: &str, is_first: bool) -> Option<String> {
    place(task, name, is_first).filter(|path| !path.exists())?;
    let advice = if Path::new(name).is_absolute() {
        String::new()
    } else if name.contains("{suite_dir}") {
        "; in a line for sh, write $DRIFTGATE_SUITE_DIR".to_owned()
    } else if task.grader.suite_dir.join(name).exists() {
        format!(" in the workspace; the one beside the suite is $DRIFTGATE_SUITE_DIR/{name}")
    } else {
        format!(" in the workspace; if the agent is to make it, begin with `test -e {name} &&`")
    };
    Some(format!("there is no {name}{advice}"))
}

fn unrunnable(task: &Task, name: &str, is_first: bool) -> Option<String> {
    let path = place(task, name, is_first)?;
    let is_runnable =
        shell_agrees(&task.grader, r#"[ -f "$1" ] && [ -x "$1" ]"#, &path.to_string_lossy());
    (!is_runnable).then(|| format!("{name} is not executable"))
}

/// Whether the shell knows this name, as a program on the grader's PATH, a builtin or a keyword.
fn is_known(grader: &Step, program: &str) -> bool {
    shell_agrees(grader, r#"command -v -- "$1""#, program)
}

fn shell_agrees(grader: &Step, test: &str, argument: &str) -> bool {
    let mut shell = Command::Line(test.to_owned()).in_folder(&grader.suite_dir);
    let output = shell.args(["sh", argument]).envs(&grader.env).output();
    output.is_ok_and(|output| output.status.success())
}

//! Checks, before any attempt, for faults that would stop a grader from starting whatever the agent does.

use std::fs;
use std::path::{Path, PathBuf};

use driftgate_config::Command;

use super::super::task::Task;
use super::{Call, SHELLS, calls, shell_line};

/// Programs besides the shells whose first argument is the script to run.
const INTERPRETERS: [&str; 4] = ["python", "python3", "ruby", "perl"];
/// Commands that neither install anything nor decide the grade, so the check can go on to the command after them.
const INERT: [&str; 10] = ["cd", "set", "echo", "cat", "grep", "rm", "cp", "mv", "mkdir", "touch"];
/// The `INERT` commands that cannot create a file.
const READ_ONLY: [&str; 2] = ["cd", "set"];

/// Why the grader cannot start, or `None` if no obstacle is evident.
pub(in crate::suite) fn obstacle(task: &Task) -> Option<String> {
    let words = task.grader.words("");
    if let Some(line) = shell_line(&words) {
        let parsed = run(task, &[&words[0], "-n", "-c", line]);
        if let Some(complaint) = parsed.filter(|it| !it.status.success()).map(|it| it.stderr) {
            return Some(String::from_utf8_lossy(&complaint).trim().to_owned());
        }
    }
    let calls = calls(&task.grader, &task.name);
    if calls.iter().all(|call| call.words.is_empty()) {
        return Some("it is empty".to_owned());
    }
    // Give up on a line with a fallback, a shell function or its own PATH, as it may validly name a missing program.
    if ["||", "()", "PATH="].iter().any(|sign| words.concat().contains(sign)) {
        return None;
    }
    let mut is_untouched = task.setup.is_none();
    for call in &calls {
        let program = call.words.first()?;
        let cause = Start { task, call, is_untouched }.obstacle();
        if cause.is_some() || !INERT.contains(&program.as_str()) {
            return cause;
        }
        is_untouched &= READ_ONLY.contains(&program.as_str());
    }
    None
}

/// Runs a quick probe command in the suite's folder, with the grader's environment variables.
fn run(task: &Task, words: &[&str]) -> Option<std::process::Output> {
    let command = Command::Words(words.iter().map(|word| (*word).to_owned()).collect());
    command.in_folder(&task.grader.suite_dir).envs(&task.grader.env).output().ok()
}

struct Start<'a> {
    task: &'a Task,
    call: &'a Call,
    /// Whether nothing but the agent can have changed the working copy before this call: no setup, no earlier command.
    is_untouched: bool,
}

impl Start<'_> {
    fn obstacle(&self) -> Option<String> {
        let words: Vec<&str> = self.call.words.iter().map(String::as_str).collect();
        let is_interpreter = |program| SHELLS.contains(program) || INTERPRETERS.contains(program);
        match words.as_slice() {
            [program, ..] if program.contains('$') => None,
            [program, ..] if program.contains('/') && !is_interpreter(program) => {
                self.missing(program).or_else(|| self.unrunnable(program))
            }
            [program, ..]
                if self.task.setup.is_none() && !self.holds(r#"command -v -- "$1""#, program) =>
            {
                Some(format!("there is no program `{program}` on PATH"))
            }
            ["cd", folder] => self.missing(folder),
            ["cp", files @ .., _] => {
                let is_of_suite =
                    |it: &&&str| Path::new(it).starts_with(&self.task.grader.suite_dir);
                files.iter().filter(is_of_suite).find_map(|file| self.missing(file))
            }
            [python @ ("python" | "python3"), "-m", module, ..] => {
                self.missing_module(python, module)
            }
            [program, script, ..] if is_interpreter(program) && !script.starts_with('-') => {
                self.missing(script)
            }
            _ => None,
        }
    }

    /// The path at which a file must exist before any attempt. It is `None` if the name needs shell
    /// expansion, or if an earlier command or the agent may create the file.
    fn place(&self, name: &str) -> Option<PathBuf> {
        let path = self.call.folder.join(name);
        if path.to_string_lossy().contains(['$', '*', '?', '[', '~']) {
            return None;
        }
        if path.starts_with(&self.task.grader.suite_dir) {
            return Some(path);
        }
        let is_asked_for = self.task.prompt.contains(&*path.file_stem()?.to_string_lossy());
        // With no workspace, an attempt starts in an empty folder. `/dev/null` stands in for it, as
        // no path under it exists.
        let top = self.task.workspace.as_deref().unwrap_or(Path::new("/dev/null"));
        (self.is_untouched && !is_asked_for).then(|| top.join(path))
    }

    fn missing(&self, name: &str) -> Option<String> {
        self.place(name).filter(|path| !path.exists())?;
        let advice = if self.call.folder.join(name).is_absolute() {
            String::new()
        } else if name.contains("{suite_dir}") {
            "; in a line for sh, write $DRIFTGATE_SUITE_DIR".to_owned()
        } else if self.task.grader.suite_dir.join(name).exists() {
            format!(" in the workspace; the one beside the suite is $DRIFTGATE_SUITE_DIR/{name}")
        } else {
            " in the workspace; if the agent is to make it, begin with `test -e FILE &&`".to_owned()
        };
        Some(format!("there is no {name}{advice}"))
    }

    fn unrunnable(&self, name: &str) -> Option<String> {
        let path = self.place(name)?;
        if !self.holds(r#"[ -f "$1" ] && [ -x "$1" ]"#, &path.to_string_lossy()) {
            return Some(format!("{name} is not executable"));
        }
        let script = fs::read_to_string(path).ok()?;
        let first = script.split('\n').next()?;
        (first.starts_with("#!") && first.ends_with('\r'))
            .then(|| format!("{name} has CRLF line ends"))
    }

    /// Checks only for `pytest`, as any other module may come from the workspace or be written by the agent.
    fn missing_module(&self, python: &str, module: &str) -> Option<String> {
        let is_lacking = module == "pytest"
            && self.task.setup.is_none()
            && !run(self.task, &[python, "-c", "import pytest"])?.status.success();
        is_lacking.then(|| format!("{python} has no module `{module}`"))
    }

    fn holds(&self, test: &str, argument: &str) -> bool {
        run(self.task, &["/bin/sh", "-c", test, "sh", argument])
            .is_some_and(|it| it.status.success())
    }
}

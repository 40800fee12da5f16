//! Runs one step of pre-flight: a command, or a search of the files.

use std::fs;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use driftgate_collector::diagnostics::{self, Diagnostic, Level};
use driftgate_gate::paths::Patterns;
use driftgate_system::capture::{self, Captured};
use regex::bytes::Regex;

use driftgate_api::{Error, Result};
use driftgate_config::{Command, Probe, Step, Timeout};

const SHOWN_LINES: usize = 40;
const SHOWN_WIDTH: usize = 300;
/// How the shell's own messages begin.
const SHELL_NAMES: &[&str] =
    if cfg!(windows) { &["/usr/bin/sh: ", "/usr/bin/bash: "] } else { &["/bin/sh: "] };

pub(super) struct Observed {
    pub exit_code: u8,
    pub errors: Vec<Diagnostic>,
    /// Why the command left some tests unrun, if its output says that it did.
    pub early_stop: Option<&'static str>,
    /// How many tests the command's JUnit report shows as run and as skipped.
    pub reported: Option<(u64, u64)>,
    pub output: String,
}

impl Observed {
    pub fn end_of_output(&self) -> String {
        let lines: Vec<&str> = self.output.lines().filter(|line| !line.trim().is_empty()).collect();
        let end = lines[lines.len().saturating_sub(SHOWN_LINES)..].iter();
        end.map(|line| format!("{line:.SHOWN_WIDTH$}")).collect::<Vec<_>>().join("\n")
    }
}

pub(super) fn describe(probe: &Probe) -> String {
    match probe {
        Probe::Command { command, report: None } => command.to_string(),
        Probe::Command { command, report: Some(report) } => {
            format!("{command}  # writes {}", report.display())
        }
        Probe::Search { pattern, paths } if paths.is_empty() => format!("search for /{pattern}/"),
        Probe::Search { pattern, paths } => {
            format!("search for /{pattern}/ in {}", paths.join(", "))
        }
    }
}

/// Runs a step. The inner error says why it could not run, as a phrase that completes "it …". A
/// search never opens the files in `left_out`.
pub(super) fn run(
    step: &Step,
    folder: &Path,
    left_out: &[PathBuf],
) -> Result<std::result::Result<Observed, String>> {
    let folder = &dunce::canonicalize(folder)
        .map_err(|cause| driftgate_config::Error::Unreadable { path: folder.to_owned(), cause })?;
    let invalid =
        |cause: String| Error::Invalid(format!("the pre-flight step `{}`: {cause}", step.name));
    Ok(match &step.probe {
        Probe::Command { command, report } => {
            execute(command, report.as_deref(), step.timeout, folder)
        }
        Probe::Search { pattern, paths } => {
            let pattern = Regex::new(pattern).map_err(|error| invalid(error.to_string()))?;
            let patterns = Patterns::new(paths).map_err(invalid)?;
            search(&pattern, folder, |path| {
                !left_out.iter().any(|file| dunce::simplified(file) == folder.join(path))
                    && (paths.is_empty() || patterns.find(path).is_some())
            })
        }
    })
}

fn execute(
    command: &Command,
    report: Option<&Path>,
    timeout: Option<Timeout>,
    folder: &Path,
) -> std::result::Result<Observed, String> {
    let written =
        |report: &Path| fs::metadata(folder.join(report)).and_then(|file| file.modified()).ok();
    let before = report.and_then(written);
    let Captured { exit_code, stdout, stderr } =
        capture::run(&mut command.in_folder(folder), "", Timeout::or_minutes(timeout, 10))?;
    // A pipeline's exit code is only that of its last program, so look for the shell's "not found" message too.
    let is_missing = |line: &&str| {
        SHELL_NAMES.iter().any(|name| line.starts_with(name)) && line.ends_with("not found")
    };
    if let Some(line) = stderr.lines().find(is_missing) {
        return Err(format!("could not start: {line}"));
    }
    let output = format!("{stderr}\n{stdout}");
    // Make paths relative to the folder, so that errors match in every copy of the project.
    let inside = format!("{}{MAIN_SEPARATOR}", folder.display());
    let printed = || {
        diagnostics::errors(&output.replace(&inside, ""), exit_code != 0, &|path| {
            folder.join(path).is_file()
        })
    };
    let mut reported = None;
    let mut errors = match report {
        Some(report) if written(report).is_some_and(|time| Some(time) != before) => {
            let text = driftgate_collector::read_text(&folder.join(report))
                .map_err(|cause| cause.to_string());
            if text
                .as_ref()
                .is_ok_and(|text| text.contains("<testsuite") && !text.contains("<testcase"))
            {
                return Err("ran no test".to_owned());
            }
            reported = text.as_deref().ok().and_then(diagnostics::junit_counts);
            let errors = text.and_then(|text| {
                diagnostics::junit_errors(&text).map_err(|fault| fault.to_string())
            });
            errors.map_err(|cause| format!("wrote a report that cannot be read: {cause}"))?
        }
        Some(report) if exit_code == 0 => {
            return Err(format!("did not write {}", report.display()));
        }
        _ => printed(),
    };
    errors
        .iter_mut()
        .filter_map(|error| error.file.as_mut())
        .for_each(|file| *file = file.trim_start_matches("./").to_owned());
    if errors.is_empty() && diagnostics::ran_no_test(&output) {
        return Err("ran no test".to_owned());
    }
    Ok(Observed {
        exit_code,
        errors,
        early_stop: diagnostics::early_stop(&output),
        reported,
        output,
    })
}

/// Searches the files for a pattern, and skips binary files and those that git ignores.
fn search(
    pattern: &Regex,
    folder: &Path,
    is_wanted: impl Fn(&str) -> bool,
) -> std::result::Result<Observed, String> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false)
        .ignore(false)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git");
    let (mut files, mut errors, mut output) = (0, Vec::new(), String::new());
    for entry in walk.build() {
        let entry = entry.map_err(|cause| format!("could not list the files: {cause}"))?;
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
        let path = path.replace(MAIN_SEPARATOR, "/");
        if !entry.file_type().is_some_and(|kind| kind.is_file()) || !is_wanted(&path) {
            continue;
        }
        files += 1;
        let text =
            fs::read(entry.path()).map_err(|cause| format!("could not read {path}: {cause}"))?;
        let lines = (1..).zip(text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end));
        for (number, line) in lines
            .filter(|(_, line)| pattern.is_match(line))
            .take(if text.contains(&0) { 0 } else { usize::MAX })
        {
            let message = format!("{:.SHOWN_WIDTH$}", String::from_utf8_lossy(line).trim());
            output += &format!("{path}:{number}: {message}\n");
            errors.push(Diagnostic {
                file: Some(path.clone()),
                line: Some(number),
                column: None,
                message,
                level: Level::Error,
            });
        }
    }
    let observed = Observed {
        exit_code: u8::from(!errors.is_empty()),
        errors,
        early_stop: None,
        reported: None,
        output,
    };
    if files == 0 { Err("found no file to search".to_owned()) } else { Ok(observed) }
}

//! Extracts errors from the output of a compiler, linter or test runner. The tool's format is detected from the text.

mod json;
mod runners;
#[cfg(test)]
mod tests;
mod text;

use serde::Serialize;

pub use self::runners::{early_stop, ran_no_test};
use crate::outcomes::junit;
use crate::records::Fault;

/// One error or warning that a tool printed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Diagnostic {
    /// The path as the tool printed it. `None` for a failed test or an error with no location.
    pub file: Option<String>,
    /// The line in that file, from 1.
    pub line: Option<u32>,
    /// What is wrong, with the tool's error code where it gives one.
    pub message: String,
    /// The column, which keeps two errors on one line apart.
    #[serde(skip)]
    pub column: Option<u32>,
    /// How serious the tool says it is.
    #[serde(skip)]
    pub level: Level,
}

/// How serious a [`Diagnostic`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// It counts even if the command passed.
    Error,
    /// The tool gave no level, as in `file:line: message`. It counts only if the command failed.
    Unstated,
    /// It counts only if the command failed and printed nothing more serious.
    Warning,
}

impl Diagnostic {
    /// An error that has no file.
    pub fn unplaced(message: String) -> Self {
        Self { file: None, line: None, column: None, message, level: Level::Error }
    }

    /// The error for a failed test. It holds only the test's name, because a test's output varies from run to run.
    fn failed_test(name: &str) -> Self {
        Self::unplaced(format!("the test {name} failed"))
    }

    /// Whether this only sums up other errors, as cargo's `could not compile` does.
    fn is_summary(&self) -> bool {
        let starts = [
            "could not compile",
            "aborting due to",
            "test failed",
            "doctest failed",
            "build failed",
        ];
        let message = self.message.trim_start_matches("error: ");
        self.file.is_none()
            && (self.level == Level::Warning
                || starts.iter().any(|start| message.starts_with(start))
                || ["target failed:", "targets failed:"].iter().any(|end| message.ends_with(end)))
    }
}

/// Finds the errors in a command's output, sorted and without repeats.
///
/// Warnings count only if the command `has_failed` and nothing else explains why. `is_file` says whether a path
/// exists.
pub fn errors(output: &str, has_failed: bool, is_file: &dyn Fn(&str) -> bool) -> Vec<Diagnostic> {
    let report = ["<?xml", "<testsuite"]
        .iter()
        .find_map(|start| output.find(start))
        .zip(output.rfind("</testsuite"));
    let report = report.and_then(|(start, end)| {
        junit_errors(output.get(start..=end + output[end..].find('>')?)?).ok()
    });
    let mut all = report.unwrap_or_else(|| {
        let failed_tests = runners::failed_tests(output);
        let printed = text::read(&runners::without_logs(output), is_file, !failed_tests.is_empty());
        [json::read(output), printed, failed_tests].concat()
    });
    all.retain(|diagnostic| !diagnostic.is_summary());
    // Cargo repeats an error for each target that has it.
    all.sort();
    all.dedup();
    let is_explained = all.iter().any(|diagnostic| diagnostic.level != Level::Warning);
    all.retain(|diagnostic| match diagnostic.level {
        Level::Error => true,
        Level::Unstated => has_failed,
        Level::Warning => has_failed && !is_explained,
    });
    all
}

/// How many tests a JUnit XML report shows as run, and how many as skipped.
pub fn junit_counts(xml: &str) -> Option<(u64, u64)> {
    let rows = junit::read(xml).ok()?;
    let ran = rows.iter().filter(|row| row.outcome.passed.is_some()).count();
    Some((ran as u64, (rows.len() - ran) as u64))
}

/// One diagnostic for each failed test in a JUnit XML report.
pub fn junit_errors(xml: &str) -> Result<Vec<Diagnostic>, Fault> {
    let failed = junit::read(xml)?.into_iter().filter(|row| row.outcome.passed == Some(false));
    Ok(failed.map(|row| Diagnostic::failed_test(&row.outcome.case)).collect())
}

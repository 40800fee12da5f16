//! Reads the errors out of what a compiler, a linter or a test runner has printed. Each form is known by its content.

mod json;
mod runners;
#[cfg(test)]
mod tests;
mod text;

use serde::Serialize;

pub use self::runners::{early_stop, ran_no_test};
use crate::outcomes::junit;
use crate::records::Fault;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Diagnostic {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub message: String,
    /// It tells two on one line apart.
    #[serde(skip)]
    pub column: Option<u32>,
    #[serde(skip)]
    pub level: Level,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Error,
    /// As in `file:line: message`, which a passing command may print too.
    Unstated,
    Warning,
}

impl Diagnostic {
    fn unplaced(message: String) -> Self {
        Self { file: None, line: None, column: None, message, level: Level::Error }
    }

    /// What a test prints varies from run to run, so its name is all that is read.
    fn failed_test(name: &str) -> Self {
        Self::unplaced(format!("the test {name} failed"))
    }

    /// Cargo ends with these, whatever the errors were.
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

/// Warnings count only where nothing else explains why the command `has_failed`. `is_file` says whether a path exists.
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

pub fn junit_errors(xml: &str) -> Result<Vec<Diagnostic>, Fault> {
    let failed = junit::read(xml)?.into_iter().filter(|row| row.outcome.passed == Some(false));
    Ok(failed.map(|row| Diagnostic::failed_test(&row.outcome.case)).collect())
}

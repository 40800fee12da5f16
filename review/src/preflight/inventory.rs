//! Records which tests a step has, to tell later whether any is gone or skipped.
//!
//! The test runner's counts reveal a test that no longer runs, for whatever reason. Counting test definitions in the
//! source shows which file lost it, and also works for runners that print no counts.

use std::collections::BTreeMap;
use std::path::Path;

use driftgate_analysis::reduce::test_output;
use driftgate_analysis::reduce::test_source::{TestSource, may_hold_tests};
use driftgate_collector::diagnostics::Diagnostic;
use driftgate_model::text::count;
use serde::{Deserialize, Serialize};

/// The tests of one step. It is stored as JSON, so its fields never change their meaning.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Inventory {
    /// How many tests ran and how many were skipped, if the runner says.
    counts: Option<(u64, u64)>,
    /// For each file, how many tests it defines and how many it skips.
    files: BTreeMap<String, (usize, usize)>,
}

impl Inventory {
    /// Takes the test counts from a JUnit `report`, or else from the `output`, and scans the folder
    /// for test definitions.
    pub fn take(output: &str, report: Option<(u64, u64)>, folder: &Path) -> Self {
        let mut files = BTreeMap::new();
        let walk = ignore::WalkBuilder::new(folder)
            .require_git(false)
            .filter_entry(|entry| {
                !["node_modules", "target", "venv", "vendor"]
                    .iter()
                    .any(|name| entry.file_name() == *name)
            })
            .build();
        for entry in walk.flatten() {
            let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
            let text =
                may_hold_tests(&path).then(|| driftgate_collector::read_text(entry.path()).ok());
            let Some(text) = text.flatten() else { continue };
            let source = TestSource::of(text.lines());
            if !source.tests.is_empty() || source.skips > 0 {
                files.insert(path.into_owned(), (source.tests.len(), source.skips));
            }
        }
        let printed = test_output::counts(output).map(|counts| (counts.ran, counts.skipped));
        Self { counts: report.or(printed), files }
    }

    /// An error for each way in which `now` has fewer tests. The runner's counts are compared only
    /// if `is_whole` says that the new run was complete.
    pub fn losses(&self, now: &Self, is_whole: bool) -> Vec<Diagnostic> {
        let mut losses = Vec::new();
        // Tests that moved to a new file are not lost.
        let new_files = now.files.iter().filter(|(file, _)| !self.files.contains_key(*file));
        let mut moved: usize = new_files.map(|(_, (tests, _))| tests).sum();
        let total = |it: &Self| it.files.values().map(|(tests, _)| tests).sum::<usize>();
        for (file, (tests, skips)) in &self.files {
            let (tests_now, skips_now) = now.files.get(file).copied().unwrap_or_default();
            let gone = tests.saturating_sub(tests_now);
            let unexplained = gone.saturating_sub(moved);
            moved = moved.saturating_sub(gone);
            let message = if skips_now > *skips && tests_now <= *tests {
                format!("skips {} more than in the snapshot", count(skips_now - skips, "test"))
            } else if unexplained > 0 && total(now) < total(self) {
                format!("has lost {} since the snapshot", count(unexplained, "test"))
            } else {
                continue;
            };
            losses.push(Diagnostic { file: Some(file.clone()), ..Diagnostic::unplaced(message) });
        }
        let (ran_now, skipped_now) = now.counts.unwrap_or_default();
        if let Some((ran, skipped)) = self.counts.filter(|(ran, _)| is_whole && ran_now < *ran) {
            let skips = (skipped_now > skipped)
                .then(|| format!("; {} more were skipped", skipped_now - skipped));
            let message = format!(
                "{} ran in the snapshot, and {ran_now} now{}",
                count(ran, "test"),
                skips.unwrap_or_default()
            );
            losses.push(Diagnostic::unplaced(message));
        }
        losses
    }
}

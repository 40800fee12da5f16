//! Picks the earlier runs that a run is compared with, and finds what has changed in the suite since.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use driftgate_model::finding::Verdict;
use driftgate_model::outcome::Outcome;

use super::definition::Change;
use super::run::SuiteRun;

/// The most earlier runs that a run is compared with.
const MAX_RUNS: usize = 10;
/// How many of a suite's latest runs are counted to decide which arm is its main one.
const RECENT_RUNS: usize = 100;
/// The fewest runs that make a history. One run that a person has accepted is enough by itself.
pub(super) const MIN_RUNS: usize = 3;

/// A suite's earlier runs, as they apply to judging one new run.
pub(super) struct History<'a> {
    run: &'a SuiteRun,
    /// The arm that the user named as the base, or else the main one.
    base: Option<&'a str>,
    /// All the suite's unpaired runs that have ended with a graded attempt, oldest first.
    pub past: Vec<&'a SuiteRun>,
    /// The runs that the new run is compared with, oldest first.
    pub earlier: Vec<&'a SuiteRun>,
}

/// Whether a run can serve as a reference. A failed run cannot, unless it was accepted or started
/// the history, so that a long decline never becomes the norm.
fn is_normal(run: &SuiteRun) -> bool {
    run.accepted || run.starts_history || run.verdict != Some(Verdict::Degraded)
}

/// Whether these normal runs are enough to judge by.
fn are_enough<'a>(runs: impl Iterator<Item = &'a SuiteRun>) -> bool {
    let settled = runs.filter(|run| run.changed.is_empty());
    settled.map(|run| if run.accepted { MIN_RUNS } else { 1 }).sum::<usize>() >= MIN_RUNS
}

/// The arm that others are compared with, such as a nightly one. An arm with a history is preferred, then the one that
/// has run most often lately, then the oldest. `runs` are one suite's, oldest first.
pub fn main_arm<'a>(runs: &[&'a SuiteRun]) -> Option<&'a str> {
    let recent = &runs[runs.len().saturating_sub(RECENT_RUNS)..];
    let arms: BTreeSet<&str> =
        runs.iter().filter(|it| it.changed.is_empty()).map(|it| &*it.arm).collect();
    arms.into_iter().max_by_key(|arm| {
        let count = recent.iter().filter(|run| run.arm == *arm && run.changed.is_empty()).count();
        (has_history(runs, arm), count, Reverse(runs.iter().position(|run| run.arm == *arm)))
    })
}

fn has_history(runs: &[&SuiteRun], arm: &str) -> bool {
    are_enough(runs.iter().copied().filter(|run| run.arm == arm && is_normal(run)))
}

impl<'a> History<'a> {
    /// Picks the runs to compare `run` with: those of the arm `base`, or else of its own arm if that has a history, or
    /// else of the main arm. While no arm has a history, the runs of all arms are used.
    pub fn of(run: &'a SuiteRun, runs: &'a [SuiteRun], base: Option<&'a str>) -> Self {
        let past: Vec<&SuiteRun> = runs.iter().filter(|it| it.is_of_history()).collect();
        let main = main_arm(&past);
        let mut usual = [Some(&*run.arm), main].into_iter().flatten();
        let arm = base.or_else(|| usual.find(|arm| has_history(&past, arm)));
        let mut earlier = past.clone();
        earlier.retain(|other| is_normal(other) && arm.is_none_or(|arm| other.arm == arm));
        earlier.drain(..earlier.iter().rposition(|other| other.accepted).unwrap_or(0));
        earlier.drain(..earlier.len().saturating_sub(MAX_RUNS));
        Self { run, base: base.or(main), past, earlier }
    }

    /// Whether there are enough earlier runs to judge by.
    pub fn is_long_enough(&self) -> bool {
        self.earlier.len() == MAX_RUNS || are_enough(self.earlier.iter().copied())
    }

    /// Keeps the outcomes that are from the earlier runs, and of tasks that have not changed since.
    pub fn comparable(&self, mut outcomes: Vec<Outcome>) -> Vec<Outcome> {
        outcomes.retain(|outcome| {
            let is_from =
                |run: &&SuiteRun| run.has(outcome) && run.shares_task(self.run, &outcome.case);
            self.earlier.iter().any(is_from)
        });
        outcomes
    }

    /// The last run with no unsettled change to the suite, and the unsettled changes since. `None` if there are none.
    ///
    /// A change is settled once a person has accepted a run with it. For arms other than the base, it is also settled
    /// once the base arm has run with it. Merely running the changed suite again settles nothing.
    pub fn open_changes(&self) -> Option<(&'a SuiteRun, BTreeSet<Change>)> {
        let last_settled = |is_wanted: &dyn Fn(&SuiteRun) -> bool| {
            self.past.iter().rposition(|run| run.changed.is_empty() && is_wanted(run))
        };
        let at = last_settled(&|run| self.earlier.iter().any(|other| other.arm == run.arm))
            .or_else(|| last_settled(&|_| true))?;
        let mut changes = self.changes_since(self.past[at]);
        for later in &self.past[at + 1..] {
            let is_base = later.arm != self.run.arm && Some(&*later.arm) == self.base;
            if later.accepted || is_base {
                changes = &changes & &self.changes_since(later);
            }
        }
        (!changes.is_empty()).then(|| (self.past[at], changes))
    }

    fn changes_since(&self, earlier: &SuiteRun) -> BTreeSet<Change> {
        match (&earlier.definition, &self.run.definition) {
            (Some(before), Some(now)) => before.changes(now),
            _ if earlier.digest == self.run.digest => BTreeSet::new(),
            _ => [Change::of_whole_file()].into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::definition::Definition;
    use super::*;

    #[test]
    fn runs_that_the_first_release_stored_are_a_history_and_show_a_changed_file() {
        let stored = r#"{"id": "956b248a", "suite": "s", "arm": "nightly", "repeats": 2, "commit": null,
            "started_at": "2026-12-01T10:42:45.707Z", "digest": "aa", "verdict": "pass", "rate": 1.0,
            "accepted": true, "faults": []}"#;
        let runs: [SuiteRun; 1] = [serde_json::from_str(stored).unwrap()];
        for (digest, is_changed) in [("aa", false), ("bb", true)] {
            let definition = Some(Definition::default());
            let run = SuiteRun { digest: digest.to_owned(), definition, ..SuiteRun::default() };
            let history = History::of(&run, &runs, None);
            assert!(history.is_long_enough());
            assert_eq!(history.open_changes().is_some(), is_changed);
        }
    }
}

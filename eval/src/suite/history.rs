//! Picks the earlier runs that a run is held against, and finds what has changed in the suite since.

use std::collections::{BTreeMap, BTreeSet};

use driftgate_model::finding::Verdict;
use driftgate_model::outcome::Outcome;

use super::definition::Change;
use super::run::SuiteRun;

/// How many earlier runs a run is held against, at most.
const MAX_RUNS: usize = 10;
/// How many runs make a history, unless a person has accepted one.
pub(super) const MIN_RUNS: usize = 3;

/// What a suite's past means for one new run.
pub(super) struct History<'a> {
    run: &'a SuiteRun,
    /// All the suite's ordinary runs that have ended with a graded attempt, oldest first.
    pub past: Vec<&'a SuiteRun>,
    /// The runs that this one is held against, oldest first.
    pub earlier: Vec<&'a SuiteRun>,
}

/// Whether a run shows what is normal. Failed runs do not, so that a long decline never becomes the norm.
fn is_normal(run: &SuiteRun) -> bool {
    run.accepted || run.starts_history || run.verdict != Some(Verdict::Degraded)
}

/// Whether these normal runs are enough to judge by.
fn are_enough<'a>(runs: impl Iterator<Item = &'a SuiteRun>) -> bool {
    let settled = runs.filter(|run| run.changed.is_empty());
    settled.map(|run| if run.accepted { MIN_RUNS } else { 1 }).sum::<usize>() >= MIN_RUNS
}

impl<'a> History<'a> {
    /// An arm with a history of its own is held against that. Another, such as a pull request's, is held against
    /// the arms that have one, or else against all.
    pub fn of(run: &'a SuiteRun, runs: &'a [SuiteRun]) -> Self {
        let past: Vec<&SuiteRun> =
            runs.iter().filter(|it| it.rate.is_some() && it.paired.is_none()).collect();
        let mut earlier: Vec<&SuiteRun> = past.iter().copied().filter(|it| is_normal(it)).collect();
        let mut arms = BTreeMap::<&String, Vec<&SuiteRun>>::new();
        for other in &earlier {
            arms.entry(&other.arm).or_default().push(other);
        }
        arms.retain(|_, runs| are_enough(runs.iter().copied()));
        if arms.contains_key(&run.arm) {
            earlier.retain(|other| other.arm == run.arm);
        } else if !arms.is_empty() {
            earlier.retain(|other| arms.contains_key(&other.arm) || other.arm == run.arm);
        }
        earlier.drain(..earlier.iter().rposition(|other| other.accepted).unwrap_or(0));
        earlier.drain(..earlier.len().saturating_sub(MAX_RUNS));
        Self { run, past, earlier }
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

    /// The last run with no open change, and the changes since then that are still open, if there are any.
    ///
    /// A change is settled once a person has accepted a run with it, or once another arm that ran the suite before
    /// has run it with the change, which gives it a base of its own. To run it again settles nothing.
    pub fn open_changes(&self) -> Option<(&'a SuiteRun, BTreeSet<Change>)> {
        let last_settled = |is_wanted: &dyn Fn(&SuiteRun) -> bool| {
            self.past.iter().rposition(|run| run.changed.is_empty() && is_wanted(run))
        };
        let at = last_settled(&|run| self.earlier.iter().any(|other| other.arm == run.arm))
            .or_else(|| last_settled(&|_| true))?;
        let mut changes = self.changes_since(self.past[at]);
        for later in &self.past[at + 1..] {
            let is_base =
                later.arm != self.run.arm && last_settled(&|run| run.arm == later.arm).is_some();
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

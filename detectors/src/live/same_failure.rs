//! The rule against edit after edit that leaves a command failing in the same way.
//!
//! Debugging a hard fault looks the same, so the rule warns once and never halts.

use driftgate_model::Digest;

use super::attempt::{Attempt, Ending};
use super::rule::{Loop, LoopRule};

pub(super) const SAME_FAILURE: LoopRule = LoopRule {
    name: "same-failure",
    summary: "After each new edit, a command fails just as before",
    explanation: "The same command gives the same failure, also behind a pipe, with a change to some file \
        before each run. It gets one warning, and is never halted.",
    limit: |settings| settings.same_failure.limit(),
    find,
    describe: |call, rounds| {
        format!("{call} has failed in the same way {rounds} times, whatever was edited in between.")
    },
    advice: "The cause may lie elsewhere: read the error again, and check what you assume before the next edit.",
    halts: false,
};

/// Finds the earlier runs of the newest command that failed in the same way, each followed by an edit.
fn find(trail: &[Attempt]) -> Option<Loop> {
    let (newest, earlier) = trail.split_last()?;
    let signature = newest.signature?;
    let mut found = Loop { rounds: 0, start: earlier.len() };
    let mut expected = None;
    let mut has_edit = false;
    for (at, attempt) in earlier.iter().enumerate().rev() {
        if attempt.signature != Some(signature) {
            has_edit |=
                attempt.changes_files && matches!(attempt.ending(), Some(Ending::Passed(_)));
            continue;
        }
        match failure(attempt) {
            Some(failure) if *expected.get_or_insert(failure) == failure => {
                found.rounds += usize::from(std::mem::take(&mut has_edit));
                found.start = at;
            }
            _ => break,
        }
    }
    Some(found)
}

fn failure(attempt: &Attempt) -> Option<Digest> {
    let result = attempt.result?;
    let has_failed = matches!(attempt.ending(), Some(Ending::Failed(..)))
        || result.tests.is_some_and(|tests| tests.failed);
    result.gist.or(result.output).filter(|_| has_failed && !result.silent)
}

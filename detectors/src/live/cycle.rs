//! The rule against a few calls that go round and round.

use super::repetition::with_period;
use super::trail::Attempt;
use super::{Loop, LoopRule};

/// The most calls in one round.
pub(super) const LONGEST: usize = 5;

pub(super) const CYCLE: LoopRule = LoopRule {
    name: "cycle",
    summary: "Two to five calls repeat in turn, with the same results",
    explanation: "Such as two searches in turn, or an edit, a test, the edit undone and the test again. A round in \
        which any argument or result is new is progress, and one that sleeps or polls is waiting.",
    limit: |settings| settings.cycle.limit(),
    find,
    describe: |call, rounds| {
        format!(
            "The same few calls have gone round {rounds} times with the same results, and {call} starts them again."
        )
    },
    advice: "Step back and try another way.",
};

fn find(trail: &[Attempt]) -> Option<Loop> {
    let of_one_call = with_period(trail, 1).map_or(trail.len(), |found| found.start);
    let cycles = (2..=LONGEST).filter_map(|period| with_period(trail, period));
    cycles.filter(|found| found.start < of_one_call).max_by_key(|found| found.rounds)
}

//! The rules against one call that is made over and over with the same result.

use super::attempt::{Attempt, Ending};
use super::rule::{Loop, LoopRule};

pub(super) const REPEATED_FAILURE: LoopRule = LoopRule {
    name: "repeated-failure",
    summary: "One call fails in the same way, again and again",
    explanation: "The same tool with the same arguments, descriptions aside, and nothing else in between. Times, \
        durations, ids and temporary paths in the output are ignored. Counts are not, so a falling number of failed \
        tests is no loop. Nor is a call that sleeps or polls.",
    limit: |settings| settings.repeated_failure.limit(),
    find: |trail| streak(trail).filter(|found| has_failed(&trail[found.start..])),
    describe: |call, rounds| {
        format!("The same call, {call}, has failed in the same way {rounds} times in a row.")
    },
    advice: "Find the cause or try another way; if you are waiting for something, sleep between tries.",
    halts: true,
};

pub(super) const REPEATED_CALL: LoopRule = LoopRule {
    name: "repeated-call",
    summary: "One call gives the same answer, again and again",
    explanation: "The same tool, arguments and output, and nothing else in between. It is no loop if the call \
        sleeps, polls or scrolls, takes ten seconds, comes a minute after the last, or answers that something is pending.",
    limit: |settings| settings.repeated_call.limit(),
    find: |trail| streak(trail).filter(|found| !has_failed(&trail[found.start..])),
    describe: |call, rounds| {
        format!("The same call, {call}, has given the same answer {rounds} times in a row.")
    },
    advice: "Use that answer and move on; if you are waiting for something, sleep between tries.",
    halts: true,
};

fn has_failed(attempts: &[Attempt]) -> bool {
    attempts.iter().any(|attempt| matches!(attempt.ending(), Some(Ending::Failed(..))))
}

/// The latest attempts that all have the same call and the same result. A call that is still
/// running neither counts toward the streak nor breaks it.
fn streak(trail: &[Attempt]) -> Option<Loop> {
    let signature = trail.last()?.signature;
    let mut expected = None;
    let mut is_alike = |attempt: &&Attempt| {
        attempt.signature == signature
            && attempt.may_be_loop()
            && attempt.ending().is_none_or(|ending| *expected.get_or_insert(ending) == ending)
    };
    let start = trail.len() - trail.iter().rev().take_while(&mut is_alike).count();
    Some(Loop { rounds: trail[start..].iter().filter_map(Attempt::ending).count(), start })
}

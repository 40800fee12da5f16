//! The rule against a few calls that repeat in a cycle.

use super::attempt::{Attempt, Ending};
use super::rule::{Loop, LoopRule};

/// The most calls in one round.
pub(super) const MAX_CALLS_PER_ROUND: usize = 5;

pub(super) const CYCLE: LoopRule = LoopRule {
    name: "cycle",
    summary: "Two to five calls repeat in turn, with the same results",
    explanation: "Such as two searches in turn, or an edit, a test, the edit undone and the test again. Their order \
        may vary, as it does when they run in parallel. A round in which any argument or result is new is progress, \
        and one that sleeps or polls is waiting.",
    limit: |settings| settings.cycle.limit(),
    find,
    describe: |call, rounds| {
        format!(
            "The same few calls have gone round {rounds} times with the same results, and {call} starts them again."
        )
    },
    advice: "Step back and try another way.",
    halts: true,
};

/// Finds the stretch at the end of the trail whose rarest call has been repeated most often.
fn find(trail: &[Attempt]) -> Option<Loop> {
    let mut members = Vec::<(_, usize)>::new();
    let mut running = Vec::new();
    let mut later = None;
    let mut best = None::<Loop>;
    for (start, attempt) in
        trail.iter().enumerate().rev().take_while(|(_, attempt)| attempt.may_be_loop())
    {
        let Some(ending) = attempt.ending() else {
            running.push(attempt.signature);
            continue;
        };
        let exchange = (attempt.signature, ending);
        match members.iter_mut().find(|(member, _)| *member == exchange) {
            Some((_, turns)) => *turns += usize::from(later != Some(exchange)),
            None => members.push((exchange, 1)),
        }
        later = Some(exchange);
        if members.len() > MAX_CALLS_PER_ROUND {
            break;
        }
        let rounds = members.iter().map(|(_, turns)| *turns).min().unwrap_or(0);
        let goes_on =
            running.iter().all(|call| members.iter().any(|((signature, _), _)| signature == call));
        // One successful call whose results cycle, like a debugger's `step` through a loop, is making progress.
        let is_stepping = members.iter().all(|((signature, ending), _)| {
            *signature == attempt.signature && matches!(ending, Ending::Passed(_))
        });
        if members.len() > 1
            && goes_on
            && !is_stepping
            && best.as_ref().is_none_or(|best| rounds >= best.rounds)
        {
            best = Some(Loop { rounds, start });
        }
    }
    best
}

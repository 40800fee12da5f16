//! Decides between an agent's own records of a run and a retelling: its printed stream, or a converted trajectory.
//!
//! A retelling shares too few ids and times with them to be merged, so one or the other counts.

use driftgate_model::fact::{Fact, FactKind};

/// The fullest retelling, if it shows more of the run than each of the agent's own records does.
pub(super) fn fullest(
    retold: [Option<Vec<Fact>>; 2],
    own: [&Option<Vec<Fact>>; 2],
) -> Option<Vec<Fact>> {
    let best = retold.into_iter().flatten().min_by_key(|facts| std::cmp::Reverse(reach(facts)))?;
    own.into_iter().flatten().all(|own| reach(own) < reach(&best)).then_some(best)
}

/// Telemetry that hides arguments may still know the usage that a stream has only in part.
pub(super) fn with_telemetry(retold: Vec<Fact>, otlp: Option<Vec<Fact>>) -> Vec<Fact> {
    let Some(mut otlp) = otlp else { return retold };
    let is_tally = |fact: &Fact| matches!(fact.kind, FactKind::Tally(_));
    if retold.iter().any(is_tally) {
        otlp.retain(|fact| !is_tally(fact));
    }
    super::fill(retold, otlp)
}

/// The main agent's calls whose arguments are shown, and whether it did anything at all.
fn reach(facts: &[Fact]) -> (usize, bool) {
    let main = || facts.iter().filter(|fact| fact.thread.is_none()).map(|fact| &fact.kind);
    let calls =
        main().filter(|kind| matches!(kind, FactKind::Call(call) if call.signature.is_some()));
    (calls.count(), main().any(|kind| matches!(kind, FactKind::Response(_) | FactKind::Message(_))))
}

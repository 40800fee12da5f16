//! Chooses between an agent's own logs of a run and a secondary record: its printed stream, or a converted
//! trajectory.
//!
//! The two share too few ids and times to be merged, so one or the other counts.

use driftgate_model::fact::{Fact, FactKind};

/// The fullest secondary record, if it shows more of the run than each of the agent's own logs does.
pub(super) fn fullest(
    secondary: [Option<Vec<Fact>>; 2],
    own: [&Option<Vec<Fact>>; 2],
) -> Option<Vec<Fact>> {
    let best =
        secondary.into_iter().flatten().min_by_key(|facts| std::cmp::Reverse(reach(facts)))?;
    own.into_iter().flatten().all(|own| reach(own) < reach(&best)).then_some(best)
}

/// Completes a secondary record from OTLP, which may hide arguments and still have the usage that a stream
/// lacks.
pub(super) fn with_telemetry(secondary: Vec<Fact>, otlp: Option<Vec<Fact>>) -> Vec<Fact> {
    let Some(mut otlp) = otlp else { return secondary };
    let is_tally = |fact: &Fact| matches!(fact.kind, FactKind::Tally(_));
    if secondary.iter().any(is_tally) {
        otlp.retain(|fact| !is_tally(fact));
    }
    super::fill(secondary, otlp)
}

/// How much of a run the facts show, for ranking records: the number of the main agent's calls that have arguments,
/// then whether the main agent responded at all.
fn reach(facts: &[Fact]) -> (usize, bool) {
    let main = || facts.iter().filter(|fact| fact.thread.is_none()).map(|fact| &fact.kind);
    let calls =
        main().filter(|kind| matches!(kind, FactKind::Call(call) if call.signature.is_some()));
    (calls.count(), main().any(|kind| matches!(kind, FactKind::Response(_) | FactKind::Message(_))))
}

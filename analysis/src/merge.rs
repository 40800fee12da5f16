//! Counts each fact once, however many copies of it were stored, and puts the facts in order.

use driftgate_model::Digest;
use driftgate_model::fact::{Fact, FactKind, Response};
use foldhash::{HashMap, HashMapExt};

/// Merges facts that are given in the order in which they were stored.
pub fn merge(mut facts: Vec<Fact>) -> Vec<Fact> {
    let mut places: HashMap<Digest, usize> = HashMap::with_capacity(facts.len());
    // Deduplicate in place: the facts kept so far are at the front of `facts`, and their duplicates behind them.
    for at in 0..facts.len() {
        let next = places.len();
        let place = *places.entry(facts[at].id).or_insert(next);
        match facts.get_disjoint_mut([place, at]) {
            Ok([spare, fact]) if place == next => std::mem::swap(spare, fact),
            Ok([kept, repeat]) => absorb(kept, repeat),
            Err(_) => {}
        }
    }
    facts.truncate(places.len());
    sort(&mut facts);
    facts.dedup_by(|later, earlier| is_same_call(later, earlier));
    facts
}

/// Whether two facts are one call at one place in a log.
///
/// The first release hashed secrets into fact ids, so a call that held a secret may be stored under two ids.
fn is_same_call(a: &Fact, b: &Fact) -> bool {
    let is_same_place = a.seq != 0 && (a.time, a.seq, &a.thread) == (b.time, b.seq, &b.thread);
    is_same_place
        && matches!((&a.kind, &b.kind), (FactKind::Call(a), FactKind::Call(b)) if a.tool == b.tool && a.call_id == b.call_id)
}

pub(crate) fn sort(facts: &mut [Fact]) {
    facts.sort_unstable_by(|a, b| {
        (a.time, &a.thread, a.seq, a.id).cmp(&(b.time, &b.thread, b.seq, b.id))
    });
}

/// Merges two copies of a fact into `kept`. A first-hand copy beats an echo, and an earlier copy beats a later one. In
/// a tie the copy stored last wins, because it was parsed by newer rules.
fn absorb(kept: &mut Fact, other: &mut Fact) {
    if (other.echo, other.time, &other.thread, other.seq)
        <= (kept.echo, kept.time, &kept.thread, kept.seq)
    {
        std::mem::swap(kept, other);
    }
    if let (FactKind::Response(kept), FactKind::Response(other)) = (&mut kept.kind, &mut other.kind)
    {
        complete(kept, std::mem::take(other));
    }
}

/// Fills in `kept` from another record of the same response, and takes that record's usage if it is more complete.
pub(crate) fn complete(kept: &mut Response, other: Response) {
    // Usage is logged repeatedly while a response streams, and only the last count is complete.
    let richness = |response: &Response| {
        response.usage.map(|usage| {
            (
                usage.output,
                !response.partial,
                !usage.lacks_a_count(),
                usage.reasoning.is_some(),
                usage.cache_read,
                usage.cache_write,
            )
        })
    };
    if richness(&other) > richness(kept) {
        kept.usage = other.usage;
        kept.partial = other.partial;
        kept.usage_dropped = false;
        kept.cost_usd = other.cost_usd.or(kept.cost_usd);
    }
    kept.cost_usd = kept.cost_usd.or(other.cost_usd);
    kept.model = kept.model.take().or(other.model);
    kept.effort = kept.effort.take().or(other.effort);
    kept.response_id = kept.response_id.or(other.response_id);
    kept.lone_output = kept.lone_output.max(other.lone_output);
    kept.shows_thoughts |= other.shows_thoughts;
}

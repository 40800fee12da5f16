//! Counts each fact once, however many copies of it were stored, and puts the facts in order.

use std::collections::hash_map::Entry;

use driftgate_model::Digest;
use driftgate_model::fact::{Fact, FactKind, Response};
use foldhash::HashMap;

/// Merges facts that are given in the order in which they were stored.
pub fn merge(stored: impl IntoIterator<Item = Fact>) -> Vec<Fact> {
    let mut facts: Vec<Fact> = Vec::new();
    let mut places: HashMap<Digest, usize> = HashMap::default();
    for fact in stored {
        match places.entry(fact.id) {
            Entry::Occupied(place) => absorb(&mut facts[*place.get()], fact),
            Entry::Vacant(place) => {
                place.insert(facts.len());
                facts.push(fact);
            }
        }
    }
    facts.sort_unstable_by(|a, b| {
        (a.time, &a.thread, a.seq, a.id).cmp(&(b.time, &b.thread, b.seq, b.id))
    });
    facts
}

/// Keeps the copy nearest to the original. Of two alike the later is kept, as it was read by newer rules.
fn absorb(kept: &mut Fact, mut other: Fact) {
    if (other.echo, other.time, &other.thread, other.seq)
        <= (kept.echo, kept.time, &kept.thread, kept.seq)
    {
        std::mem::swap(kept, &mut other);
    }
    // Usage is logged again as a response goes on, and only the last count is whole.
    let progress =
        |response: &Response| (response.usage.map(|usage| usage.output), !response.partial);
    if let (FactKind::Response(kept), FactKind::Response(other)) = (&mut kept.kind, other.kind)
        && progress(&other) > progress(kept)
    {
        (kept.usage, kept.cost_usd, kept.partial) = (other.usage, other.cost_usd, other.partial);
    }
}

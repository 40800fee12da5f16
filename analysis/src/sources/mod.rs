//! Merges all sources of one run (files, OTLP, the gate) so that each thing that happened counts once.

mod bare;
mod gate;
mod nested;
mod secondary;

use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};

use driftgate_model::batch::{Chunk, Source};
use driftgate_model::fact::{Fact, FactKind, Response, Status};
use driftgate_model::{Digest, Time};
use foldhash::{HashMap, HashSet};

use crate::merge::{complete, merge, sort};

/// Merges a session's stored chunks into one ordered list of facts, in which each event appears once.
pub fn reconcile(chunks: Vec<Chunk>) -> Vec<Fact> {
    let mut by_source: BTreeMap<Source, Vec<Fact>> = BTreeMap::new();
    for mut chunk in chunks {
        match by_source.get_mut(&chunk.source) {
            Some(facts) => facts.append(&mut chunk.facts),
            None => {
                by_source.insert(chunk.source, chunk.facts);
            }
        }
    }
    let gate_facts = by_source.remove(&Source::Gate);
    let mut account = |source| by_source.remove(&source).map(merge);
    let secondary = [account(Source::Stream), account(Source::Atif)];
    let [file, otlp] = [Source::File, Source::Otlp].map(|of| account(of).map(nested::fold));
    let mut logged = match secondary::fullest(secondary, [&file, &otlp]) {
        Some(secondary) => secondary::with_telemetry(secondary, otlp),
        None => file.into_iter().chain(otlp).reduce(fill).unwrap_or_default(),
    };
    match gate_facts {
        Some(mut gate_facts) => {
            keep_first_responses(&mut gate_facts);
            let mut gate_facts = merge(gate_facts);
            bare::choose(&mut logged, &mut gate_facts);
            gate::add(logged, gate_facts)
        }
        None => logged,
    }
}

/// Keeps the first report with usage or cost that the gate got for each response, so that a later report with the same
/// id cannot rewrite the cost.
fn keep_first_responses(gate_facts: &mut Vec<Fact>) {
    let mut counted: HashSet<Digest> = HashSet::default();
    gate_facts.retain(|fact| match &fact.kind {
        _ if counted.contains(&fact.id) => false,
        FactKind::Response(response) if response.usage.is_some() || response.cost_usd.is_some() => {
            counted.insert(fact.id)
        }
        _ => true,
    });
}

/// Adds to the facts of a `richer` source the events that only a `poorer` source saw.
///
/// The richer source is trusted for the period and the subagents that it covers: sources give the same event different
/// ids and times, and counting an event twice would be worse than missing one.
fn fill(mut richer: Vec<Fact>, poorer: Vec<Fact>) -> Vec<Fact> {
    let last = richer.iter().map(|fact| fact.time).max().unwrap_or(Time::UNKNOWN);
    let threads: HashSet<Option<String>> = richer.iter().map(|fact| fact.thread.clone()).collect();
    let mut calls: HashSet<Digest> = HashSet::default();
    let mut results: HashMap<Digest, Status> = HashMap::default();
    let mut named: HashMap<Digest, usize> = HashMap::default();
    let mut responses: HashMap<(u64, u64), Vec<usize>> = HashMap::default();
    let mut counts: HashMap<Discriminant<FactKind>, usize> = HashMap::default();
    for (at, fact) in richer.iter().enumerate().rev() {
        match &fact.kind {
            FactKind::Call(call) => drop(calls.insert(call.call_id)),
            FactKind::Result(result) => drop(results.insert(result.call_id, result.status)),
            FactKind::Response(response) => {
                named.extend(response.response_id.map(|id| (id, at)));
                if let Some(input) = input_of(response) {
                    responses.entry(input).or_default().push(at);
                }
            }
            other => *counts.entry(discriminant(other)).or_default() += 1,
        }
    }

    for fact in poorer {
        let is_uncovered = fact.time > last || !threads.contains(&fact.thread);
        let is_new = match &fact.kind {
            FactKind::Call(call) => is_uncovered && !calls.contains(&call.call_id),
            FactKind::Result(result) => results
                .get(&result.call_id)
                .is_none_or(|status| *status == Status::Unknown && result.exit_code.is_some()),
            FactKind::Response(response) => {
                let by_id = response.response_id.and_then(|id| named.get(&id).copied());
                let duplicate = by_id.or_else(|| responses.get_mut(&input_of(response)?)?.pop());
                match duplicate.map(|at| &mut richer[at].kind) {
                    Some(FactKind::Response(duplicate)) => {
                        complete(duplicate, response.clone());
                        false
                    }
                    // Session files leave out side requests, such as those for a title.
                    _ => is_uncovered || response.upkeep,
                }
            }
            // Sources share no ids for these kinds, so match by count: the first in one is the first in the other.
            FactKind::Prompt
            | FactKind::Message(_)
            | FactKind::Interrupt
            | FactKind::StopBlocked => {
                let unmatched = counts.entry(discriminant(&fact.kind)).or_default();
                let is_beyond = *unmatched == 0;
                *unmatched = unmatched.saturating_sub(1);
                is_uncovered && is_beyond
            }
            _ => true,
        };
        if is_new {
            richer.push(fact);
        }
    }
    sort(&mut richer);
    richer
}

/// Input token counts, which identify a response in any source. Codex gives no id, and output counts may be partial.
fn input_of(response: &Response) -> Option<(u64, u64)> {
    response.usage.map(|usage| (usage.all_input(), usage.cache_read))
}

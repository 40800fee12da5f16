//! Makes one account of a run out of all the sources that tell of it.

mod gate;
mod nested;
mod retold;

use std::collections::BTreeMap;
use std::mem::{Discriminant, discriminant};

use driftgate_model::batch::{Chunk, Source};
use driftgate_model::fact::{Fact, FactKind, Response, Status};
use driftgate_model::{Digest, Time};
use foldhash::{HashMap, HashSet};

use crate::merge::{complete, merge, sort};

/// The facts of a session in order, with each thing that happened in them once.
pub fn reconcile(chunks: Vec<Chunk>) -> Vec<Fact> {
    let mut by_source: BTreeMap<Source, Vec<Fact>> = BTreeMap::new();
    for mut chunk in chunks {
        let facts =
            by_source.entry(chunk.source).and_modify(|facts| facts.append(&mut chunk.facts));
        facts.or_insert(chunk.facts);
    }
    let told = by_source.remove(&Source::Gate);
    let mut account = |source| by_source.remove(&source).map(merge);
    let retold = [account(Source::Stream), account(Source::Atif)];
    let [file, otlp] = [Source::File, Source::Otlp].map(|of| account(of).map(nested::fold));
    let logged = match retold::fullest(retold, [&file, &otlp]) {
        Some(retold) => retold::with_telemetry(retold, otlp),
        None => file.into_iter().chain(otlp).reduce(fill).unwrap_or_default(),
    };
    match told {
        Some(mut told) => {
            keep_first_responses(&mut told);
            gate::add(logged, merge(told))
        }
        None => logged,
    }
}

/// The gate is told of a response once it is whole. A later report under its id must not rewrite what it cost.
fn keep_first_responses(told: &mut Vec<Fact>) {
    let mut counted: HashSet<Digest> = HashSet::default();
    told.retain(|fact| match &fact.kind {
        _ if counted.contains(&fact.id) => false,
        FactKind::Response(response) if response.usage.is_some() || response.cost_usd.is_some() => {
            counted.insert(fact.id)
        }
        _ => true,
    });
}

/// Adds to a richer source what only a poorer one saw.
///
/// The richer one is trusted for the time and the subagents that it covers: sources name and time
/// the same thing differently, and to count it twice would be worse than to miss a stray one.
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
                let twin = by_id.or_else(|| responses.get_mut(&input_of(response)?)?.pop());
                match twin.map(|at| &mut richer[at].kind) {
                    Some(FactKind::Response(twin)) => {
                        complete(twin, response.clone());
                        false
                    }
                    // Session files leave out side requests, such as those for a title.
                    _ => is_uncovered || response.upkeep,
                }
            }
            // These have no ids that sources share, so they are matched by their number.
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
        richer.extend(is_new.then_some(fact));
    }
    sort(&mut richer);
    richer
}

/// What identifies a response in every source. Codex gives it no id, and output counts may be partial.
fn input_of(response: &Response) -> Option<(u64, u64)> {
    response.usage.map(|usage| (usage.all_input(), usage.cache_read))
}

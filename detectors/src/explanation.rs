//! Finds which behaviours account for a move between two sets of sessions.
//!
//! Hundreds of behaviours are tested, so each is compared with the largest difference that any of
//! them shows when the sessions are randomly permuted between the two sides (Westfall and Young's
//! max-T test). Whole sessions are permuted, as the calls within a session are not independent.

use std::collections::BTreeMap;

use driftgate_analysis::diagnosis::behaviours::{Among, Behaviour, Behaviours};
use driftgate_model::finding::{Contributor, Facet};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::stats::{mean, variance};

const PERMUTATIONS: usize = 1999;
/// The family-wise error rate: the chance of naming any behaviour when the two sides do not differ.
const ALPHA: f64 = 0.04;
/// Added to each spread, so that a tiny but steady difference does not outrank a large one.
const SPREAD_FLOOR: f64 = 0.03;
/// Of two behaviours that correlate this strongly across sessions, only the higher-ranked is reported.
const SAME_STORY: f64 = 0.9;
const MAX_CONTRIBUTORS: usize = 8;
const MAX_EXAMPLES: usize = 3;

struct Candidate<'a> {
    behaviour: &'a Behaviour,
    /// The behaviour's share of each session's calls.
    rates: Vec<f64>,
    /// The square roots of `rates`, centred and scaled.
    scores: Vec<f64>,
}

impl Candidate<'_> {
    /// The test statistic: how much the sessions at these indices differ from the rest.
    fn statistic(&self, places: &[usize]) -> f64 {
        places.iter().map(|at| self.scores[*at]).sum::<f64>().abs()
    }

    fn correlation(&self, other: &Self) -> f64 {
        let dot =
            |a: &Self, b: &Self| a.scores.iter().zip(&b.scores).map(|(a, b)| a * b).sum::<f64>();
        dot(self, other) / (dot(self, self) * dot(other, other)).sqrt()
    }
}

/// The behaviours whose rates differ by more than chance. Those counted by one of `metrics` are
/// listed first. Returns `None` if a side has too few sessions to tell.
pub fn explain(
    before: &[Behaviours],
    after: &[Behaviours],
    metrics: &[String],
) -> Option<Vec<Contributor>> {
    let [before, after] =
        [before, after].map(|side| Vec::from_iter(side.iter().filter(|it| it.calls > 0)));
    if before.len() < 2 || after.len() < 2 {
        return None;
    }
    let sessions = [before.as_slice(), &after].concat();
    let candidates = candidates(&sessions);
    let mut places: Vec<usize> = (0..sessions.len()).collect();
    let actual = places[before.len()..].to_vec();
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let largest_by_chance = |_| {
        let (dealt, _) = places.partial_shuffle(&mut rng, before.len().min(after.len()));
        candidates.iter().map(|it| it.statistic(dealt)).fold(0.0, f64::max)
    };
    let by_chance: Vec<f64> = (0..PERMUTATIONS).map(largest_by_chance).collect();

    let mut found: Vec<(&Candidate<'_>, Contributor)> = Vec::new();
    for candidate in &candidates {
        let statistic = candidate.statistic(&actual);
        let as_large = by_chance.iter().filter(|largest| **largest >= statistic - 1e-9).count();
        let p_value = (1 + as_large) as f64 / (1 + PERMUTATIONS) as f64;
        if p_value <= ALPHA {
            found.push((candidate, contributor(candidate, &sessions, before.len(), p_value)));
        }
    }
    let counted: Vec<Among> = metrics.iter().map(|metric| Among::of_metric(metric)).collect();
    let is_counted = |it: &Candidate<'_>| {
        it.behaviour.among != Among::All && counted.contains(&it.behaviour.among)
    };
    found.sort_by(|(a, of_a), (b, of_b)| {
        is_counted(b).cmp(&is_counted(a)).then(weight(of_b).total_cmp(&weight(of_a)))
    });
    let mut told: Vec<(&Candidate<'_>, Contributor)> = Vec::new();
    for (candidate, contributor) in found {
        if told.iter().all(|(earlier, _)| earlier.correlation(candidate) < SAME_STORY) {
            told.push((candidate, contributor));
        }
    }
    Some(told.into_iter().take(MAX_CONTRIBUTORS).map(|(_, contributor)| contributor).collect())
}

/// The behaviours that two sessions or more show.
fn candidates<'a>(sessions: &[&'a Behaviours]) -> Vec<Candidate<'a>> {
    let mut rates: BTreeMap<&Behaviour, Vec<f64>> = BTreeMap::new();
    for (at, session) in sessions.iter().enumerate() {
        for (behaviour, count) in &session.counts {
            rates.entry(behaviour).or_insert_with(|| vec![0.0; sessions.len()])[at] =
                *count as f64 / session.calls as f64;
        }
    }
    rates.retain(|_, rates| rates.iter().filter(|rate| **rate > 0.0).count() > 1);
    let candidate = |(behaviour, rates): (&'a Behaviour, Vec<f64>)| {
        let roots: Vec<f64> = rates.iter().map(|rate| rate.sqrt()).collect();
        let (centre, spread) =
            (mean(roots.iter().copied()), variance(&roots).sqrt() + SPREAD_FLOOR);
        Candidate {
            behaviour,
            rates,
            scores: roots.iter().map(|it| (it - centre) / spread).collect(),
        }
    };
    rates.into_iter().map(candidate).collect()
}

fn contributor(
    candidate: &Candidate<'_>,
    sessions: &[&Behaviours],
    split: usize,
    p_value: f64,
) -> Contributor {
    let (before, after) = candidate.rates.split_at(split);
    let [before, after] = [before, after].map(|rates| 100.0 * mean(rates.iter().copied()));
    let mut showing = Vec::from_iter(if after > before { split..sessions.len() } else { 0..split });
    showing.retain(|at| candidate.rates[*at] > 0.0);
    showing.sort_by(|a, b| candidate.rates[*b].total_cmp(&candidate.rates[*a]));
    let Behaviour { facet, name, description, .. } = candidate.behaviour.clone();
    let examples =
        showing.iter().take(MAX_EXAMPLES).map(|at| sessions[*at].session.clone()).collect();
    Contributor { facet, name, description, before, after, p_value, examples }
}

/// A contributor's rank: the size of its change, with more weight on facets that are specific enough to act on.
fn weight(contributor: &Contributor) -> f64 {
    let specificity = match contributor.facet {
        Facet::Failure => 2.0,
        Facet::Program | Facet::File => 1.5,
        Facet::Tool => 1.0,
        Facet::Sequence => 0.5,
    };
    specificity * (contributor.after - contributor.before).abs()
}

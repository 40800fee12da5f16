//! Sums OTLP metrics and end-of-session totals, for a session whose responses lack complete tokens or cost.

use std::collections::BTreeMap;

use driftgate_model::Digest;
use driftgate_model::fact::{Tally, TallyOf, Usage};

use super::Step;
use crate::prices::Prices;

/// What one model used over a whole session.
#[derive(Debug)]
pub struct Total {
    /// The model, where the source names it.
    pub model: Option<String>,
    /// Its tokens, if the source gives both input and output.
    pub usage: Option<Usage>,
    /// The cost that the agent reported, or else the tokens at list prices.
    pub cost_usd: Option<f64>,
}

pub(super) fn totals(tallies: Vec<Tally>, prices: &Prices) -> Vec<Total> {
    let mut series: BTreeMap<(Option<String>, TallyOf, Digest), f64> = BTreeMap::new();
    for Tally { series: id, of, model, amount } in tallies {
        let largest = series.entry((model, of, id)).or_default();
        *largest = largest.max(amount);
    }
    let mut models: BTreeMap<Option<String>, BTreeMap<TallyOf, f64>> = BTreeMap::new();
    for ((model, of, _), amount) in series {
        *models.entry(model).or_default().entry(of).or_default() += amount;
    }
    let total = |(model, sums): (Option<String>, BTreeMap<TallyOf, f64>)| {
        let usage = usage(|of| sums.get(&of).map(|sum| *sum as u64));
        let reported = sums.get(&TallyOf::CostUsd).copied().filter(|cost| *cost > 0.0);
        let cost_usd = reported.or_else(|| prices.cost_of_many(model.as_deref()?, &usage?));
        Total { model, usage, cost_usd }
    };
    models.into_iter().map(total).collect()
}

/// Whether the totals are at least the sum of the responses. If a session went on after its totals, they are
/// too low to use.
pub(super) fn cover(totals: &[Total], steps: &[Step]) -> bool {
    let responses = || steps.iter().filter_map(Step::model_call).map(|call| &call.response);
    let sum = |counts: &mut dyn Iterator<Item = u64>| counts.fold(0, u64::saturating_add);
    let usages = || totals.iter().filter_map(|total| total.usage);
    let input = sum(&mut responses().filter_map(|response| Some(response.usage?.all_input())));
    let output = sum(&mut responses().filter_map(|response| response.lone_output));
    usages().next().is_none()
        || (sum(&mut usages().map(|usage| usage.all_input())) >= input
            && sum(&mut usages().map(|usage| usage.output)) >= output)
}

fn usage(sum: impl Fn(TallyOf) -> Option<u64>) -> Option<Usage> {
    let cache_read = sum(TallyOf::CacheRead).unwrap_or(0);
    let cache_write = sum(TallyOf::CacheWrite).unwrap_or(0);
    let input = sum(TallyOf::Input).or_else(|| {
        Some(sum(TallyOf::AllInput)?.saturating_sub(cache_read.saturating_add(cache_write)))
    })?;
    let beside = sum(TallyOf::ReasoningBesideOutput);
    let output = sum(TallyOf::Output)?.saturating_add(beside.unwrap_or(0));
    Some(Usage {
        input,
        cache_read,
        cache_write,
        output,
        reasoning: sum(TallyOf::Reasoning).or(beside),
        ..Usage::default()
    })
}

//! The token totals that Copilot CLI logs each time that a session shuts down.
//!
//! From about 1.0.78 they are running totals of the whole session. Before that, each covered only the time since the
//! session was resumed. A file names only the version that created it, so the kind is inferred from the counts.

use std::collections::BTreeMap;

use driftgate_model::Digest;
use driftgate_model::fact::TallyOf;
use serde::{Deserialize, Serialize};

use super::wire::ModelMetrics;
use crate::emitter::Emitter;
use crate::formats::emit_totals;

type ByModel = BTreeMap<String, ModelMetrics>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Totals {
    /// The id of the first shutdown in the current series of running totals.
    series: Digest,
    last: ByModel,
    /// The responses since the last shutdown, and the output tokens that they logged.
    responses: u64,
    output: u64,
}

impl Totals {
    pub fn add(&mut self, responses: u64, output: u64) {
        self.responses = self.responses.saturating_add(responses);
        self.output = self.output.saturating_add(output);
    }

    /// The `cost` in a shutdown counts requests, not dollars, and is left out.
    pub fn read_shutdown(&mut self, id: Digest, models: &ByModel, out: &mut Emitter<'_>) {
        let mut models = models.clone();
        models.retain(|_, metrics| {
            metrics.usage.input_tokens.or(metrics.usage.output_tokens) > Some(0)
        });
        if models.is_empty() {
            return;
        }
        let series = if self.runs_on_in(&models) { self.series } else { id };
        for (model, ModelMetrics { usage, .. }) in &models {
            let amounts = [
                (TallyOf::AllInput, usage.input_tokens),
                (TallyOf::Output, usage.output_tokens),
                (TallyOf::CacheRead, usage.cache_read_tokens),
                (TallyOf::CacheWrite, usage.cache_write_tokens),
                (TallyOf::Reasoning, usage.reasoning_tokens),
            ];
            let amounts = amounts.map(|(of, count)| (of, count.map(|count| count as f64)));
            emit_totals(out, series, Some(model), amounts);
        }
        *self = Self { series, last: models, responses: 0, output: 0 };
    }

    /// Whether `now` is a running total that includes the last totals: no count has fallen, and the counts are larger
    /// than the responses since the last shutdown explain.
    fn runs_on_in(&self, now: &ByModel) -> bool {
        let counts = |it: &ModelMetrics| {
            [it.usage.input_tokens, it.usage.output_tokens, it.usage.cache_read_tokens]
        };
        let has_held = |(model, then): (&String, &ModelMetrics)| {
            now.get(model).is_some_and(|now| {
                counts(now).iter().zip(counts(then)).all(|(now, then)| *now >= then)
            })
        };
        let is_nearer_to_sum = |stretch: u64, count: fn(&ModelMetrics) -> Option<u64>| {
            let sum = |models: &ByModel| {
                models.values().map(|it| Some(count(it)? as f64)).sum::<Option<f64>>()
            };
            let now = sum(now)?;
            let then = sum(&self.last)?;
            (stretch > 0 && then > 0.0).then_some(now >= stretch as f64 + then / 2.0)
        };
        !self.last.is_empty()
            && self.last.iter().all(has_held)
            && is_nearer_to_sum(self.output, |it| it.usage.output_tokens)
                .or_else(|| is_nearer_to_sum(self.responses, |it| it.requests.count))
                .unwrap_or(true)
    }
}

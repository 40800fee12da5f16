//! How much the model thinks, by the best measure that the log allows.

use driftgate_model::finding::{Direction, Severity};
use driftgate_model::{Basis, Gap, Measure, Reading};

use super::{MeasuredRun, Metric, Shape, Unit};
use crate::trajectory::ModelCall;

const CHARS_PER_TOKEN: f64 = 4.0;

pub(super) const THINKING_DEPTH: Metric = Metric {
    name: "thinking_depth",
    summary: "Reasoning tokens per model call",
    explanation: "The provider's count where the log has one. Otherwise it is estimated from the thinking text, at \
        four characters a token, or where that is hidden from the length of the signatures of the session's main \
        model. Each of these bases has a baseline of its own, so a change of basis is not drift.",
    unit: Unit::Tokens,
    shape: Shape::Ratio,
    spread: 0.75,
    bad: Direction::Fall,
    watched: Some(Severity::Block),
    per: "model calls",
    least: 3.0,
    measure: depth,
    ..Metric::TOTAL
};

pub(super) const THINKING_SHARE: Metric = Metric {
    name: "thinking_share",
    summary: "Share of model calls that thought",
    explanation: "It needs no size, so it compares across the bases of thinking_depth. Models that choose when to \
        think lower it without harm, which is why a fall only warns.",
    bad: Direction::Fall,
    watched: Some(Severity::Warn),
    floor: 0.05,
    spread: 0.15,
    per: "model calls",
    least: 3.0,
    measure: |run| {
        let calls = observable(run);
        // Most instrumentations show that a model thought only when they include the text of its thinking.
        let is_telling = run.trajectory.records().thinking
            || calls.iter().any(|call| thought(call) || reported(call).is_some());
        if calls.is_empty() || !is_telling {
            return Err(Gap::NoThinking);
        }
        Ok(Measure::ratio(
            calls.iter().filter(|call| thought(call)).count() as f64,
            calls.len() as f64,
        ))
    },
    ..Metric::SHARE
};

fn depth(run: &MeasuredRun<'_>) -> Reading {
    let calls = observable(run);
    if !calls.iter().any(|call| thought(call)) {
        // Only reported token counts prove that there was no thinking. Without them, the log may just be hiding it.
        let counted = !calls.is_empty() && calls.iter().all(|call| reported(call).is_some());
        if !counted {
            return Err(Gap::NoThinking);
        }
        return Ok(Measure::ratio(0.0, calls.len() as f64).on(Some(Basis::Reported)));
    }
    let by_signature = || {
        let model = run.trajectory.model()?;
        let own: Vec<_> = calls
            .iter()
            .copied()
            .filter(|call| call.response.model.as_deref() == Some(model))
            .collect();
        let size = |call: &ModelCall| {
            call.thoughts.iter().map(|thought| thought.signature_chars as f64).sum::<f64>()
        };
        per_call(&own, Basis::Signature(model.to_owned()), |call| {
            size(call) * text_per_signature(model) / CHARS_PER_TOKEN
        })
    };
    let text_size = |call: &ModelCall| {
        call.thoughts.iter().map(|thought| thought.text_chars as f64).sum::<f64>()
    };
    per_call(&calls, Basis::Reported, |call| reported(call).unwrap_or(0) as f64)
        .or_else(|| per_call(&calls, Basis::Text, |call| text_size(call) / CHARS_PER_TOKEN))
        .or_else(by_signature)
        .ok_or(Gap::NoThinking)
}

/// Thinking tokens per call, if `size` can measure at least half of the calls that thought. The calls that thought but
/// cannot be measured are given the mean of the measured ones.
fn per_call(
    calls: &[&ModelCall],
    basis: Basis,
    size: impl Fn(&ModelCall) -> f64,
) -> Option<Measure> {
    let thinking = calls.iter().filter(|call| thought(call)).count();
    let sizes: Vec<f64> = calls.iter().map(|call| size(call)).filter(|size| *size > 0.0).collect();
    (!sizes.is_empty() && 2 * sizes.len() >= thinking).then(|| {
        let total = sizes.iter().sum::<f64>() * (thinking as f64 / sizes.len() as f64);
        Measure::ratio(total, calls.len() as f64).on(Some(basis))
    })
}

/// The model calls for which the log shows whether the model thought.
fn observable<'a>(run: &MeasuredRun<'a>) -> Vec<&'a ModelCall> {
    let shows = |call: &&ModelCall| {
        !call.response.upkeep && (call.response.shows_thoughts || reported(call).is_some())
    };
    run.trajectory.model_calls().filter(shows).collect()
}

fn reported(call: &ModelCall) -> Option<u64> {
    call.response.usage?.reasoning
}

fn thought(call: &ModelCall) -> bool {
    !call.thoughts.is_empty() || reported(call).is_some_and(|tokens| tokens > 0)
}

/// Characters of thinking per character of signature, as fitted on public transcripts that had both.
///
/// This only puts the estimate near the right size. Signatures are compared within one model alone.
fn text_per_signature(model: &str) -> f64 {
    let fitted = [
        ("opus-4-5", 0.54),
        ("opus-4-6", 0.34),
        ("sonnet-4-5", 0.50),
        ("sonnet-4-6", 0.30),
        ("haiku-4-5", 0.70),
    ];
    fitted.into_iter().find(|(name, _)| model.contains(name)).map_or(0.38, |(_, slope)| slope)
}

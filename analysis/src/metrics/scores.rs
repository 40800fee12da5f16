//! Scores that evaluators give. Each name is a metric of its own, `score.NAME`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use driftgate_model::finding::Direction;
use driftgate_model::{Measure, Reading};

use super::{Metric, Shape, Unit};
use crate::trajectory::Trajectory;

const PREFIX: &str = "score.";
/// Definitions live as long as the process, so their number has to be bounded.
const MAX_NAMES: usize = 4096;
const MAX_NAME_BYTES: usize = 256;

/// The mean of each score in a session.
pub(crate) fn readings(trajectory: &Trajectory) -> impl Iterator<Item = (String, Reading)> {
    let mut sums: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    for score in &trajectory.scores {
        let (sum, count) = sums.entry(&score.name).or_default();
        *sum += score.value;
        *count += 1.0;
    }
    sums.into_iter()
        .map(|(name, (sum, count))| (format!("{PREFIX}{name}"), Ok(Measure::ratio(sum, count))))
}

pub(super) fn named(name: &str) -> Option<&'static Metric> {
    static DEFINED: Mutex<BTreeMap<&str, &Metric>> = Mutex::new(BTreeMap::new());
    name.strip_prefix(PREFIX).filter(|own| (1..=MAX_NAME_BYTES).contains(&own.len()))?;
    let mut defined = DEFINED.lock().ok()?;
    if !defined.contains_key(name) && defined.len() < MAX_NAMES {
        let name: &'static str = name.to_owned().leak();
        let metric = Metric {
            name,
            summary: "The mean of an evaluator's scores of that name",
            explanation: "It comes from the OTLP event gen_ai.evaluation.result. A label such as pass or fail counts as 1 or 0.",
            unit: Unit::Ratio,
            shape: Shape::Mean,
            bad: Direction::Fall,
            per: "scores",
            ..Metric::TOTAL
        };
        defined.insert(name, Box::leak(Box::new(metric)));
    }
    defined.get(name).copied()
}

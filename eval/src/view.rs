//! A comparison's figures as text, which the terminal, Markdown and the dashboard all show.

use driftgate_analysis::metrics::{format_change, format_judged};
use driftgate_detectors::compare::{MetricChange, Movement};

use crate::compare::Comparison;

/// One metric of a comparison, formatted in its unit.
pub struct MetricRow {
    /// The metric's name.
    pub metric: &'static str,
    /// Its usual value in the base.
    pub base: String,
    /// Its usual value in the candidate.
    pub candidate: String,
    /// The estimated change.
    pub change: String,
    /// The interval of that estimate.
    pub interval: String,
    /// Which way it moved, if that is clear.
    pub movement: Movement,
}

/// The rows worth showing: the watched metrics, and any other that moved.
pub fn metric_rows<'a>(changes: impl IntoIterator<Item = &'a MetricChange>) -> Vec<MetricRow> {
    let row = |it: &MetricChange| {
        let change = |value| format_change(it.metric, it.scale, value);
        MetricRow {
            metric: it.metric,
            base: format_judged(it.metric, it.base),
            candidate: format_judged(it.metric, it.candidate),
            change: change(it.estimate),
            interval: format!("{} to {}", change(it.lower), change(it.upper)),
            movement: it.movement,
        }
    };
    changes
        .into_iter()
        .filter(|it| it.watched || it.movement != Movement::Unclear)
        .map(row)
        .collect()
}

/// A difference between two rates, in percentage points with a sign.
pub fn points(difference: f64) -> String {
    format!("{:+.1}", 100.0 * difference).replace('-', "−")
}

/// The difference in the pass rate with its interval, if both arms have outcomes.
pub fn difference(comparison: &Comparison) -> Option<String> {
    let (difference, interval) = comparison.difference.zip(comparison.interval)?;
    let [difference, lower, upper] = [difference, interval.lower95, interval.upper95].map(points);
    Some(format!("{difference} points, with a 95% interval of {lower} to {upper}"))
}

/// A p-value to three places.
pub fn p_value(p: f64) -> String {
    if p < 0.0005 { "p < 0.001".to_owned() } else { format!("p = {p:.3}") }
}

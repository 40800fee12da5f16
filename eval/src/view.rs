//! A comparison's figures as text, which the terminal, Markdown and the dashboard all show.

use driftgate_analysis::metrics::{format_change, format_judged};
use driftgate_detectors::compare::{CaseChange, MetricChange, Movement};

use driftgate_model::text::{self, count};

use crate::compare::Comparison;
use crate::suite::{Progress, Stop};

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

/// A case's name, its rate in the base and in the candidate, and the change in points.
pub fn case_row(case: &CaseChange) -> [String; 4] {
    let rate = |rate: Option<f64>, graded: usize| {
        let words = rate.map(|rate| format!("{:.0}% of {graded}", 100.0 * rate));
        text::or_unknown(words.as_deref())
    };
    let change = case.difference.map(|it| format!("{:.0}", 100.0 * it));
    let change = match change.as_deref() {
        None | Some("0" | "-0") => String::new(),
        Some(fall) if fall.starts_with('-') => fall.replace('-', "−"),
        Some(rise) => format!("+{rise}"),
    };
    [
        case.case.clone(),
        rate(case.base, case.base_graded),
        rate(case.candidate, case.candidate_graded),
        change,
    ]
}

/// Says where a sequential comparison stopped, and why.
pub fn stop(progress: &Progress) -> String {
    let Progress { pairs, max_pairs, margin, .. } = progress;
    let why = match progress.stopped {
        None => "It has not ended.".to_owned(),
        Some(Stop::Decided) => "The answer is known.".to_owned(),
        Some(Stop::Alike) => format!("They differ by less than {:.0} points.", 100.0 * margin),
        Some(Stop::Budget) => {
            "The budget is spent; a higher --budget goes on from here.".to_owned()
        }
        Some(Stop::Repeats) => {
            "The repeats are done; a higher --repeats goes on from here.".to_owned()
        }
        Some(Stop::Outage) => "It stopped, as attempts kept ending ungraded.".to_owned(),
    };
    let alone = match progress.passed_alone.iter().sum::<usize>() {
        0 => String::new(),
        pairs => format!(
            " In {pairs} more, one passed and the other is ungraded, and a verdict has to hold if that one failed."
        ),
    };
    format!(
        "The arms ran in turn, for {} of at most {max_pairs}: only the base passed in {}, and only the candidate in {}.{alone} {why}",
        count(pairs.total(), "graded pair"),
        pairs.worse,
        pairs.better
    )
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

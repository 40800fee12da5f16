//! Computes the baseline and limits that each session was judged against, for a control chart.

use driftgate_analysis::metrics::Shape;
use driftgate_model::finding::{Cohort, Direction, Severity};
use driftgate_model::{Session, Time};

use crate::baseline::{self, Baseline};
use crate::history::{History, Outline};
use crate::monitor::Monitor;
use crate::rules::Rules;
use crate::terms::Terms;
use crate::watch::{Point, Watch};

/// One watched metric in one session.
#[derive(
    Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub struct Plot {
    /// The session's value. For a count it is per tool call.
    pub value: f64,
    /// `None` while the baseline is being learnt.
    pub band: Option<Band>,
}

/// The baseline and limits that one value was judged against.
#[derive(
    Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub struct Band {
    /// The centre of the baseline.
    pub usual: f64,
    /// The lower limit, or `None` if no value can be that low.
    pub low: Option<f64>,
    /// The upper limit, or `None` if no value can be that high.
    pub high: Option<f64>,
    /// The distance from the baseline in σ, positive in the bad direction. A small session can be
    /// outside the limits and yet have a low σ.
    pub sigmas: f64,
    /// Whether the value is past its threshold.
    pub is_breach: bool,
}

/// One row for each session, with a plot for each watched metric that it has a value for. The
/// sessions must all be large enough to be judged.
pub fn plots(
    cohort: &Cohort,
    sessions: &[Session],
    rules: &Rules<'_>,
    terms: &Terms,
) -> Vec<Vec<Option<Plot>>> {
    let all: Vec<&Session> = sessions.iter().collect();
    let now = Time(i64::MAX);
    let outline = Outline::of(&all, rules, terms.pin(cohort), now);
    let mut history = History::begin(cohort.clone(), &outline, &[], rules, terms);
    // The caller has removed the small sessions. A minimum taken from the median of the rest
    // would be higher, and would leave out more.
    history.min_tool_calls = 0.0;
    let mut plots = vec![vec![None; rules.watched().count()]; sessions.len()];
    for (newest, session) in all.into_iter().enumerate() {
        history.extend(&[session], rules, terms, now);
        for (at, series) in history.monitor().series.iter().enumerate() {
            let watch = &rules.watches[series.watch];
            let is_new = series.recent.back().is_some_and(|entry| entry.point.index == newest);
            if is_new && !watch.is_supporting {
                let (from, held) = held_against(history.monitor(), at, newest, watch);
                for point in series.since(from) {
                    let band = held.map(|(baseline, usual)| band(baseline, usual, point, watch));
                    plots[point.index][series.watch] = Some(Plot { value: point.value, band });
                }
            }
        }
    }
    plots
}

/// The baseline and centre that a series is judged against now, and the first session that they
/// apply to. All sessions of a finding or a streak use the baseline of its first session.
fn held_against<'a>(
    monitor: &'a Monitor,
    at: usize,
    newest: usize,
    watch: &Watch,
) -> (usize, Option<(&'a Baseline, f64)>) {
    let series = &monitor.series[at];
    let alike = monitor.open.iter().filter(|open| open.severity == watch.severity);
    let mut frozen = alike.filter_map(|open| {
        Some((open.first, open.members.iter().find(|member| member.series == at)?))
    });
    let streak = || {
        (2..watch.run_length)
            .rev()
            .find_map(|length| series.streak(length, watch))
            .map(|(first, ..)| first)
    };
    let blocked = || {
        monitor
            .open
            .iter()
            .find(|open| open.flagged == newest && open.severity == Severity::Block)
            .map(|open| open.first)
    };
    let from = |first: usize| {
        let entry = series.recent.iter().find(|entry| entry.point.index >= first)?;
        Some((
            first,
            Some((
                entry.baseline.as_ref()?,
                baseline::centre(series.reference(first, watch), watch),
            )),
        ))
    };
    let moving = || [blocked(), streak(), Some(newest)].into_iter().flatten().find_map(from);
    frozen
        .next()
        .map(|(first, member)| (first, Some((&member.baseline, member.centre))))
        .or_else(moving)
        .unwrap_or((newest, None))
}

fn band(baseline: &Baseline, usual: f64, point: &Point, watch: &Watch) -> Band {
    let sigmas = baseline.sigmas(point, watch.side(baseline.excess(point)), watch);
    let [low, high] = [Direction::Fall, Direction::Rise].map(|side| baseline.limit(side, watch));
    Band {
        usual,
        low,
        high,
        sigmas,
        is_breach: sigmas > watch.threshold && watch.metric.shape != Shape::Flag,
    }
}

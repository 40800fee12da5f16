//! Where each watched metric stands at the end of a history.

use driftgate_model::finding::{Direction, Observation, Severity};
use driftgate_model::{Basis, Gap};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::baseline;
use crate::breach::{Breach, BreachReason};
use crate::drift::{Snapshot, weight_in_joint};
use crate::episode::OpenEpisode;
use crate::metric_key::{self, MetricKey};
use crate::series::Series;
use crate::tracking::observe;

/// How many of a metric's last values are reported.
const MAX_RECENT_VALUES: usize = 24;

/// Where one watched metric stands against its baseline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "MetricStanding")]
pub struct Standing {
    /// The metric's name.
    #[serde(deserialize_with = "metric_key::one")]
    pub metric: MetricKey,
    /// The way in which the metric moves when the agent gets worse.
    pub direction: Direction,
    /// The metric is a count, and these values are that count per tool call.
    pub per_tool_call: bool,
    /// How the newest session measured it, where there is more than one way.
    pub basis: Option<String>,
    /// How many more sessions must give a value before it can be judged.
    pub sessions_needed: usize,
    /// How many sessions of its baseline are from the same user's other projects.
    pub borrowed_sessions: usize,
    /// The centre of the baseline, once there is one.
    pub baseline: Option<f64>,
    /// The value past which a large session is in breach, if there is one within the metric's
    /// range.
    pub limit: Option<f64>,
    /// While there is no baseline, the usual value of the sessions so far.
    pub so_far: Option<f64>,
    /// The sessions under test. Empty until it can be judged.
    pub latest: Vec<Observation>,
    /// How many of the newest sessions in a row are in breach.
    pub streak: usize,
    /// The last values, oldest first.
    pub recent: Vec<f64>,
    /// Whether the metric had a baseline, but is now measured on another basis that has none yet.
    pub relearning: bool,
    /// Set when the newest sessions have no value, so that the other fields are out of date.
    pub unknown: Option<Unknown>,
}

/// Why the newest sessions give no value for a metric.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "UnknownMetric")]
pub struct Unknown {
    /// How many sessions in a row have given none.
    pub sessions: usize,
    /// Why the last of them gave none.
    pub reason: String,
}

/// The standing of each watched metric, on the basis that it was last measured on.
pub(crate) fn standings(
    snapshot: &Snapshot<'_>,
    open: &[OpenEpisode],
    gaps: &[Option<(usize, Gap)>],
    is_pinned: bool,
) -> Vec<Standing> {
    let newest = |watch: usize| {
        let own = snapshot.series.iter().enumerate().filter(|(_, series)| series.watch == watch);
        let own = own.filter(|(_, series)| !series.recent.is_empty() || is_pinned);
        own.min_by_key(|(_, series)| (series.on_other_basis, series.recent.is_empty()))
            .map(|(at, _)| at)
    };
    let watched = (0..snapshot.watches.len()).filter(|at| !snapshot.watches[*at].is_supporting);
    watched.filter_map(newest).map(|at| standing(snapshot, at, open, gaps)).collect()
}

fn standing(
    snapshot: &Snapshot<'_>,
    at: usize,
    open: &[OpenEpisode],
    gaps: &[Option<(usize, Gap)>],
) -> Standing {
    let series = &snapshot.series[at];
    let watch = snapshot.watch_of(at);
    let window = || series.recent.range(series.recent.len().saturating_sub(watch.run_length)..);
    let first_tested = |series: &Series| {
        let oldest = series.recent.get(series.recent.len().saturating_sub(watch.run_length));
        oldest.map_or(usize::MAX, |entry| entry.point.index)
    };
    let reference = |series: &Series| series.reference(first_tested(series), watch).to_vec();
    let blocking = open.iter().filter(|open| open.severity == watch.severity);
    let frozen = blocking.flat_map(|open| &open.members).find(|member| member.series == at);
    let judged =
        frozen.map(|member| (&member.baseline, member.centre, member.side)).or_else(|| {
            if window().len() != watch.run_length {
                return None;
            }
            let baseline = window().next()?.baseline.as_ref()?;
            let side = watch.side(baseline.excess(&series.recent.back()?.point));
            Some((baseline, baseline::centre(&reference(series), watch), side))
        });
    let latest = judged.map_or(Vec::new(), |(baseline, _, side)| {
        observe(window().map(|entry| &entry.point), baseline, side, watch, snapshot.session_window)
    });
    let has_learnt = |series: &Series| reference(series).len() >= watch.min_sessions;
    let missing = watch.min_sessions.saturating_sub(reference(series).len()) + watch.run_length
        - window().len();
    let unknown = gaps[series.watch].as_ref().filter(|(sessions, _)| *sessions >= watch.run_length);
    let fresh = series.since(series.unhandled_from).count();
    Standing {
        metric: watch.metric.name,
        direction: watch.direction,
        per_tool_call: watch.per_tool_call(),
        basis: series.basis.as_ref().map(Basis::to_string),
        sessions_needed: if judged.is_some() { 0 } else { missing.max(1) },
        borrowed_sessions: series.borrowed(first_tested(series), watch),
        baseline: judged.map(|(_, centre, _)| centre),
        limit: judged.and_then(|(baseline, _, side)| baseline.limit(side, watch)),
        so_far: (judged.is_none() && !series.recent.is_empty())
            .then(|| baseline::centre(series.since(0), watch)),
        streak: latest
            .iter()
            .rev()
            .take(fresh)
            .take_while(|seen| seen.sigmas > watch.threshold)
            .count(),
        latest,
        recent: series
            .since(0)
            .skip(series.recent.len().saturating_sub(MAX_RECENT_VALUES))
            .map(|point| point.value)
            .collect(),
        relearning: !has_learnt(series)
            && snapshot.series.iter().any(|other| other.watch == series.watch && has_learnt(other)),
        unknown: match unknown {
            Some((sessions, gap)) => Some(Unknown { sessions: *sessions, reason: gap.to_string() }),
            None if series.unmatched >= watch.run_length => Some(Unknown {
                sessions: series.unmatched,
                reason: "the baseline has no session of their tasks".to_owned(),
            }),
            None => None,
        },
    }
}

/// The metrics that the gate judges a running session on.
pub(crate) fn breaches(snapshot: &Snapshot<'_>, open: &[OpenEpisode]) -> Vec<Breach> {
    let breach = |(at, series): (usize, &Series)| {
        let watch = snapshot.watch_of(at);
        if watch.severity != Severity::Block {
            return None;
        }
        let breach = |reason, baseline, centre, side| Breach {
            metric: watch.metric.name.to_owned(),
            basis: series.basis.clone(),
            baseline,
            centre,
            side,
            reason,
        };
        let blocking = open.iter().filter(|open| open.severity == Severity::Block);
        if let Some(member) = blocking.flat_map(|open| &open.members).find(|it| it.series == at) {
            let baseline = member.baseline.clone();
            return Some(breach(BreachReason::Finding, baseline, member.centre, member.side));
        }
        if watch.is_supporting || series.is_partial() {
            return None;
        }
        let (reason, first, side, baseline) = match series.streak(watch.run_length - 1, watch) {
            Some((first, side, baseline)) => (BreachReason::Streak, first, side, baseline.clone()),
            None if weight_in_joint(watch.metric.name).is_some() => {
                let first = snapshot.blocked_since?;
                (BreachReason::Sign, first, watch.metric.bad, series.baseline_before(first, watch)?)
            }
            None => return None,
        };
        let centre = baseline::centre(series.reference(first, watch), watch);
        Some(breach(reason, baseline, centre, side))
    };
    snapshot.series.iter().enumerate().filter_map(breach).collect()
}

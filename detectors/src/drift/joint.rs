//! The `joint` detector: the signs of a careless agent, added up over three sessions.

use std::collections::BTreeMap;

use driftgate_model::finding::{Direction, Severity};

use super::detector::{Alarm, Detector, Snapshot};
use super::recovery::recovery_start;
use crate::baseline::{Baseline, sign};
use crate::stats::{self, Sum};
use crate::watch::Point;

pub(super) const JOINT: Detector = Detector {
    name: "joint",
    summary: "Several signs of carelessness move together for three sessions",
    explanation: "Less reading, more unread edits, less thinking, a higher cost per call and more stop-hook violations \
        are added into one score, in which a small session weighs less. It fires when each of the last three sessions \
        is worse than usual, their mean is 3.5 standard errors past the baseline's, and at least two of the signs have \
        moved. None needs to cross 2σ alone.",
    test,
    recovery: recovery_start,
    finds_onset: false,
    defers: false,
};

const SESSIONS: usize = 3;
/// Each metric, the sign of carelessness that it measures, and its weight. Noisy metrics and rare events weigh less.
const MEMBERS: [(&str, &str, f64); 6] = [
    ("read_rate", "reading", 0.8),
    ("read_edit_ratio", "reading", 0.4),
    ("read_before_edit", "care", 0.8),
    ("thinking_depth", "thinking", 0.7),
    ("cost_per_call", "cost", 1.0),
    ("stop_hook_violations", "stopping", 0.7),
];
/// No single value counts for more than this many σ.
const MAX_SIGMAS: f64 = 3.5;
/// Each session must be this many σ worse, so that two bad sessions and an ordinary one raise no alarm.
const MIN_SIGMAS_EACH: f64 = 0.5;
/// For the same reason, each session must reach this share of the median session's score.
const MIN_SHARE_OF_MEDIAN: f64 = 0.2;
/// The worst session's score is capped at this many σ above the median, so that it cannot raise an alarm alone.
const MAX_LEAD: f64 = 2.0;
/// A metric is named in the alarm if its median over the sessions is this many σ off.
const MIN_SIGMAS_TO_NAME: f64 = 0.75;
/// The variance of the baseline's scores is shrunk toward 1, by a prior worth this many sessions.
const PRIOR_SESSIONS: f64 = 10.0;

/// A metric's weight in the joint score, or `None` if it is no sign of carelessness.
pub(crate) fn weight_in_joint(metric: &str) -> Option<f64> {
    MEMBERS.iter().find(|(name, ..)| *name == metric).map(|(.., weight)| *weight)
}

struct JointMetric<'a> {
    series: usize,
    side: Direction,
    baseline: &'a Baseline,
    sign: &'static str,
    weight: f64,
}

impl JointMetric<'_> {
    fn z(&self, point: &Point) -> f64 {
        (sign(self.side) * self.baseline.score(point).z).clamp(-MAX_SIGMAS, MAX_SIGMAS)
    }
}

fn test(snapshot: &Snapshot<'_>) -> Vec<Alarm> {
    snapshot
        .settings
        .joint_threshold()
        .and_then(|threshold| alarm(snapshot, threshold))
        .into_iter()
        .collect()
}

fn alarm(snapshot: &Snapshot<'_>, threshold: f64) -> Option<Alarm> {
    let first = snapshot.session_window.start_of_last(SESSIONS)?;
    if snapshot.session_window.at(snapshot.now).is_small {
        return None;
    }
    let members: Vec<JointMetric<'_>> =
        (0..snapshot.series.len()).filter_map(|at| member(snapshot, at, first)).collect();
    let tested = scores(&members, |at| snapshot.series[at].since(first));
    let middle_z = |member: &JointMetric<'_>| {
        stats::median(
            &mut snapshot.series[member.series]
                .since(first)
                .map(|point| member.z(point))
                .collect::<Vec<_>>(),
        )
    };
    let mut signs = members
        .iter()
        .filter(|member| middle_z(member) > MIN_SIGMAS_TO_NAME)
        .map(|member| member.sign);
    let one_sign = signs.next()?;
    if tested.len() < SESSIONS || signs.all(|sign| sign == one_sign) {
        return None;
    }

    // The metrics are correlated, so standardise their sum by the mean and spread of the same sum in the baseline.
    let usual =
        scores(&members, |at| snapshot.series[at].reference(first, snapshot.watch_of(at)).iter());
    let usual: Vec<f64> = usual.into_values().collect();
    let freedom = usual.len() as f64 - 1.0;
    let spread =
        ((stats::variance(&usual) * freedom + PRIOR_SESSIONS) / (freedom + PRIOR_SESSIONS)).sqrt();
    let centre = stats::mean(usual.iter().copied());
    let middle = stats::median(
        &mut tested.values().map(|score| (score - centre) / spread).collect::<Vec<_>>(),
    );
    let mut sum = Sum::default();
    for score in tested.into_values() {
        let z = (score - centre) / spread;
        let is_worse = z > MIN_SIGMAS_EACH.max(MIN_SHARE_OF_MEDIAN * middle);
        if !is_worse {
            return None;
        }
        sum.add(z.min(middle + MAX_LEAD), 1.0);
    }
    let anchors = members
        .iter()
        .map(|member| member.baseline)
        .filter(|it| it.anchors < it.sessions)
        .fold(usual.len(), |least, it| least.min(it.anchors));
    let moved = members.into_iter().filter(|member| middle_z(member) > MIN_SIGMAS_TO_NAME);
    let margin = sum.t(anchors) / threshold;
    (margin > 1.0).then(|| {
        Alarm::new(
            Severity::Block,
            first,
            margin,
            moved.map(|it| snapshot.suspect(it.series, first, it.side, it.baseline)).collect(),
        )
    })
}

fn member<'a>(snapshot: &Snapshot<'a>, at: usize, first: usize) -> Option<JointMetric<'a>> {
    let series = &snapshot.series[at];
    let watch = snapshot.watch_of(at);
    let &(_, sign, weight) = MEMBERS.iter().find(|(metric, ..)| *metric == watch.metric.name)?;
    let can_block = watch.severity == Severity::Block
        && !series.is_partial()
        && [watch.metric.bad, Direction::Both].contains(&watch.direction);
    if !can_block {
        return None;
    }
    let oldest = series.last(series.since(first).count())?.next()?;
    Some(JointMetric {
        series: at,
        side: watch.metric.bad,
        baseline: oldest.baseline.as_ref()?,
        sign,
        weight,
    })
}

/// Each session's joint score, by session index: a weighted sum over the metrics that the session has a value for.
fn scores<'a, Points: Iterator<Item = &'a Point>>(
    members: &[JointMetric<'_>],
    points: impl Fn(usize) -> Points,
) -> BTreeMap<usize, f64> {
    let mut sums = BTreeMap::<usize, (f64, f64)>::new();
    for member in members {
        for point in points(member.series) {
            let (total, squares) = sums.entry(point.index).or_default();
            *total += member.weight * member.z(point);
            *squares += member.weight.powi(2);
        }
    }
    sums.into_iter().map(|(index, (total, squares))| (index, total / squares.sqrt())).collect()
}

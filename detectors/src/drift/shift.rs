//! The `shift` detector: a smaller change in one metric that lasts.

use driftgate_analysis::metrics::Shape;
use driftgate_model::finding::Direction;

use super::detector::{Alarm, Detector, MIN_BAD_SESSIONS, Snapshot};
use super::recovery::recovery_start;
use crate::baseline::{Baseline, sign};
use crate::series::Series;
use crate::stats::{self, Sum};
use crate::watch::{MAX_SHIFT_SESSIONS, Point, Watch};

pub(super) const SHIFT: Detector = Detector {
    name: "shift",
    summary: "One metric has stayed somewhat worse for 4 to 15 sessions",
    explanation: "Each of the last 15 sessions is tried as the start of a change, against the baseline before it. It \
        fires when the sessions since, weighed by their size, are 4.5 standard errors worse, and by an amount that \
        matters. Sessions count for less where neighbours in the baseline are alike.",
    test,
    recovery: recovery_start,
    finds_onset: false,
    defers: true,
};

const MIN_SESSIONS: usize = 4;

/// No single session counts for more than this many σ.
const MAX_SIGMAS: f64 = 3.0;
/// The share of the threshold that a 0-or-1 metric must reach. Its test is exact, and needs no
/// margin for heavy tails.
const FLAG_THRESHOLD_SHARE: f64 = 0.9;

fn test(snapshot: &Snapshot<'_>) -> Vec<Alarm> {
    let Some(threshold) = snapshot.settings.shift_threshold() else { return Vec::new() };
    // Skip totals: they mostly reflect the task, and similar tasks come in stretches that would look like a shift.
    let is_fit = |watch: &Watch| watch.metric.shape != Shape::Total;
    let alarm = |(at, series, watch): (usize, &Series, &Watch)| {
        let needed =
            threshold * if watch.metric.shape == Shape::Flag { FLAG_THRESHOLD_SHARE } else { 1.0 };
        let candidates = (MIN_SESSIONS..=MAX_SHIFT_SESSIONS)
            .filter_map(|length| candidate(series, watch, length));
        let best = candidates.max_by(|a, b| a.z.total_cmp(&b.z)).filter(|best| best.z > needed)?;
        Some(Alarm::new(
            watch.severity,
            best.first,
            best.z / needed,
            vec![snapshot.suspect(at, best.first, best.side, best.baseline)],
        ))
    };
    snapshot.moved().filter(|(.., watch)| is_fit(watch)).filter_map(alarm).collect()
}

struct Candidate<'a> {
    first: usize,
    side: Direction,
    baseline: &'a Baseline,
    z: f64,
}

/// Tests the last `length` sessions as a change. This is a window-limited likelihood ratio test,
/// which unlike CUSUM needs no guess at the size of the change.
fn candidate<'a>(series: &'a Series, watch: &Watch, length: usize) -> Option<Candidate<'a>> {
    let entries = series.last(length)?;
    let (oldest, newest) = (entries.clone().next()?, series.recent.back()?);
    let baseline = oldest.baseline.as_ref()?;
    let newest_z = baseline.score(&newest.point).z;
    let side = watch.side(newest_z);
    if sign(side) * newest_z <= 0.0 || sign(side) * baseline.score(&oldest.point).z <= 0.0 {
        return None;
    }
    let points = entries.map(|entry| &entry.point).filter(|point| baseline.is_comparable(point));
    let Worsening { z, .. } = Worsening::of(points, baseline, side, watch)?;
    Some(Candidate { first: oldest.point.index, side, baseline, z })
}

/// How much worse some sessions are than a baseline.
pub(super) struct Worsening {
    /// The significance of the worsening, as a z-score.
    pub z: f64,
    /// The mean size of the worsening, in σ.
    pub sigmas: f64,
}

impl Worsening {
    /// Returns `None` if the change is too small to matter, or too few of the sessions are worse.
    pub fn of<'a>(
        points: impl Iterator<Item = &'a Point>,
        baseline: &Baseline,
        side: Direction,
        watch: &Watch,
    ) -> Option<Self> {
        let mut sum = Sum::default();
        let mut excess = Sum::default();
        let mut seen = 0;
        let mut worse = 0;
        for point in points {
            let score = baseline.score(point);
            let z = sign(side) * score.z;
            sum.add(z.clamp(-MAX_SIGMAS, MAX_SIGMAS), score.weight);
            excess.add(sign(side) * baseline.excess(point), score.weight);
            seen += 1;
            worse += usize::from(z > 0.0);
        }
        if worse < MIN_BAD_SESSIONS || excess.mean() < baseline.least_change(watch) {
            return None;
        }
        let z = if watch.metric.shape == Shape::Flag {
            baseline.proportion_z(worse, seen, side)
        } else {
            let t = sum.t(baseline.anchors) / baseline.serial().sqrt();
            stats::z_of_t(t, baseline.sessions as f64 - 1.0)
        };
        Some(Self { z, sigmas: sum.mean() })
    }
}

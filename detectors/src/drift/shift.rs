//! The `shift` detector: a smaller change in one metric that lasts.

use driftgate_analysis::metrics::Shape;

use super::{Alarm, Detector, Scene, Suspect, is_likelier_back};
use crate::Watch;
use crate::baseline::sign;
use crate::series::Series;
use crate::stats::{self, Sum};

pub(super) const SHIFT: Detector = Detector {
    name: "shift",
    summary: "One metric has stayed somewhat worse for 4 to 15 sessions",
    explanation: "Each of the last 15 sessions is tried as the start of a change, against the baseline before it. It \
        fires when the sessions since, weighed by their size, are 4.5 standard errors worse, and by an amount that \
        matters. Sessions that ran in parallel, or that follow each other closely in the baseline, count for less.",
    test,
    recovery: is_likelier_back,
    defers: true,
};

const SHORTEST: usize = 4;
pub(crate) const LONGEST: usize = 15;
/// No single session counts for more than this many σ.
const FURTHEST: f64 = 3.0;
/// The part of the threshold that a proportion must reach. Its test is exact, and needs no margin for heavy tails.
const EXACT: f64 = 0.75;

fn test(scene: &Scene<'_>) -> Vec<Alarm> {
    let Some(threshold) = scene.settings.shift_threshold() else { return Vec::new() };
    // A total mostly measures the task, and tasks come in phases.
    let is_fit = |watch: &Watch| watch.metric.shape != Shape::Total;
    let alarms =
        scene.moved().filter(|(.., watch)| is_fit(watch)).filter_map(|(at, series, watch)| {
            let candidates = (SHORTEST..=LONGEST)
                .filter_map(|length| candidate(at, series, watch, length, threshold));
            candidates.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, alarm)| alarm)
        });
    alarms.collect()
}

/// A window-limited likelihood ratio test. Unlike a CUSUM it needs no guess at the size of the change.
fn candidate(
    at: usize,
    series: &Series,
    watch: &Watch,
    length: usize,
    threshold: f64,
) -> Option<(f64, Alarm)> {
    let entries = series.last(length)?;
    let (oldest, newest) = (entries.clone().next()?, series.recent.back()?);
    let baseline = oldest.baseline.as_ref()?;
    let newest_z = baseline.score(&newest.point).z;
    let side = watch.side(newest_z);
    if sign(side) * newest_z <= 0.0 || sign(side) * baseline.score(&oldest.point).z <= 0.0 {
        return None;
    }
    let (mut sum, mut change) = (Sum::default(), Sum::default());
    for point in entries.clone().map(|entry| &entry.point).filter(|point| baseline.has_like(point))
    {
        let score = baseline.score(point);
        sum.add(score.z.clamp(-FURTHEST, FURTHEST), score.weight, point.burst);
        change.add(baseline.excess(point), score.weight, point.burst);
    }
    let t = sign(side) * sum.t(baseline.anchors) / baseline.serial().sqrt();
    let z = if watch.metric.shape == Shape::Flag {
        let is_bad = |value: f64| sign(side) * (value - 0.5) > 0.0;
        baseline.proportion_z(
            entries.filter(|entry| is_bad(entry.point.value)).count(),
            length,
            side,
        ) / EXACT
    } else {
        stats::z_of_t(t, baseline.sessions as f64 - 1.0)
    };
    let suspect = || Suspect { series: at, side, baseline: baseline.clone() };
    (z > threshold && sign(side) * change.mean() >= baseline.least_change(watch)).then(|| {
        (
            z,
            Alarm {
                severity: watch.severity,
                first: oldest.point.index,
                suspects: vec![suspect()],
            },
        )
    })
}

//! The `sigma` detector: a metric past its baseline by 2σ, for three sessions in a row.

use super::detector::{Alarm, Detector, Snapshot};
use crate::baseline::sign;
use crate::episode::OpenEpisode;
use crate::stats::mean;
use crate::watch::Point;

pub(super) const SIGMA: Detector = Detector {
    name: "sigma",
    summary: "A metric is more than 2σ past its baseline for three sessions in a row",
    explanation: "The baseline is the cohort's last 50 judged sessions before those under test, and at least 8. \
        Under 20 its limits are wider. \
        Sessions of a blocking finding stay out of it, so a long incident never becomes the norm. The finding \
        recovers after three sessions that are each within 2σ of that frozen baseline, and within 1σ on average.",
    test,
    recovery,
    finds_onset: false,
    defers: false,
};

fn test(snapshot: &Snapshot<'_>) -> Vec<Alarm> {
    let alarms = snapshot.moved().filter_map(|(at, series, watch)| {
        let (first, side, baseline) = series.streak(watch.run_length, watch)?;
        // A small session varies more by chance, so use its size-adjusted score for the margin if that is lower.
        let weighed = |point: &Point| {
            baseline.sigmas(point, side, watch).min(sign(side) * baseline.score(point).z)
        };
        let sigmas = mean(series.since(first).map(weighed));
        Some(Alarm::new(
            watch.severity,
            first,
            sigmas / watch.threshold,
            vec![snapshot.suspect(at, first, side, baseline)],
        ))
    });
    alarms.collect()
}

/// The episode is over when `run_length` sessions are each within the threshold, and within half of it on average. The
/// average is needed because a noisy incident dips inside the threshold every few sessions.
fn recovery(snapshot: &Snapshot<'_>, open: &OpenEpisode) -> Option<usize> {
    let member = open.members.first()?;
    let watch = snapshot.watch_of(member.series);
    let mut window = snapshot.series[member.series].last(watch.run_length)?;
    let sigmas =
        window.clone().map(|entry| member.baseline.sigmas(&entry.point, member.side, watch));
    let is_back = sigmas.clone().all(|sigmas| sigmas <= watch.threshold)
        && mean(sigmas) <= watch.threshold / 2.0;
    if is_back { window.next().map(|entry| entry.point.index) } else { None }
}

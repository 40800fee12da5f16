//! The `trend` detector: three declines in a row. That happens by chance in one window of 24, so it only warns.

use driftgate_model::finding::Severity;

use super::detector::{Alarm, Detector, Snapshot};
use crate::episode::OpenEpisode;

pub(super) const TREND: Detector = Detector {
    name: "trend",
    summary: "A metric has got worse three times in a row",
    explanation: "It only warns, and only where the three steps add up to 2.5σ, and the last two sessions are 1σ and 2σ \
        past the baseline. It recovers with the first session that is back within 1σ.",
    test,
    recovery,
    finds_onset: false,
    defers: true,
};

const DECLINES: usize = 3;

fn test(snapshot: &Snapshot<'_>) -> Vec<Alarm> {
    let Some(threshold) = snapshot.settings.trend_threshold() else { return Vec::new() };
    let alarms = snapshot.moved().filter_map(|(at, series, watch)| {
        let entries = series.last(DECLINES + 1)?;
        let first = entries.clone().nth(1)?;
        let baseline = first.baseline.as_ref()?;
        let side = watch.side(baseline.excess(&series.recent.back()?.point));
        let excess = entries
            .clone()
            .map(|entry| crate::baseline::sign(side) * baseline.excess(&entry.point));
        let mut sigmas = entries.map(|entry| baseline.sigmas(&entry.point, side, watch));
        let (start, before_last, end) = (sigmas.next()?, sigmas.nth(DECLINES - 2)?, sigmas.next()?);
        // The last session but one must be off too, or the "trend" is just one outlier after two steps of noise.
        let has_built_up = before_last > watch.threshold / 2.0;
        let is_trend = excess.is_sorted_by(|a, b| a < b)
            && has_built_up
            && end - start >= threshold
            && end > watch.threshold;
        is_trend.then(|| {
            Alarm::new(
                Severity::Warn,
                first.point.index,
                (end - start) / threshold,
                vec![snapshot.suspect(at, first.point.index, side, baseline)],
            )
        })
    });
    alarms.collect()
}

fn recovery(snapshot: &Snapshot<'_>, open: &OpenEpisode) -> Option<usize> {
    let member = open.members.first()?;
    let newest = snapshot.series[member.series].since(open.flagged + 1).next_back()?;
    (member.baseline.sigmas(newest, member.side, snapshot.watch_of(member.series)) <= 1.0)
        .then_some(newest.index)
}

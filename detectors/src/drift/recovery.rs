//! The test by which most detectors decide that an episode is over.

use driftgate_analysis::metrics::Shape;

use super::detector::Snapshot;
use crate::episode::{Member, OpenEpisode};

/// The first session of a recovery, if the episode is over.
///
/// When a change is small compared with the noise, three normal sessions prove nothing. So the newest sessions (three
/// or more) must be e⁴ times likelier under the baseline than under the episode's level.
pub(super) fn recovery_start(snapshot: &Snapshot<'_>, open: &OpenEpisode) -> Option<usize> {
    recovery_start_at_odds(4.0, |member| member.level, snapshot, open)
}

/// Like [`recovery_start`], for any log odds. `level` gives a metric's mean score during the
/// episode.
pub(super) fn recovery_start_at_odds(
    log_odds: f64,
    level: impl Fn(&Member) -> f64,
    snapshot: &Snapshot<'_>,
    open: &OpenEpisode,
) -> Option<usize> {
    const MAX_SIGMAS: f64 = 3.0;
    let mut sessions = std::collections::BTreeMap::<usize, f64>::new();
    for member in &open.members {
        let level = level(member).clamp(1.0, MAX_SIGMAS);
        for point in snapshot.series[member.series].since(open.flagged + 1) {
            let z = crate::baseline::sign(member.side) * member.baseline.score(point).z;
            let chance = |proportion: f64| 1.0 - (point.value - proportion.clamp(0.05, 0.95)).abs();
            *sessions.entry(point.index).or_default() +=
                match snapshot.watch_of(member.series).metric.shape {
                    // The sessions that raised the alarm were the worst, so assume a true level nearer the baseline.
                    Shape::Flag => (chance(member.centre)
                        / chance(0.3 * member.centre + 0.7 * member.observed))
                    .ln(),
                    _ => level * (level / 2.0 - z.clamp(-1.0, MAX_SIGMAS)),
                };
        }
    }
    // Each of the last three sessions must favour recovery, or one good session could outweigh two bad ones.
    let newest_first = sessions.iter().rev();
    if sessions.len() < 3 || newest_first.clone().take(3).any(|(_, odds)| *odds <= 0.0) {
        return None;
    }
    let mut total = 0.0;
    let sums = newest_first.map(|(index, odds)| {
        total += odds;
        (*index, total)
    });
    sums.skip(2)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .filter(|(_, odds)| *odds > log_odds)
        .map(|(index, _)| index)
}

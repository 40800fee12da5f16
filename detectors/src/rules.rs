//! The detection settings, resolved into the list of metrics to watch.

use crate::settings::Settings;
use crate::watch::Watch;

/// The detection settings, with the [`Watch`] that they resolve to for each metric.
pub struct Rules<'a> {
    /// The settings that the watches were made from.
    pub settings: &'a Settings,
    pub(crate) watches: Vec<Watch>,
}

impl<'a> Rules<'a> {
    /// Resolves the settings into watches.
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, watches: Watch::with_supporting(settings) }
    }

    /// The watches, without the supporting ones at the end of the list.
    pub(crate) fn watched(&self) -> impl Iterator<Item = &Watch> {
        self.watches.iter().filter(|watch| !watch.is_supporting)
    }
}

impl Settings {
    /// Whether these settings judge the same sessions as `other`, and watch each of its metrics at least as strictly.
    pub fn is_as_strict_as(&self, other: &Self) -> bool {
        let sizes = |settings: &Self| (settings.baseline.least(), settings.baseline.most());
        let thresholds = |settings: &Self| {
            let all = [
                settings.joint_threshold(),
                settings.switch_threshold(),
                settings.trouble_threshold(),
                settings.shift_threshold(),
                settings.trend_threshold(),
                settings.tool_mix_threshold(),
            ];
            all.map(|threshold| threshold.unwrap_or(f64::INFINITY))
        };
        let watches = Watch::with_supporting(self);
        let is_kept = |theirs: &Watch| {
            let ours = watches.iter().find(|ours| ours.metric.name == theirs.metric.name);
            ours.is_some_and(|ours| ours.is_as_strict_as(theirs))
        };
        self.cohort == other.cohort
            && sizes(self) == sizes(other)
            && thresholds(self).into_iter().zip(thresholds(other)).all(|(a, b)| a <= b)
            && Watch::with_supporting(other).iter().all(is_kept)
    }
}

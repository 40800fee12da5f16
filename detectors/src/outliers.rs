//! Judges one session against its cohort's baselines, so that a build blames the right job.

use driftgate_analysis::metrics::format_judged;
use driftgate_model::Session;
use driftgate_model::finding::Severity;

use crate::episode::Member;
use crate::history::History;
use crate::rules::Rules;
use crate::watch::MAX_SHIFT_SESSIONS;
use crate::{baseline, stats};

/// A single session gets a warning of its own when it is this many times the metric's threshold from the baseline.
const THRESHOLD_MULTIPLE: f64 = 2.5;

/// A metric on which one session is far past its limit.
#[derive(Debug, Clone, PartialEq)]
pub struct Outlier {
    /// The session's id.
    pub session: String,
    /// The metric's name.
    pub metric: &'static str,
    /// The session's value and the usual one, in words.
    pub description: String,
}

impl History {
    /// Whether a session shows none of the cohort's open incident: it is within the limit on each
    /// of the incident's metrics, and on average nearer the baseline than the incident's level.
    /// A session that gives none of those metrics is not cleared.
    pub fn clears(&self, session: &Session, rules: &Rules<'_>) -> bool {
        let monitor = self.monitor();
        let distance = |member: &Member| {
            let series = &monitor.series[member.series];
            let watch = &rules.watches[series.watch];
            let (point, basis) = watch.point(0, session)?;
            if basis != series.basis.as_ref() || !member.baseline.is_comparable(&point) {
                return None;
            }
            let sigmas = member.baseline.sigmas(&point, member.side, watch);
            Some((sigmas <= watch.threshold, sigmas / member.level.max(1.0)))
        };
        let blocking = monitor.open.iter().filter(|open| open.severity == Severity::Block);
        let distances: Vec<(bool, f64)> =
            blocking.flat_map(|open| &open.members).filter_map(distance).collect();
        !distances.is_empty()
            && distances.iter().all(|(is_within, _)| *is_within)
            && stats::mean(distances.iter().map(|(_, share_of_level)| *share_of_level)) < 0.5
    }

    /// The blocking metrics on which any of the newest sessions is far past its limit.
    pub fn outliers(&self, rules: &Rules<'_>) -> Vec<Outlier> {
        let monitor = self.monitor();
        let oldest = monitor.session_window.len.saturating_sub(MAX_SHIFT_SESSIONS);
        let mut outliers = Vec::new();
        for series in &monitor.series {
            let watch = &rules.watches[series.watch];
            let first = oldest.max(series.unhandled_from);
            for entry in series.recent.iter().filter(|entry| entry.point.index >= first) {
                let (Some(baseline), point) = (&entry.baseline, &entry.point) else { continue };
                let sigmas = baseline.sigmas(point, watch.side(baseline.excess(point)), watch);
                if watch.blocks() && sigmas > THRESHOLD_MULTIPLE * watch.threshold {
                    let metric = watch.metric.name;
                    let centre = baseline::centre(series.reference(point.index, watch), watch);
                    let [value, usual] = [point.value, centre].map(|it| format_judged(metric, it));
                    outliers.push(Outlier {
                        session: monitor.session_window.at(point.index).id.clone(),
                        metric,
                        description: format!(
                            "{metric} is {value} and usually {usual} ({sigmas:.1}σ)"
                        ),
                    });
                }
            }
        }
        outliers
    }
}

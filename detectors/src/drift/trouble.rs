//! The `trouble` detector: more runs give up, repeat themselves or fail. It needs no read or edit tool.

use std::collections::BTreeMap;

use driftgate_model::finding::{Direction, Severity};

use super::detector::{Alarm, Detector, MIN_BAD_SESSIONS, Snapshot, Suspect};
use super::recovery::recovery_start;
use crate::baseline::{Baseline, sign};
use crate::stats;
use crate::watch::{Point, TROUBLE_SIGNS};

pub(super) const TROUBLE: Detector = Detector {
    name: "trouble",
    summary: "More runs give up, repeat a call, end on a failure or do not pass",
    explanation: "Each session of any size gets a score from four signs, and from its outcome where one is recorded. \
        Each of the last 30 sessions is tried as the start of a change. It fires when the mean score since is 3.05 \
        standard errors above the baseline's.",
    test,
    recovery: recovery_start,
    finds_onset: true,
    defers: false,
};

const MAX_SESSIONS: usize = 30;
/// The minimum variance, as a share of a 0-or-1 score's, so that a baseline with almost no events
/// is not taken as certain.
const MIN_DISPERSION: f64 = 0.25;
/// How much a sign's rate must rise for the alarm to name it. The sign that rose most is always named.
const MIN_RISE_TO_NAME: f64 = 0.1;

fn test(snapshot: &Snapshot<'_>) -> Vec<Alarm> {
    let alarm = || {
        let threshold = snapshot.settings.trouble_threshold()?;
        let scores = Scores::of(snapshot)?;
        let places: Vec<usize> = scores.recent.keys().copied().collect();
        let windows = (MIN_BAD_SESSIONS..=MAX_SESSIONS.min(places.len()))
            .map(|n| &places[places.len() - n..]);
        let tested = windows.filter_map(|window| Some((scores.z(window)?, window)));
        let (_, window) = tested.max_by(|a, b| a.0.total_cmp(&b.0))?;
        scores.alarm(window, threshold)
    };
    alarm().into_iter().collect()
}

/// Each session's trouble score, by session index: from 0 (no sign of trouble) to 1 (every sign).
pub(super) struct Scores<'a> {
    snapshot: &'a Snapshot<'a>,
    /// The indices of the series whose signs go into the score.
    members: Vec<usize>,
    /// The indices and scores of the sessions that a baseline may take, oldest first.
    admitted: (Vec<usize>, Vec<f64>),
    recent: BTreeMap<usize, f64>,
}

impl<'a> Scores<'a> {
    /// Scores the sessions. Returns `None` if the newest one shows no sign of trouble, and so cannot raise an alarm.
    pub fn of(snapshot: &'a Snapshot<'a>) -> Option<Self> {
        let weight = |at: usize| {
            let watch = snapshot.watch_of(at);
            let is_fit = watch.severity == Severity::Block
                && [watch.metric.bad, Direction::Both].contains(&watch.direction)
                && snapshot.series[at].admitted().len() >= watch.min_sessions;
            let sign = TROUBLE_SIGNS.iter().find(|(name, _)| is_fit && *name == watch.metric.name);
            sign.map(|(_, weight)| *weight)
        };
        let badness = |at: usize, point: &Point| match snapshot.watch_of(at).metric.bad {
            Direction::Fall => 1.0 - point.value,
            _ => point.value,
        };
        let members: Vec<(usize, f64)> =
            (0..snapshot.series.len()).filter_map(|at| Some((at, weight(at)?))).collect();
        let shows = |&(at, _): &(usize, f64)| {
            snapshot.series[at].since(snapshot.now).any(|point| badness(at, point) > 0.0)
        };
        if !members.iter().any(shows) {
            return None;
        }

        // If a session has no value for a sign, that sign counts at its usual rate.
        let total: f64 = members.iter().map(|(_, weight)| weight).sum();
        let usual = |at: usize| {
            stats::mean(snapshot.series[at].admitted().iter().map(|point| badness(at, point)))
        };
        let level: f64 = members.iter().map(|&(at, weight)| weight * usual(at) / total).sum();
        let (mut admitted, mut recent) = (BTreeMap::new(), BTreeMap::new());
        for &(at, weight) in &members {
            let (series, usual) = (&snapshot.series[at], usual(at));
            let add = |scores: &mut BTreeMap<usize, f64>, point: &Point| {
                *scores.entry(point.index).or_insert(level) +=
                    weight * (badness(at, point) - usual) / total;
            };
            series.admitted().iter().for_each(|point| add(&mut admitted, point));
            series.since(0).for_each(|point| add(&mut recent, point));
        }
        let unhandled_from =
            members.iter().map(|(at, _)| snapshot.series[*at].unhandled_from).max()?;
        Some(Self {
            snapshot,
            members: members.into_iter().map(|(at, _)| at).collect(),
            admitted: admitted.into_iter().unzip(),
            recent: recent.split_off(&unhandled_from),
        })
    }

    /// How many standard errors these sessions are above the baseline before them.
    fn z(&self, places: &[usize]) -> Option<f64> {
        let first = *places.first().filter(|first| self.recent.contains_key(first))?;
        let series = &self.snapshot.series[self.members[0]];
        let watch = self.snapshot.watch_of(self.members[0]);
        let (admitted, scores) = &self.admitted;
        let usual = &scores[series.span(admitted, |index| *index, first, watch)];
        let tested: Vec<f64> =
            places.iter().filter_map(|at| self.recent.get(at)).copied().collect();
        let mean = stats::mean(usual.iter().copied());
        let worse = tested.iter().filter(|score| **score > mean + 1e-9).count();
        (usual.len() >= watch.min_sessions && worse >= MIN_BAD_SESSIONS).then(|| {
            let t = stats::quasi_binomial_z(usual, &tested, MIN_DISPERSION);
            stats::z_of_t(t, usual.len() as f64 - 1.0)
        })
    }

    /// An alarm on the signs that have risen, if these sessions are past the threshold.
    pub fn alarm(&self, places: &[usize], threshold: f64) -> Option<Alarm> {
        let z = self.z(places).filter(|z| *z > threshold)?;
        let suspect = |at: &usize| {
            let series = &self.snapshot.series[*at];
            let watch = self.snapshot.watch_of(*at);
            let reference = series.reference(places[0], watch).to_vec();
            let tested = series.since(places[0]).filter(|point| places.contains(&point.index));
            let tested: Vec<Point> = tested.copied().collect();
            let baseline =
                (reference.len() >= watch.min_sessions).then(|| Baseline::of(&reference, watch))?;
            let side = watch.metric.bad;
            let rise = sign(side) * stats::mean(tested.iter().map(|point| baseline.excess(point)));
            (rise > 0.0)
                .then_some((rise, Suspect { series: *at, side, baseline, reference, tested }))
        };
        let mut risen: Vec<(f64, Suspect)> = self.members.iter().filter_map(suspect).collect();
        let most = risen.iter().map(|(rise, _)| *rise).max_by(f64::total_cmp)?;
        risen.retain(|(rise, _)| *rise >= MIN_RISE_TO_NAME.min(most));
        Some(Alarm::new(
            Severity::Block,
            places[0],
            z / threshold,
            risen.into_iter().map(|(_, suspect)| suspect).collect(),
        ))
    }
}

//! The `switch` detector: a change for the worse since a change of model, effort, agent version or instructions.

use driftgate_analysis::metrics::Shape;

use super::detector::{Alarm, Detector, Snapshot, Suspect};
use super::recovery::{recovery_start, recovery_start_at_odds};
use super::shift;
use super::trouble::Scores;
use crate::baseline::{Baseline, sign};
use crate::episode::{Member, OpenEpisode};
use crate::stats;
use crate::switches::Switch;
use crate::watch::Point;

pub(crate) const SWITCH: Detector = Detector {
    name: "switch",
    summary: "The sessions since a change of model, effort, agent version or instructions are worse",
    explanation: "A known start needs less evidence than one that has to be searched for. From their third on, the \
        sessions on the new setting are held against those before it, also while others in a team still use the old \
        one. It fires when a metric is worse by 1σ and 3 standard errors, or when the signs of trouble have risen. \
        A setting that changes often needs more.",
    test,
    recovery,
    finds_onset: true,
    defers: false,
};

/// How a switch is tested.
struct SwitchTest {
    /// A metric is tested only until this many sessions have run on the new setting. A 0-or-1 metric is exempt.
    max_sessions: usize,
    /// The least change that counts, in σ.
    least_change: f64,
    /// How many tests each switch counts as, when the threshold is raised for multiple testing.
    chances: f64,
    /// The share of the threshold that an alarm must still reach after allowing for differences in the work.
    on_like_work: f64,
}

/// The more lenient test, for a new model or effort: that is a likelier cause than a coinciding change in the work.
const AFTER_MODEL: SwitchTest =
    SwitchTest { max_sessions: MAX_SESSIONS, least_change: 1.0, chances: 1.0, on_like_work: 0.7 };
/// The stricter test, for a new agent version or instructions: most change nothing, while the work drifts by itself.
const AFTER_OTHER: SwitchTest =
    SwitchTest { max_sessions: 8, least_change: 1.5, chances: 4.0, on_like_work: 1.0 };
const MAX_SESSIONS: usize = 30;
/// The share of the threshold that the signs of trouble must reach. It is below 1 because the signs
/// make a single test, whereas each metric is a test of its own.
const TROUBLE_THRESHOLD_SHARE: f64 = 0.9;
/// An incident that began more than this many sessions before a switch is not attributed to that switch.
const ONSET_TOLERANCE: usize = 2;

fn test(snapshot: &Snapshot<'_>) -> Vec<Alarm> {
    let Some(threshold) = snapshot.settings.switch_threshold() else { return Vec::new() };
    let is_current = |switch: &&Switch| {
        switch.sessions.last() == Some(&snapshot.now) && switch.sessions.len() <= MAX_SESSIONS
    };
    let mut alarms = Vec::new();
    for switch in snapshot.session_window.switches.held().filter(is_current) {
        let is_in_incident =
            snapshot.blocked_since.is_some_and(|it| it + ONSET_TOLERANCE < switch.first());
        if is_in_incident && !switch.is_of_model() {
            continue;
        }
        // Raise the threshold for multiple testing: each switch tested is one more chance of a false alarm.
        let chances =
            test_for(switch).chances * snapshot.session_window.switches.tests_up_to(switch) as f64;
        let threshold = (threshold.powi(2) + 2.0 * chances.ln()).sqrt();
        let of_metrics = snapshot
            .moved_or_supporting()
            .filter_map(|(at, ..)| of_metric(snapshot, at, switch, threshold, is_in_incident));
        alarms.extend(of_metrics);
        if !is_in_incident {
            let scores = Scores::of(snapshot);
            alarms
                .extend(scores.and_then(|it| {
                    it.alarm(&switch.sessions, TROUBLE_THRESHOLD_SHARE * threshold)
                }));
        }
    }
    alarms
}

/// While the new model is still in use, a few good sessions are likely to be luck. Recovery then
/// needs odds of e⁸ for the baseline over the mean level of all sessions since the switch.
fn recovery(snapshot: &Snapshot<'_>, open: &OpenEpisode) -> Option<usize> {
    let mut newest = snapshot.now.saturating_sub(2)..=snapshot.now;
    if newest.all(|at| snapshot.session_window.circumstances(at).model != open.model) {
        return recovery_start(snapshot, open);
    }
    let level = |member: &Member| {
        let points = snapshot.series[member.series].since(open.first);
        sign(member.side) * stats::mean(points.map(|point| member.baseline.score(point).z))
    };
    recovery_start_at_odds(8.0, level, snapshot, open)
}

fn test_for(switch: &Switch) -> SwitchTest {
    if switch.is_of_model() { AFTER_MODEL } else { AFTER_OTHER }
}

/// Tests one metric. During an incident, a new model is compared with the incident's own sessions,
/// and makes a separate incident.
fn of_metric(
    snapshot: &Snapshot<'_>,
    at: usize,
    switch: &Switch,
    threshold: f64,
    is_in_incident: bool,
) -> Option<Alarm> {
    let series = &snapshot.series[at];
    let watch = snapshot.watch_of(at);
    let first = switch.first();
    let is_flag = watch.metric.shape == Shape::Flag;
    let SwitchTest { max_sessions, least_change, on_like_work, .. } = test_for(switch);
    let is_fit = if is_flag { !watch.is_supporting } else { watch.metric.shape != Shape::Total };
    if !is_fit {
        return None;
    }
    let mut reference = if is_in_incident {
        series.kept_out_before(first)
    } else {
        series.reference(first, watch).to_vec()
    };
    reference.retain(|point| point.index >= switch.old_since);
    let is_tested = |point: &&Point| switch.sessions.contains(&point.index);
    let mut tested: Vec<Point> = series.since(first).filter(is_tested).copied().collect();
    let is_late = !is_flag
        && switch.sessions.iter().filter(|at| !snapshot.session_window.at(**at).is_small).count()
            > max_sessions;
    if reference.len() < watch.min_sessions || first < series.unhandled_from || is_late {
        return None;
    }
    let baseline = Baseline::of(&reference, watch);
    tested.retain(|point| baseline.is_comparable(point));
    let side = watch.side(stats::mean(tested.iter().map(|point| baseline.excess(point))));
    let change = shift::Worsening::of(tested.iter(), &baseline, side, watch)?;
    let is_alarm = change.z > threshold && (is_flag || change.sigmas >= least_change);
    is_alarm.then(|| Alarm {
        is_separate: is_in_incident,
        ..Alarm::new(
            watch.severity,
            first,
            change.z / (on_like_work * threshold),
            vec![Suspect { series: at, side, baseline, reference, tested }],
        )
    })
}

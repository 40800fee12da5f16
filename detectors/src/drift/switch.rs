//! The `switch` detector: a change for the worse since a change of model, effort, agent version or instructions.

use driftgate_analysis::metrics::Shape;

use super::trouble::Scores;
use super::{Alarm, Detector, Scene, Suspect, is_back_by, is_likelier_back, shift};
use crate::baseline::{Baseline, sign};
use crate::episode::{Member, Open};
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
struct Terms {
    /// For how many sessions on the new setting a metric is tested, unless it is 0 or 1.
    longest: usize,
    /// The least change that counts, in σ.
    least_change: f64,
    /// How many tests each switch counts as.
    chances: f64,
    /// The part of the threshold that must be left once the work is allowed for.
    on_like_work: f64,
}

/// A new model is a likelier cause than the work that happened to come with it.
const AFTER_MODEL: Terms =
    Terms { longest: LONGEST, least_change: 1.0, chances: 1.0, on_like_work: 0.7 };
/// Most new versions and instructions change nothing, while work drifts by itself.
const AFTER_OTHER: Terms = Terms { longest: 8, least_change: 1.5, chances: 4.0, on_like_work: 1.0 };
const LONGEST: usize = 30;
/// The part of the threshold that the signs of trouble must reach. They are one test, and the metrics are many.
const TROUBLE: f64 = 0.9;
/// An incident that began over this many sessions before a switch has another cause.
const SLACK: usize = 2;

fn test(scene: &Scene<'_>) -> Vec<Alarm> {
    let Some(threshold) = scene.settings.switch_threshold() else { return Vec::new() };
    let is_current = |switch: &&Switch| {
        switch.sessions.last() == Some(&scene.now) && switch.sessions.len() <= LONGEST
    };
    let mut alarms = Vec::new();
    for switch in scene.trail.switches.held().filter(is_current) {
        let is_in_incident = scene.blocked_since.is_some_and(|it| it + SLACK < switch.first());
        if is_in_incident && !switch.is_of_model() {
            continue;
        }
        // Each further switch is one more chance of a false alarm.
        let chances = terms(switch).chances * scene.trail.switches.rivals_of(switch) as f64;
        let threshold = (threshold.powi(2) + 2.0 * chances.ln()).sqrt();
        let of_metrics = scene
            .moved_or_supporting()
            .filter_map(|(at, ..)| of_metric(scene, at, switch, threshold, is_in_incident));
        alarms.extend(of_metrics);
        if !is_in_incident {
            let scores = Scores::of(scene);
            alarms.extend(scores.and_then(|it| it.alarm(&switch.sessions, TROUBLE * threshold)));
        }
    }
    alarms
}

/// While the model is still in use, the cause is still there, and a few good sessions are likelier luck.
/// So it takes e⁸ to recover, against the level of all sessions since the switch.
fn recovery(scene: &Scene<'_>, open: &Open) -> Option<usize> {
    let mut newest = scene.now.saturating_sub(2)..=scene.now;
    if newest.all(|at| scene.trail.circumstances(at).model != open.model) {
        return is_likelier_back(scene, open);
    }
    let level = |member: &Member| {
        let points = scene.series[member.series].since(open.first);
        sign(member.side) * stats::mean(points.map(|point| member.baseline.score(point).z))
    };
    is_back_by(8.0, level, scene, open)
}

fn terms(switch: &Switch) -> Terms {
    if switch.is_of_model() { AFTER_MODEL } else { AFTER_OTHER }
}

/// During an incident, a new model is held against the incident's own sessions, and is an incident apart.
fn of_metric(
    scene: &Scene<'_>,
    at: usize,
    switch: &Switch,
    threshold: f64,
    is_in_incident: bool,
) -> Option<Alarm> {
    let (series, watch, first) = (&scene.series[at], scene.watch_of(at), switch.first());
    let is_flag = watch.metric.shape == Shape::Flag;
    let Terms { longest, least_change, on_like_work, .. } = terms(switch);
    let is_fit = if is_flag { !watch.is_supporting } else { watch.metric.shape != Shape::Total };
    if !is_fit {
        return None;
    }
    let mut reference = match is_in_incident {
        true => series.kept_out_before(first),
        false => series.reference(first, watch).to_vec(),
    };
    reference.retain(|point| point.index >= switch.old_since);
    let is_tested = |point: &&Point| switch.sessions.contains(&point.index);
    let mut tested: Vec<Point> = series.since(first).filter(is_tested).copied().collect();
    let is_late = !is_flag
        && switch.sessions.iter().filter(|at| !scene.trail.at(**at).is_small).count() > longest;
    if reference.len() < watch.least || first < series.fresh_from || is_late {
        return None;
    }
    let baseline = Baseline::of(&reference, watch);
    tested.retain(|point| baseline.has_like(point));
    let side = watch.side(stats::mean(tested.iter().map(|point| baseline.excess(point))));
    let change = shift::Change::of(tested.iter(), &baseline, side, watch)?;
    let is_alarm = change.z > threshold && (is_flag || change.sigmas >= least_change);
    is_alarm.then(|| Alarm {
        is_apart: is_in_incident,
        ..Alarm::new(
            watch.severity,
            first,
            change.z / (on_like_work * threshold),
            vec![Suspect { series: at, side, baseline, reference, tested }],
        )
    })
}

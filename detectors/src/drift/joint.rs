//! The `joint` detector: the signs of a careless agent, added up over three sessions.

use std::collections::BTreeMap;

use driftgate_model::finding::{Direction, Severity};

use super::{Alarm, Detector, Scene, Suspect, is_likelier_back};
use crate::baseline::sign;
use crate::stats::{self, Sum};
use crate::watch::Point;

pub(super) const JOINT: Detector = Detector {
    name: "joint",
    summary: "Several signs of carelessness move together for three sessions",
    explanation: "Less reading, more unread edits, less thinking, a higher cost per call and more stop-hook violations \
        are added into one score, in which a small session weighs less. It fires when each of the last three sessions \
        is worse than usual, their mean is 3.6 standard errors past the baseline's, and at least two of the signs have \
        moved. None needs to cross 2σ alone.",
    test,
    recovery: is_likelier_back,
    defers: false,
};

const SESSIONS: usize = 3;
/// Each metric, the sign that it stands for, and its weight. The noisy and the rare weigh less.
const MEMBERS: [(&str, &str, f64); 6] = [
    ("read_rate", "reading", 0.8),
    ("read_edit_ratio", "reading", 0.4),
    ("read_before_edit", "care", 0.8),
    ("thinking_depth", "thinking", 0.7),
    ("cost_per_call", "cost", 1.0),
    ("stop_hook_violations", "stopping", 0.7),
];
/// No single value counts for more than this many σ.
const FURTHEST: f64 = 3.5;
/// How far each session must be, in σ and as a part of the middle one, so that two bad ones do not carry an ordinary one.
const EACH: f64 = 0.5;
const PART_OF_MIDDLE: f64 = 0.2;
/// The worst session counts for at most this many σ more than the middle one, so that it does not carry both others.
const LEAD: f64 = 2.0;
/// How far a metric must be in its middle session to be named.
const MOVED: f64 = 0.75;
/// The baseline's variance is drawn toward one, as if by this many more sessions.
const PRIOR_SESSIONS: f64 = 10.0;

struct Member {
    suspect: Suspect,
    sign: &'static str,
    weight: f64,
}

impl Member {
    fn z(&self, point: &Point) -> f64 {
        (sign(self.suspect.side) * self.suspect.baseline.score(point).z).clamp(-FURTHEST, FURTHEST)
    }
}

fn test(scene: &Scene<'_>) -> Vec<Alarm> {
    scene
        .settings
        .joint_threshold()
        .and_then(|threshold| alarm(scene, threshold))
        .into_iter()
        .collect()
}

fn alarm(scene: &Scene<'_>, threshold: f64) -> Option<Alarm> {
    let first = (scene.now + 1).checked_sub(SESSIONS)?;
    let members: Vec<Member> =
        (0..scene.series.len()).filter_map(|at| member(scene, at, first)).collect();
    let tested = scores(&members, |at| scene.series[at].since(first));
    let middle_z = |member: &Member| {
        stats::median(
            &mut scene.series[member.suspect.series]
                .since(first)
                .map(|point| member.z(point))
                .collect::<Vec<_>>(),
        )
    };
    let mut signs =
        members.iter().filter(|member| middle_z(member) > MOVED).map(|member| member.sign);
    let one_sign = signs.next()?;
    if tested.len() < SESSIONS || signs.all(|sign| sign == one_sign) {
        return None;
    }

    // The metrics are correlated, so their sum is held against the same sum in the baseline.
    let usual = scores(&members, |at| scene.series[at].reference(first, scene.watch_of(at)).iter());
    let usual: Vec<f64> = usual.into_values().map(|(score, _)| score).collect();
    let freedom = usual.len() as f64 - 1.0;
    let spread =
        ((stats::variance(&usual) * freedom + PRIOR_SESSIONS) / (freedom + PRIOR_SESSIONS)).sqrt();
    let (centre, mut sum) = (stats::mean(usual.iter().copied()), Sum::default());
    let middle = stats::median(
        &mut tested.values().map(|(score, _)| (score - centre) / spread).collect::<Vec<_>>(),
    );
    for (score, burst) in tested.into_values() {
        sum.add(
            Some((score - centre) / spread)
                .filter(|z| *z > EACH.max(PART_OF_MIDDLE * middle))?
                .min(middle + LEAD),
            1.0,
            burst,
        );
    }
    let anchors = members
        .iter()
        .map(|member| &member.suspect.baseline)
        .filter(|it| it.anchors < it.sessions)
        .fold(usual.len(), |least, it| least.min(it.anchors));
    let moved = members.into_iter().filter(|member| middle_z(member) > MOVED);
    (sum.t(anchors) > threshold).then(|| Alarm {
        severity: Severity::Block,
        first,
        suspects: moved.map(|member| member.suspect).collect(),
    })
}

fn member(scene: &Scene<'_>, at: usize, first: usize) -> Option<Member> {
    let (series, watch) = (&scene.series[at], scene.watch_of(at));
    let &(_, sign, weight) = MEMBERS.iter().find(|(metric, ..)| *metric == watch.metric.name)?;
    let is_watched_so = watch.severity == Severity::Block
        && [watch.metric.bad, Direction::Both].contains(&watch.direction);
    let oldest = series.last(series.since(first).count()).filter(|_| is_watched_so)?.next()?;
    Some(Member {
        suspect: Suspect { series: at, side: watch.metric.bad, baseline: oldest.baseline.clone()? },
        sign,
        weight,
    })
}

/// Each session's score over the members that it has a value for, and its burst.
fn scores<'a, Points: Iterator<Item = &'a Point>>(
    members: &[Member],
    points: impl Fn(usize) -> Points,
) -> BTreeMap<usize, (f64, usize)> {
    let mut sums = BTreeMap::<usize, (f64, f64, usize)>::new();
    for member in members {
        for point in points(member.suspect.series) {
            let (total, squares, _) = sums.entry(point.index).or_insert((0.0, 0.0, point.burst));
            *total += member.weight * member.z(point);
            *squares += member.weight.powi(2);
        }
    }
    sums.into_iter()
        .map(|(index, (total, squares, burst))| (index, (total / squares.sqrt(), burst)))
        .collect()
}

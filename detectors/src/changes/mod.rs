//! Finds where a cohort's metrics changed, in either direction, with the whole history in view.

mod logging;
mod steps;

use std::ops::RangeInclusive;

use driftgate_analysis::metrics::{Scale, Shape};
use driftgate_model::finding::{Cause, Cohort, Direction, Finding, Severity};
use driftgate_model::{Basis, Digest, Session, Time};
use serde::Serialize;

use self::steps::Step;
use crate::causes::{self, Setup};
use crate::watch::Point;
use crate::{Rules, Watch, baseline, stats};

/// Steps that are this few sessions apart are one change.
pub(crate) const TOGETHER: usize = 2;
/// How many sessions on each side of a change give its size.
const SIDE: usize = 50;

#[derive(Debug, Clone, Serialize)]
pub struct Change {
    pub cohort: Cohort,
    pub kind: Kind,
    pub metrics: Vec<&'static str>,
    pub onset_session: String,
    pub onset_at: Time,
    /// The first and the last session at which it may have begun.
    pub onset_between: [String; 2],
    pub before: std::collections::BTreeMap<&'static str, Option<f64>>,
    pub after: std::collections::BTreeMap<&'static str, Option<f64>>,
    pub effects: Vec<Effect>,
    pub causes: Vec<Cause>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Behavior,
    /// The log records the metric in another way, so the two sides cannot be compared.
    Logging,
}

/// What became of one metric.
#[derive(Debug, Clone, Serialize)]
pub struct Effect {
    pub metric: &'static str,
    pub before: Option<f64>,
    pub after: Option<f64>,
    pub sessions_before: usize,
    pub sessions_after: usize,
    pub size: Option<Size>,
    /// For a change in the log, how it was measured before and after.
    pub logged: Option<[String; 2]>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Size {
    /// On the log scale the figures are factors, and on the raw one differences.
    pub scale: Scale,
    pub estimate: f64,
    pub lower95: f64,
    pub upper95: f64,
    pub is_worse: bool,
}

/// One metric's change, by places in the history.
struct Found {
    kind: Kind,
    onset: usize,
    possible: RangeInclusive<usize>,
    strength: f64,
    effect: Effect,
}

/// Oldest first. `sessions` are the cohort's judged ones, in order.
///
/// The onset of each blocking finding is taken as a change, with that finding's causes, so that the two never disagree.
pub fn changes(
    cohort: &Cohort,
    sessions: &[&Session],
    findings: &[Finding],
    rules: &Rules<'_>,
) -> Vec<Change> {
    let place = |finding: &Finding| {
        sessions.iter().position(|session| session.key.id == finding.onset_session)
    };
    let blocking = findings.iter().filter(|finding| finding.severity == Severity::Block);
    let known: Vec<(usize, &Finding)> =
        blocking.filter_map(|finding| Some((place(finding)?, finding))).collect();
    let of_watch = |watch: &Watch| {
        let own = known
            .iter()
            .filter(|(_, finding)| finding.metrics.iter().any(|name| name == watch.metric.name));
        let onsets: Vec<usize> = own.map(|(onset, _)| *onset).collect();
        [of_behavior(watch, sessions, &onsets), logging::changes(watch, sessions)]
            .into_iter()
            .flatten()
    };
    let mut found: Vec<Found> = rules.watched().flat_map(of_watch).collect();
    // The clearest step sets the onset, and the vaguer ones that fit it join.
    found.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    let mut groups: Vec<Vec<Found>> = Vec::new();
    for one in found {
        let fits = |group: &&mut Vec<Found>| {
            let is_near = one.possible.contains(&group[0].onset)
                || one.onset.abs_diff(group[0].onset) <= TOGETHER;
            is_near
                && group[0].kind == one.kind
                && group.iter().all(|other| other.effect.metric != one.effect.metric)
        };
        match groups.iter_mut().find(fits) {
            Some(group) => group.push(one),
            None => groups.push(vec![one]),
        }
    }
    groups.sort_by_key(|group| (group[0].onset, group[0].kind));
    let change = |group: Vec<Found>| {
        let (kind, onset, possible) = (group[0].kind, group[0].onset, group[0].possible.clone());
        let effects: Vec<Effect> = group.into_iter().map(|one| one.effect).collect();
        let start = possible.start().saturating_sub(SIDE);
        let setups: Vec<Setup> = sessions[start..sessions.len().min(possible.end() + SIDE)]
            .iter()
            .map(|session| Setup::of(session))
            .collect();
        Change {
            cohort: cohort.clone(),
            kind,
            metrics: effects.iter().map(|effect| effect.metric).collect(),
            onset_session: sessions[onset].key.id.clone(),
            onset_at: sessions[onset].started_at,
            onset_between: [possible.start(), possible.end()]
                .map(|at| sessions[*at].key.id.clone()),
            before: effects.iter().map(|effect| (effect.metric, effect.before)).collect(),
            after: effects.iter().map(|effect| (effect.metric, effect.after)).collect(),
            causes: match known.iter().find(|(at, _)| *at == onset && kind == Kind::Behavior) {
                Some((_, finding)) => finding.causes.clone(),
                None => causes::near(
                    &setups,
                    onset - start,
                    possible.start() - start..=possible.end() - start,
                ),
            },
            effects,
        }
    };
    groups.into_iter().map(change).collect()
}

/// Where among these places a change most likely began, in points that are known to end in one.
pub(crate) fn onset(
    points: &[Point],
    baseline: &baseline::Baseline,
    among: RangeInclusive<usize>,
) -> Option<usize> {
    let values: Vec<f64> = points.iter().map(|point| baseline.excess(point)).collect();
    steps::best_split(&values, |at| among.contains(&points[at].index)).map(|at| points[at].index)
}

fn of_behavior(watch: &Watch, sessions: &[&Session], onsets: &[usize]) -> Vec<Found> {
    let mut series: Vec<(Option<&Basis>, Vec<Point>)> = Vec::new();
    for (point, basis) in sessions
        .iter()
        .enumerate()
        .filter_map(|(index, session)| watch.point(index, session))
    {
        match series.iter_mut().find(|(known, _)| *known == basis) {
            Some((_, points)) => points.push(point),
            None => series.push((basis, vec![point])),
        }
    }
    let series = series.into_iter().filter(|_| watch.metric.shape != Shape::Flag);
    series.flat_map(|(_, points)| of_series(watch, &points, onsets)).collect()
}

fn of_series(watch: &Watch, points: &[Point], onsets: &[usize]) -> Vec<Found> {
    let values = levelled(points);
    let place = |onset: usize| points.partition_point(|point| point.index < onset);
    let steps = steps::find(
        &values,
        watch.floor(stats::mean(values.iter().copied())),
        onsets.iter().map(|onset| place(*onset)),
    );
    let found = |(number, Step { at, earliest, latest, strength }): (usize, &Step)| {
        let start =
            number.checked_sub(1).map_or(0, |before| steps[before].at).max(at.saturating_sub(SIDE));
        let end = steps.get(number + 1).map_or(points.len(), |next| next.at).min(at + SIDE);
        let (before, after) = (start..*at, *at..end);
        let (lower, upper) =
            stats::difference_interval(&values[before.clone()], &values[after.clone()]);
        let (scale, [lower95, estimate, upper95]) = watch.unscale_change(
            [lower, lower.midpoint(upper), upper],
            [&points[before.clone()], &points[after.clone()]],
        );
        let is_worse =
            [Direction::Both, if lower + upper > 0.0 { Direction::Rise } else { Direction::Fall }]
                .contains(&watch.direction);
        let effect = Effect {
            metric: watch.metric.name,
            before: Some(baseline::centre(&points[before.clone()], watch)),
            after: Some(baseline::centre(&points[after.clone()], watch)),
            sessions_before: before.len(),
            sessions_after: after.len(),
            size: Some(Size { scale, estimate, lower95, upper95, is_worse }),
            logged: None,
        };
        // It may have begun in any session since the last that gave a value.
        let possible = points[earliest - 1].index + 1..=points[*latest].index;
        let known = onsets.iter().find(|onset| place(**onset) == *at);
        (known.is_some() || lower * upper > 0.0).then(|| Found {
            kind: Kind::Behavior,
            onset: known.copied().unwrap_or(points[*at].index),
            possible,
            strength: known.map_or(*strength, |_| f64::INFINITY),
            effect,
        })
    };
    steps.iter().enumerate().filter_map(found).collect()
}

/// The values, less what each recurring task's first sessions had over the others'.
fn levelled(points: &[Point]) -> Vec<f64> {
    let mut tasks = std::collections::HashMap::<Digest, Vec<f64>>::new();
    points.iter().for_each(|point| tasks.entry(point.task).or_default().push(point.scaled));
    if !crate::tasks::recur(points.iter().map(|point| point.task)) {
        return points.iter().map(|point| point.scaled).collect();
    }
    // The first half at most, so that a change late in a task's history does not pass for the task's own level.
    let level = |task: Digest| {
        stats::mean(tasks[&task].iter().copied().take(tasks[&task].len().div_ceil(2).min(SIDE)))
    };
    points.iter().map(|point| point.scaled - level(point.task) + level(points[0].task)).collect()
}

//! Finds where a cohort's metrics changed, in either direction, with the whole history in view.

mod effect;
mod found;
mod logging;
mod rollout;
pub(crate) mod search;
mod steps;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use driftgate_analysis::metrics::Shape;
use driftgate_model::finding::{Cause, Cohort, Contributor, Finding, Severity};
use driftgate_model::{Basis, Digest, Session, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::effect::Levelled;
pub use self::effect::{Effect, Size};
pub use self::found::Kind;
pub(crate) use self::found::SAME_CHANGE_DISTANCE;
use self::found::{MetricStep, SESSIONS_PER_SIDE};
use self::rollout::Rollout;
pub use self::search::Search;
use self::steps::Step;
use crate::causes::{self, Setup};
use crate::metric_key::{self, MetricKey};
use crate::rules::Rules;
use crate::watch::{Point, Watch};
use crate::{baseline, stats};

/// Added to the strength of a step at a finding's onset, so that it outranks every other step in its group.
const FINDING_BONUS: f64 = 1e6;

/// A point in a cohort's history at which one or more metrics moved.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// The group of sessions that changed.
    pub cohort: Cohort,
    /// Whether the agent changed, or only its log.
    pub kind: Kind,
    /// The metrics that moved, the clearest first.
    #[serde(deserialize_with = "metric_key::list")]
    pub metrics: Vec<MetricKey>,
    /// The session at which the change most likely began.
    pub onset_session: String,
    /// When that session started.
    pub onset_at: Time,
    /// The first and the last session at which it may have begun.
    pub onset_between: [String; 2],
    /// Each metric's typical value before the change.
    #[serde(deserialize_with = "metric_key::map")]
    pub before: BTreeMap<MetricKey, Option<f64>>,
    /// Each metric's typical value after the change.
    #[serde(deserialize_with = "metric_key::map")]
    pub after: BTreeMap<MetricKey, Option<f64>>,
    /// How far each metric moved.
    pub effects: Vec<Effect>,
    /// Changes of setup that coincide with it, the likeliest first.
    pub causes: Vec<Cause>,
    /// The behaviours that account for it.
    pub explanation: Vec<Contributor>,
}

/// Finds the changes in a cohort's judged sessions, which must be in order. The oldest comes first.
///
/// The onset of each blocking finding is taken as a change, with that finding's causes, so that the
/// two never disagree.
pub(crate) fn changes(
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
        let mut found = of_behavior(watch, sessions, &onsets);
        if watch.is_supporting {
            found.retain(|one| onsets.contains(&one.onset));
        } else {
            found.extend(logging::changes(watch, sessions));
        }
        found
    };
    let rollouts = rollout::find(sessions);
    let causes_of = |lead: &MetricStep| match known.iter().find(|(at, _)| *at == lead.onset) {
        Some((_, finding)) if lead.kind == Kind::Behavior => finding.causes.clone(),
        _ => causes_near(lead, sessions, &rollouts),
    };
    let groups = grouped(rules.watches.iter().flat_map(of_watch).collect());
    let mut changes: Vec<(Vec<Cause>, Vec<MetricStep>)> =
        groups.into_iter().map(|group| (causes_of(&group[0]), group)).collect();
    for rollout in &rollouts {
        let behavior = || changes.iter().filter(|(_, group)| group[0].kind == Kind::Behavior);
        let is_listed = behavior().any(|(causes, group)| {
            rollout.overlaps(&group[0].possible) && causes.iter().any(|cause| rollout.is(cause))
        });
        if !is_listed {
            let steps: Vec<&MetricStep> = behavior().flat_map(|(_, group)| group).collect();
            let of_watch = |watch| of_rollout(rollout, watch, sessions, &steps);
            let group: Vec<MetricStep> = rules.watched().filter_map(of_watch).collect();
            if let Some(lead) = group.first() {
                changes.push((causes_near(lead, sessions, &rollouts), group));
            }
        }
    }
    changes.sort_by_key(|(_, group)| (group[0].onset, group[0].kind));
    let change = |(causes, group): (Vec<Cause>, Vec<MetricStep>)| {
        let (kind, onset, possible) = (group[0].kind, group[0].onset, group[0].possible.clone());
        let mut effects: Vec<Effect> = group.into_iter().map(|one| one.effect).collect();
        // Drop the unclear effects, unless all are unclear: a finding's onset is listed even if no change lasted.
        if !effects.iter().all(Effect::is_unclear) {
            effects.retain(|effect| !effect.is_unclear());
        }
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
            causes,
            effects,
            explanation: Vec::new(),
        }
    };
    changes.into_iter().map(change).collect()
}

/// Groups the steps of different metrics into changes. The strongest step sets the onset, and
/// weaker steps near that onset join its group.
fn grouped(mut found: Vec<MetricStep>) -> Vec<Vec<MetricStep>> {
    found.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    let mut groups: Vec<Vec<MetricStep>> = Vec::new();
    for one in found {
        let fits = |group: &&mut Vec<MetricStep>| {
            let is_near = one.possible.contains(&group[0].onset)
                || one.onset.abs_diff(group[0].onset) <= SAME_CHANGE_DISTANCE;
            is_near
                && group[0].kind == one.kind
                && group.iter().all(|other| other.effect.metric != one.effect.metric)
        };
        match groups.iter_mut().find(fits) {
            Some(group) => group.push(one),
            None => groups.push(vec![one]),
        }
    }
    groups
}

/// The settings that switched at a change, and those that were being rolled out then.
fn causes_near(lead: &MetricStep, sessions: &[&Session], rollouts: &[Rollout<'_>]) -> Vec<Cause> {
    let (first, last) = (*lead.possible.start(), *lead.possible.end());
    let start = first.saturating_sub(SESSIONS_PER_SIDE);
    let around = &sessions[start..sessions.len().min(last + SESSIONS_PER_SIDE)];
    let setups: Vec<Setup> = around.iter().map(|session| Setup::of(session)).collect();
    let mut causes = causes::near(&setups, lead.onset - start, first - start..=last - start);
    for rollout in rollouts.iter().filter(|rollout| rollout.overlaps(&lead.possible)) {
        let cause = rollout.cause(lead.onset);
        if causes.iter().all(|known| known.kind != cause.kind) {
            causes.push(cause);
        }
    }
    causes::rank(&mut causes);
    causes
}

/// The index of the session, within `among`, at which a change most likely began. The last points
/// must be known to lie after the change.
pub(crate) fn onset(
    points: &[Point],
    baseline: &baseline::Baseline,
    among: RangeInclusive<usize>,
) -> Option<usize> {
    let values: Vec<f64> = points.iter().map(|point| baseline.excess(point)).collect();
    steps::best_split(&values, |at| among.contains(&points[at].index)).map(|at| points[at].index)
}

fn of_behavior(watch: &Watch, sessions: &[&Session], onsets: &[usize]) -> Vec<MetricStep> {
    let all = series(watch, sessions);
    let mut found: Vec<MetricStep> =
        all.iter().flat_map(|it| of_series(watch, it, onsets)).collect();
    // A finding's onset gives a step in each of the metric's series. Keep the step with the most
    // sessions to support it.
    found.sort_by_key(|one| (one.onset, Reverse(support(one))));
    found.dedup_by_key(|one| one.onset);
    found
}

fn of_rollout(
    rollout: &Rollout<'_>,
    watch: &Watch,
    sessions: &[&Session],
    steps: &[&MetricStep],
) -> Option<MetricStep> {
    let own = steps.iter().filter(|step| step.effect.metric == watch.metric.name);
    let onsets: Vec<usize> = own.map(|step| step.onset).collect();
    let all = series(watch, sessions);
    all.iter().filter_map(|series| rollout.effect(watch, series, &onsets)).max_by_key(support)
}

/// The number of sessions on the step's shorter side.
fn support(found: &MetricStep) -> usize {
    found.effect.sessions_before.min(found.effect.sessions_after)
}

/// The metric's values, as one series for each basis that it was measured on.
fn series(watch: &Watch, sessions: &[&Session]) -> Vec<Vec<Levelled>> {
    if watch.metric.shape == Shape::Flag {
        return Vec::new();
    }
    let mut series: Vec<(Option<&Basis>, Vec<Point>)> = Vec::new();
    for (point, basis) in
        sessions.iter().enumerate().filter_map(|(index, session)| watch.point(index, session))
    {
        match series.iter_mut().find(|(known, _)| *known == basis) {
            Some((_, points)) => points.push(point),
            None => series.push((basis, vec![point])),
        }
    }
    series
        .into_iter()
        .map(|(_, points)| points.iter().copied().zip(levelled(&points)).collect())
        .collect()
}

fn of_series(watch: &Watch, series: &[Levelled], onsets: &[usize]) -> Vec<MetricStep> {
    let (points, values): (Vec<Point>, Vec<f64>) = series.iter().copied().unzip();
    let place = |onset: usize| points.partition_point(|point| point.index < onset);
    let steps = steps::find(
        &values,
        watch.floor(stats::mean(values.iter().copied())),
        onsets.iter().map(|onset| place(*onset)),
    );
    let found = |(number, Step { at, earliest, latest, strength }): (usize, &Step)| {
        let start = number
            .checked_sub(1)
            .map_or(0, |before| steps[before].at)
            .max(at.saturating_sub(SESSIONS_PER_SIDE));
        let end =
            steps.get(number + 1).map_or(points.len(), |next| next.at).min(at + SESSIONS_PER_SIDE);
        let sides = [&series[start..*at], &series[*at..end]];
        let (lower, upper) = effect::mean_interval(sides);
        let effect = Effect::between(watch, sides);
        // Sessions without a value are not in the series, so the step may have begun in any of those just before it.
        let possible = points[earliest - 1].index + 1..=points[*latest].index;
        let known = onsets.iter().find(|onset| place(**onset) == *at);
        (known.is_some() || (lower * upper > 0.0 && effect.agrees_with(lower))).then(|| {
            MetricStep {
                kind: Kind::Behavior,
                onset: known.copied().unwrap_or(points[*at].index),
                possible,
                strength: strength + known.map_or(0.0, |_| FINDING_BONUS),
                effect,
            }
        })
    };
    steps.iter().enumerate().filter_map(found).collect()
}

/// The scaled values, with each recurring task's own level removed.
fn levelled(points: &[Point]) -> Vec<f64> {
    let mut tasks = std::collections::HashMap::<Digest, Vec<f64>>::new();
    for point in points {
        tasks.entry(point.task).or_default().push(point.scaled);
    }
    if !crate::tasks::recur(points.iter().map(|point| point.task)) {
        return points.iter().map(|point| point.scaled).collect();
    }
    // Use at most the first half of a task's sessions, so that a late change is not mistaken for the task's own level.
    let level = |task: Digest| {
        stats::mean(
            tasks[&task]
                .iter()
                .copied()
                .take(tasks[&task].len().div_ceil(2).min(SESSIONS_PER_SIDE)),
        )
    };
    points.iter().map(|point| point.scaled - level(point.task) + level(points[0].task)).collect()
}

//! Finds where a cohort moved to another model or effort, even if its users switched one at a time.

use std::ops::RangeInclusive;

use driftgate_model::Session;
use driftgate_model::finding::{Cause, CauseKind};

use super::effect::{self, Effect, Levelled};
use super::found::{Kind, MetricStep, SAME_CHANGE_DISTANCE, SESSIONS_PER_SIDE};
use crate::watch::Watch;

/// A setting's value counts as the usual one while at least `USUAL` of `WINDOW` consecutive sessions have it.
const WINDOW: usize = 8;
const USUAL: usize = 6;
/// The fewest sessions needed on the old value, and on the new, for a comparison.
const MIN_SESSIONS: usize = 3;
/// A difference must exceed this many half-widths of its 95% interval. It is above 1 because every metric is tested.
const THRESHOLD: f64 = 1.5;

/// A move from one usual value of a setting to the next.
pub(super) struct Rollout<'a> {
    sessions: &'a [&'a Session],
    kind: CauseKind,
    from: &'a str,
    to: &'a str,
    /// From the first session on the new value to the one after the last on the old.
    span: RangeInclusive<usize>,
}

pub(super) fn find<'a>(sessions: &'a [&'a Session]) -> Vec<Rollout<'a>> {
    let mut rollouts = Vec::new();
    for kind in [CauseKind::Model, CauseKind::Effort] {
        let values: Vec<Option<&str>> = sessions.iter().map(|it| setting(kind, it)).collect();
        let usual = values.windows(WINDOW).enumerate().filter_map(|(start, window)| {
            let count = |value| window.iter().filter(|other| **other == Some(value)).count();
            Some((start, window.iter().flatten().copied().find(|value| count(*value) >= USUAL)?))
        });
        let usual: Vec<(usize, &str)> = usual.collect();
        for pair in usual.windows(2).filter(|pair| pair[0].1 != pair[1].1) {
            let ((start, from), (next, to)) = (pair[0], pair[1]);
            let places = |value| {
                let values = &values;
                (start..next + WINDOW).filter(move |at| values[*at] == Some(value))
            };
            if let (Some(first), Some(last)) = (places(to).min(), places(from).max()) {
                let span = first..=(last + 1).clamp(first, sessions.len() - 1);
                rollouts.push(Rollout { sessions, kind, from, to, span });
            }
        }
    }
    rollouts
}

fn setting(kind: CauseKind, session: &Session) -> Option<&str> {
    let model = session.model.as_deref();
    match kind {
        CauseKind::Effort => session.effort.as_deref().or(model.map(|_| crate::causes::UNSET)),
        _ => model,
    }
}

impl Rollout<'_> {
    /// Whether the rollout was under way at these session indices, or within `SAME_CHANGE_DISTANCE` of them.
    pub fn overlaps(&self, places: &RangeInclusive<usize>) -> bool {
        *self.span.start() <= places.end() + SAME_CHANGE_DISTANCE
            && *places.start() <= self.span.end() + SAME_CHANGE_DISTANCE
    }

    /// Whether the cause is this rollout.
    pub fn is(&self, cause: &Cause) -> bool {
        (cause.kind, &*cause.to) == (self.kind, self.to)
    }

    pub fn cause(&self, onset: usize) -> Cause {
        Cause {
            kind: self.kind,
            key: None,
            from: self.from.to_owned(),
            to: self.to.to_owned(),
            sessions_from_onset: *self.span.start() as i64 - onset as i64,
            confounded: false,
        }
    }

    /// Compares the sessions on the old value with those on the new, in whatever order they ran.
    ///
    /// The difference must also hold between the metric's nearest other `steps`, so that an
    /// unrelated step is not credited to the rollout.
    pub fn effect(
        &self,
        watch: &Watch,
        series: &[Levelled],
        steps: &[usize],
    ) -> Option<MetricStep> {
        let (first, last) = (*self.span.start(), *self.span.end());
        let sides = |start: usize, end: usize| {
            let sides = [self.from, self.to].map(|value| {
                let is_on = |at: usize| setting(self.kind, self.sessions[at]) == Some(value);
                let fits = |at: usize| (start..end).contains(&at) && is_on(at);
                Vec::from_iter(series.iter().copied().filter(|(point, _)| fits(point.index)))
            });
            sides.iter().all(|side| side.len() >= MIN_SESSIONS).then_some(sides)
        };
        let (start, end) = (first.saturating_sub(SESSIONS_PER_SIDE), last + SESSIONS_PER_SIDE);
        let [old, new] = sides(start, end)?;
        let (lower, upper) = effect::mean_interval([&old, &new]);
        let difference = lower.midpoint(upper);
        let stands_out = difference.abs() > THRESHOLD * (upper - difference)
            && difference.abs() >= watch.floor(old[0].1);

        let apart = || steps.iter().copied().filter(|at| !self.overlaps(&(*at..=*at)));
        let start = apart().filter(|at| *at < first).fold(start, usize::max);
        let end = apart().filter(|at| *at > last).fold(end, usize::min);
        let [old, new] = sides(start, end)?;
        let effect = Effect::between(watch, [&old, &new]);
        (stands_out && effect.agrees_with(difference)).then(|| MetricStep {
            kind: Kind::Behavior,
            onset: first,
            possible: self.span.clone(),
            strength: 0.0,
            effect,
        })
    }
}

//! How one metric is watched, and how a session's reading of it becomes a point to judge.

use std::collections::BTreeSet;

use driftgate_analysis::metrics::{self, Metric, Scale, Shape};
use driftgate_model::finding::{Direction, Severity};
use driftgate_model::{Basis, Digest, Session};
use serde::{Deserialize, Serialize};

use crate::settings::{MetricName, MetricSettings, Settings};

/// If `run_length` is below this, findings only warn, whatever severity the config sets.
const MIN_BLOCKING_RUN: usize = 3;
/// The most sessions that the `shift` detector tests together.
pub(crate) const MAX_SHIFT_SESSIONS: usize = 15;
/// The signs of trouble, with their weights. `late_failure` weighs less, as good runs often fail a call and recover.
pub(crate) const TROUBLE_SIGNS: [(&str, f64); 5] = [
    ("gave_up", 1.0),
    ("ended_on_failure", 1.0),
    ("late_repeat", 1.0),
    ("late_failure", 0.5),
    ("pass", 1.5),
];

/// How one metric is watched: the registry's defaults with the config's overrides.
#[derive(Debug, Clone, Copy)]
pub struct Watch {
    /// The metric's definition.
    pub metric: &'static Metric,
    /// Whether a finding on it warns or blocks.
    pub severity: Severity,
    /// The way in which it moves when the agent gets worse.
    pub direction: Direction,
    /// Whether changes are judged as factors or as differences.
    pub scale: Scale,
    /// How many σ from the baseline a session must be to be in breach.
    pub threshold: f64,
    /// How many sessions in a row must be in breach.
    pub run_length: usize,
    /// Whether the metric is only an input to the `trouble` and `switch` detectors, and is not watched by itself.
    pub(crate) is_supporting: bool,
    /// The fewest sessions that a baseline needs.
    pub(crate) min_sessions: usize,
    /// The most sessions that a baseline normally uses.
    pub(crate) max_sessions: usize,
    /// The minimum σ. It is `None` if none is configured and the registry's does not apply: for a
    /// score, or for a metric judged on a scale other than its default.
    floor: Option<f64>,
}

/// One session's value of a watched metric.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Point {
    /// The session's place in its history.
    pub index: usize,
    /// The value in the metric's own units.
    pub value: f64,
    /// The value on the scale that it is judged on, log or raw.
    pub scaled: f64,
    /// For a rate, the number of chances that the event had.
    pub trials: Option<f64>,
    /// The number of tool calls that the value averages over. It is infinite if a larger session is no more precise.
    pub size: f64,
    /// The digest of its task label, or zero.
    pub task: Digest,
}

impl Watch {
    /// The watches of all watched metrics.
    pub fn all(settings: &Settings) -> Vec<Self> {
        let configured = settings.metrics.keys().chain(settings.sigma.metrics.iter().flatten());
        let scores: BTreeSet<&str> = configured
            .map(|name| name.0.as_str())
            .filter(|name| metrics::ALL.iter().all(|metric| metric.name != *name))
            .collect();
        let scores = scores.into_iter().filter_map(|name| metrics::named(name).ok());
        metrics::ALL.iter().chain(scores).filter_map(|metric| Self::of(metric, settings)).collect()
    }

    /// The watches of all watched metrics, and then those of the metrics that only support a
    /// detector.
    pub(crate) fn with_supporting(settings: &Settings) -> Vec<Self> {
        let mut watches = Self::all(settings);
        let severity_of = |name: &str| {
            watches.iter().find(|watch| watch.metric.name == name).map(|watch| watch.severity)
        };
        let wants_signs =
            settings.sigma.metrics.is_none() && settings.trouble_threshold().is_some();
        let signs = TROUBLE_SIGNS.map(|(name, _)| (name, wants_signs.then_some(Severity::Block)));
        let supporting = |(name, severity): (&str, Option<Severity>)| {
            let metric = metrics::named(name).ok()?;
            // A metric that has its own table in the config is watched in full or not at all, never as support.
            let is_named = settings.metrics.keys().any(|other| other.0 == name);
            let usual = Self::or_usual(metric, settings);
            let severity = severity?.min(usual.severity);
            (!is_named && severity_of(name).is_none()).then_some(Self {
                severity,
                is_supporting: true,
                ..usual
            })
        };
        let wanted = signs.into_iter().chain([("cost_per_response", severity_of("cost_per_call"))]);
        let supporting: Vec<Self> = wanted.filter_map(supporting).collect();
        watches.extend(supporting);
        watches
    }

    /// The watch of one metric, or `None` if it is not watched.
    pub fn of(metric: &'static Metric, settings: &Settings) -> Option<Self> {
        let own =
            settings.metrics.iter().find(|(name, _)| name.0 == metric.name).map(|(_, own)| *own);
        let is_listed = match &settings.sigma.metrics {
            Some(list) => list.iter().any(|name| name.0 == metric.name),
            None => metric.watched.is_some() || own.is_some(),
        };
        let own = own.unwrap_or_default();
        let run_length = settings.sigma.run_length();
        let severity = own.severity.or(metric.watched).unwrap_or(Severity::Block);
        let scale = match own.scale {
            Some(scale) if metric.shape != Shape::Flag => scale,
            _ => metric.scale(),
        };
        own.watch.unwrap_or(is_listed).then_some(Self {
            metric,
            severity: if run_length < MIN_BLOCKING_RUN { Severity::Warn } else { severity },
            direction: own.direction.unwrap_or(metric.bad),
            scale,
            threshold: own.threshold.unwrap_or(settings.sigma.threshold).0,
            run_length,
            is_supporting: false,
            min_sessions: settings.baseline.least(),
            max_sessions: settings.baseline.most(),
            floor: own
                .floor
                .map(|floor| floor.0)
                .or((scale == metric.scale() && metric.shape != Shape::Mean)
                    .then_some(metric.floor)),
        })
    }

    /// The watch of a metric, or the one that it would have if it were watched.
    pub(crate) fn or_usual(metric: &'static Metric, settings: &Settings) -> Self {
        let own = MetricSettings { watch: Some(true), ..MetricSettings::default() };
        let usual = || Settings {
            metrics: [(MetricName(metric.name.to_owned()), own)].into(),
            baseline: settings.baseline.clone(),
            sigma: settings.sigma.clone(),
            ..Settings::default()
        };
        Self::of(metric, settings)
            .or_else(|| Self::of(metric, &usual()))
            .expect("it is set to be watched")
    }

    /// Whether this watch flags everything that `other` does. Both must be for the same metric.
    pub(crate) fn is_as_strict_as(&self, other: &Self) -> bool {
        let has_no_higher_floor = match (self.floor, other.floor) {
            (Some(ours), Some(theirs)) => ours <= theirs,
            (ours, theirs) => ours == theirs,
        };
        self.severity >= other.severity
            && [other.direction, Direction::Both].contains(&self.direction)
            && self.scale == other.scale
            && self.threshold <= other.threshold
            && self.run_length <= other.run_length
            && has_no_higher_floor
            && (other.is_supporting || !self.is_supporting)
    }

    /// Whether the metric is judged even in sessions with very few tool calls.
    pub(crate) fn takes_small_sessions(&self) -> bool {
        TROUBLE_SIGNS.iter().any(|(name, _)| *name == self.metric.name)
    }

    /// Whether it can make a blocking finding by itself.
    pub(crate) fn blocks(&self) -> bool {
        self.severity == Severity::Block && !self.is_supporting
    }

    pub(crate) fn is_log(&self) -> bool {
        self.scale == Scale::Log
    }

    /// The metric's typical σ according to the registry, or zero for a score or on a non-default scale.
    pub(crate) fn spread(&self) -> f64 {
        let is_known = self.scale == self.metric.scale() && self.metric.shape != Shape::Mean;
        if is_known { self.metric.spread } else { 0.0 }
    }

    /// Whether the metric is a count, which is judged per tool call.
    pub fn per_tool_call(&self) -> bool {
        self.metric.shape == Shape::Count
    }

    /// The session's value and its basis. It is `None` if the value is unknown, or rests on too few
    /// events.
    pub(crate) fn point<'a>(
        &self,
        index: usize,
        session: &'a Session,
    ) -> Option<(Point, Option<&'a Basis>)> {
        let measure = session.readings.measure(self.metric.name)?;
        let per =
            if self.per_tool_call() { session.tool_calls() } else { measure.per.unwrap_or(1.0) };
        if per < self.metric.least {
            return None;
        }
        let value = measure.amount / per;
        let scaled = match (self.scale, self.metric.shape) {
            (Scale::Raw, _) => value,
            (Scale::Log, Shape::Odds) => ((measure.amount + 0.5) / (per + 0.5)).ln(),
            (Scale::Log, _) => (value + self.grain()).ln(),
        };
        let is_rate =
            matches!(self.metric.shape, Shape::Count | Shape::Share) && self.scale == Scale::Raw;
        let is_mean =
            self.scale == Scale::Log && matches!(self.metric.shape, Shape::Odds | Shape::Ratio);
        let size = if is_mean { session.tool_calls().max(1.0) } else { f64::INFINITY };
        let task = crate::tasks::of(session);
        let point = Point { index, value, scaled, trials: is_rate.then_some(per), size, task };
        scaled.is_finite().then_some((point, measure.basis.as_ref()))
    }

    /// The bad direction. Where both are bad, it is the direction of `excess`, the distance above
    /// the baseline.
    pub(crate) fn side(&self, excess: f64) -> Direction {
        match self.direction {
            Direction::Both if excess >= 0.0 => Direction::Rise,
            Direction::Both => Direction::Fall,
            side => side,
        }
    }

    /// How many sessions back a finding can begin.
    pub(crate) fn lookback(&self) -> usize {
        MAX_SHIFT_SESSIONS.max(self.run_length)
    }

    /// Takes a value on the judged scale back to the metric's own units.
    pub(crate) fn unscale(&self, scaled: f64) -> f64 {
        match (self.scale, self.metric.shape) {
            (Scale::Raw, _) => scaled,
            (Scale::Log, Shape::Odds) => scaled.exp(),
            (Scale::Log, _) => scaled.exp() - self.grain(),
        }
    }

    /// The minimum σ. Where `floor` is not set, it is about a tenth of the metric's level.
    pub(crate) fn floor(&self, mean: f64) -> f64 {
        self.floor.unwrap_or(match self.scale {
            Scale::Log => 0.1,
            Scale::Raw => (0.1 * mean.abs()).max(self.grain()),
        })
    }

    fn grain(&self) -> f64 {
        if self.per_tool_call() { metrics::Unit::Share } else { self.metric.unit }.grain()
    }
}

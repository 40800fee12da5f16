//! Asks whether an alarm still stands when like work is compared with like.
//!
//! The sessions under test are compared with their baseline twice, by generalised least squares:
//! once as if all were independent and of the same work, and once with a random effect for each
//! [`Factor`]. Where the two sides did the same work, both tests agree and the alarm stands.
//! Otherwise its detector's statistic is cut by the ratio of the two, and must still pass its threshold.

use driftgate_analysis::metrics::Shape;
use driftgate_model::Digest;
use driftgate_model::finding::Factor;

use crate::baseline::sign;
use crate::circumstances::Circumstances;
use crate::drift::{Alarm, Snapshot, Suspect};
use crate::stats::{self, StepFit};
use crate::watch::{Point, Watch};

/// The factors that have a random effect or a correlation.
const FACTORS: [Factor; 9] = [
    Factor::Size,
    Factor::Kind,
    Factor::Context,
    Factor::User,
    Factor::Project,
    Factor::Task,
    Factor::ModelMix,
    Factor::Forks,
    Factor::Sitting,
];

/// Work is alike if allowing for it leaves this share of the test's strength.
const MIN_STRENGTH_LEFT: f64 = 0.9;
/// An alarm stands on any work if it is still this many standard errors. A detector may cap each
/// session's score, so its own statistic does not show how large a move is.
const DECISIVE_T: f64 = 6.0;
/// How the metrics of one alarm are taken to correlate.
const BETWEEN_METRICS: f64 = 0.3;
/// The most sessions of a baseline that are compared, the newest ones.
const MAX_REFERENCE: usize = 60;

/// The standard deviation of each factor's effect, in σ of the metric. For size and context it
/// is that of the slope on their logarithm.
const KIND: f64 = 0.8;
const USER: f64 = 0.6;
const PROJECT: f64 = 0.6;
const TASK: f64 = 0.8;
const MODEL: f64 = 1.5;
const SIZE: f64 = 0.4;
const CONTEXT: f64 = 0.7;
/// A baseline of uniform work has a small σ, which says little of how other work differs. So effects
/// are in the σ of a usual history where that is larger, up to this many times the baseline's own.
const MAX_SIGMA_FACTOR: f64 = 1.5;
/// A context within this factor of the usual one is of the usual length.
const USUAL_CONTEXT: f64 = 1.5;
/// A model is part of the usual mix if it ran this share of the baseline.
const USUAL_SHARE: f64 = 0.2;

/// The correlation of two forks of one conversation.
const FORKS: f64 = 0.6;
/// The correlation of two sessions that one user starts together, and the minutes in which it falls by a factor of e.
const SITTING: (f64, f64) = (0.25, 30.0);
const UNATTENDED_SITTING: (f64, f64) = (0.1, 30.0);
/// A person also stays with one piece of work for the day, which adds to that.
const DAY: (f64, f64) = (0.12, 5.0 * 60.0);

/// The difference in work that explains an alarm, or `None` if the alarm stands.
pub(crate) fn explanation(alarm: &Alarm, snapshot: &Snapshot<'_>) -> Option<Factor> {
    if alarm.suspects.is_empty() {
        return None;
    }
    if alarm.suspects.iter().all(|suspect| snapshot.series[suspect.series].is_partial()) {
        return Some(Factor::PartialLog);
    }
    let comparisons: Vec<Comparison> =
        alarm.suspects.iter().map(|suspect| Comparison::of(suspect, snapshot)).collect();
    let count = comparisons.len() as f64;
    let strength = |factors: &[Factor]| {
        let total: f64 = comparisons.iter().map(|comparison| comparison.t(factors)).sum();
        total / (count + BETWEEN_METRICS * count * (count - 1.0)).sqrt()
    };
    let on_like_work = strength(&FACTORS);
    let left = on_like_work / strength(&[]);
    let is_explained =
        on_like_work < DECISIVE_T && left < MIN_STRENGTH_LEFT && left * alarm.margin < 1.0;
    if !is_explained {
        return None;
    }
    let alone = FACTORS.map(|factor| (factor, strength(&[factor])));
    alone.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).map(|(factor, _)| factor)
}

/// One metric in the baseline's sessions, and then in those under test.
struct Comparison {
    rows: Vec<Row>,
    /// How many of the rows are the baseline's.
    usual: usize,
    /// The σ in which effects are given.
    unit: f64,
    /// For a total, which grows in step with a session's size: 1 if more is worse, else -1. Otherwise 0.
    growth: f64,
    /// The factors that bear on this metric, and that both sides know.
    factors: Vec<Factor>,
}

struct Row {
    /// Its distance from the baseline on the judged scale, positive on the bad side.
    excess: f64,
    /// The standard deviation of that.
    noise: f64,
    task: Option<Digest>,
    session: Circumstances,
}

impl Comparison {
    fn of(suspect: &Suspect, snapshot: &Snapshot<'_>) -> Self {
        let Suspect { baseline, side, reference, tested, .. } = suspect;
        let watch = snapshot.watch_of(suspect.series);
        let reference = &reference[reference.len().saturating_sub(MAX_REFERENCE)..];
        let points = || reference.iter().chain(tested);
        // A baseline may never have seen the event, so a proportion's σ is taken from both sides.
        let of_flag = (watch.metric.shape == Shape::Flag).then(|| {
            let share = stats::mean(points().map(|point| point.value)).clamp(0.02, 0.98);
            (share * (1.0 - share)).sqrt()
        });
        let row = |point: &Point| Row {
            excess: sign(*side) * baseline.excess(point),
            noise: of_flag.unwrap_or(1.0 / baseline.score(point).weight),
            task: Some(point.task).filter(|task| *task != Digest::default()),
            session: snapshot.session_window.circumstances(point.index),
        };
        let is_total = matches!(watch.metric.shape, Shape::Total | Shape::TotalPerTask);
        let mut comparison = Self {
            rows: points().map(row).collect(),
            usual: reference.len(),
            unit: of_flag.unwrap_or(
                watch.spread().clamp(baseline.sigma(), MAX_SIGMA_FACTOR * baseline.sigma()),
            ),
            growth: if is_total && watch.is_log() { sign(*side) } else { 0.0 },
            factors: Vec::new(),
        };
        if of_flag.is_none() {
            comparison.clamp_outliers();
        }
        let is_levelled = tested.iter().all(|point| baseline.knows_task_of(point));
        let applies =
            |factor: &Factor| bears_on(*factor, watch, is_levelled) && comparison.is_known(*factor);
        comparison.factors = FACTORS.into_iter().filter(applies).collect();
        comparison.centre();
        comparison
    }

    /// Clamps each side's outliers, so that no single session decides the comparison.
    fn clamp_outliers(&mut self) {
        let (usual, tested) = self.rows.split_at_mut(self.usual);
        for (rows, sigmas) in [(usual, 3.0), (tested, 2.0)] {
            let middle = stats::median(&mut rows.iter().map(|row| row.excess).collect::<Vec<_>>());
            for row in rows {
                let reach = sigmas * self.unit.max(row.noise);
                row.excess = row.excess.clamp(middle - reach, middle + reach);
            }
        }
    }

    /// Whether the factor is known for at least half of the sessions on each side.
    fn is_known(&self, factor: Factor) -> bool {
        let (usual, tested) = self.rows.split_at(self.usual);
        // A new model is a change of the agent, and explains nothing.
        let is_usual = |session: &Circumstances| {
            let runs = usual.iter().filter(|row| row.session.model == session.model).count();
            runs as f64 >= USUAL_SHARE * usual.len() as f64
        };
        let knows = |Row { session, task, .. }: &&Row| match factor {
            Factor::Size => session.size.is_some(),
            Factor::Kind => session.kind.is_some(),
            Factor::Context => session.context.is_some(),
            Factor::User => session.user.is_some(),
            Factor::Project => session.project.is_some(),
            Factor::Task => task.is_some(),
            Factor::ModelMix => session.model.is_some() && is_usual(session),
            Factor::Forks | Factor::Sitting | Factor::PartialLog => true,
        };
        let known = |rows: &[Row]| rows.iter().filter(knows).count();
        match factor {
            Factor::ModelMix => known(tested) == tested.len(),
            _ => 2 * known(usual) >= usual.len() && 2 * known(tested) >= tested.len(),
        }
    }

    /// Makes each size and context its distance from the baseline's median.
    fn centre(&mut self) {
        let median = |of: fn(&Circumstances) -> Option<f64>| {
            let usual = self.rows[..self.usual].iter().filter_map(|row| of(&row.session));
            stats::median(&mut usual.collect::<Vec<_>>())
        };
        let size = median(|session| session.size);
        let context = median(|session| session.context);
        let unusual = |away: f64| (away.abs() - USUAL_CONTEXT.ln()).max(0.0).copysign(away);
        for Row { session, .. } in &mut self.rows {
            session.size = session.size.map(|own| own - size);
            session.context = session.context.map(|own| unusual(own - context));
        }
    }

    /// How many standard errors worse the sessions under test are, allowing for these factors.
    fn t(&self, factors: &[Factor]) -> f64 {
        let factors: Vec<Factor> =
            self.factors.iter().copied().filter(|factor| factors.contains(factor)).collect();
        let StepFit { t, residual } = self.fit(&factors);
        // The baseline's σ holds what the factors did to its own sessions. Without that, less is left.
        t * ((self.fit(&[]).residual + 1.0) / (residual + 1.0)).sqrt()
    }

    fn fit(&self, factors: &[Factor]) -> StepFit {
        let growth = if factors.contains(&Factor::Size) { self.growth } else { 0.0 };
        let excess = |row: &Row| row.excess - growth * row.session.size.unwrap_or(0.0);
        let values: Vec<f64> = self.rows.iter().map(excess).collect();
        stats::contrast(&values, self.usual, self.covariance(factors))
    }

    /// The lower triangle of the matrix.
    fn covariance(&self, factors: &[Factor]) -> Vec<Vec<f64>> {
        let cell = |a: usize, b: usize| {
            let (one, other) = (&self.rows[a], &self.rows[b]);
            let effects: f64 = factors.iter().map(|it| shared_effect(*it, one, other)).sum();
            let correlation = if a == b {
                1.0
            } else {
                factors.iter().map(|it| correlation(*it, one, other)).sum()
            };
            effects * self.unit.powi(2) + correlation * one.noise * other.noise
        };
        (0..self.rows.len()).map(|a| (0..=a).map(|b| cell(a, b)).collect()).collect()
    }
}

/// Whether a factor can explain a move in this metric. Size, kind and context cannot where sessions
/// are compared within their task, nor for a 0-or-1 sign of trouble.
fn bears_on(factor: Factor, watch: &Watch, is_levelled: bool) -> bool {
    let is_flag = watch.metric.shape == Shape::Flag;
    match factor {
        Factor::Size | Factor::Kind | Factor::Context => !is_flag && !is_levelled,
        Factor::Task => is_flag,
        _ => true,
    }
}

/// The covariance that a factor's random effect gives two sessions, in σ².
fn shared_effect(factor: Factor, one: &Row, other: &Row) -> f64 {
    let (a, b) = (&one.session, &other.session);
    let if_same = |is_same: bool, effect: f64| f64::from(is_same) * effect.powi(2);
    let slope = |a: Option<f64>, b: Option<f64>, effect: f64| {
        a.zip(b).map_or(0.0, |(a, b)| a * b * effect.powi(2))
    };
    match factor {
        Factor::Size => slope(a.size, b.size, SIZE),
        Factor::Context => slope(a.context, b.context, CONTEXT),
        Factor::Kind => if_same(a.kind == b.kind, KIND),
        Factor::User => if_same(a.user == b.user, USER),
        Factor::Project => if_same(a.project == b.project, PROJECT),
        Factor::Task => if_same(one.task == other.task, TASK),
        Factor::ModelMix => if_same(a.model == b.model, MODEL),
        Factor::Forks | Factor::Sitting | Factor::PartialLog => 0.0,
    }
}

/// How much a factor correlates the noise of two different sessions.
fn correlation(factor: Factor, one: &Row, other: &Row) -> f64 {
    let (a, b) = (&one.session, &other.session);
    match (factor, a.started_at.zip(b.started_at)) {
        (Factor::Forks, _) if a.conversation.is_some() && a.conversation == b.conversation => FORKS,
        (Factor::Sitting, Some((start, other_start))) if a.user == b.user => {
            let minutes = start.0.abs_diff(other_start.0) as f64 / 60_000.0;
            let fading = |(at_once, span): (f64, f64)| at_once * (-minutes / span).exp();
            match (a.is_attended, b.is_attended) {
                (true, true) => fading(SITTING) + fading(DAY),
                (false, false) => fading(UNATTENDED_SITTING),
                _ => 0.0,
            }
        }
        _ => 0.0,
    }
}

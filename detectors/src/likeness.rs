//! Checks whether an alarm is explained by a difference in the work, such as larger sessions or another user.
//!
//! The sessions under test are compared with their baseline twice, by generalised least squares:
//! once as if all were independent and of the same work, and once with a random effect for each
//! [`Factor`]. Where the two sides did the same work, both tests agree and the alarm stands.
//! Otherwise the detector's statistic is scaled by the ratio of the two, and must still pass its threshold.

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

/// The two sides did similar work if allowing for the factors leaves at least this share of the t-statistic.
const MIN_STRENGTH_LEFT: f64 = 0.9;
/// An alarm always stands if its t-statistic is this large after allowing for the work. The
/// detector's own statistic cannot show how large a move is, as it may cap each session's score.
const DECISIVE_T: f64 = 6.0;
/// The correlation assumed between the metrics of one alarm.
const BETWEEN_METRICS: f64 = 0.3;
/// At most this many of the baseline's sessions are compared, taking the newest.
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
/// A baseline of uniform work has a small σ, which says little about how other work differs. So effects are measured in
/// the metric's typical σ (`Watch::spread`), kept between 1 and this many times the baseline's σ.
const MAX_SIGMA_FACTOR: f64 = 1.5;
/// A context within this factor of the usual one is of the usual length.
const USUAL_CONTEXT: f64 = 1.5;
/// A model is part of the usual mix if it ran at least this share of the baseline's sessions.
const USUAL_SHARE: f64 = 0.2;

/// The correlation of two forks of one conversation.
const FORKS: f64 = 0.6;
/// The correlation of two sessions that one user starts at the same moment, and its decay time (to 1/e) in minutes.
const SITTING: (f64, f64) = (0.25, 30.0);
const UNATTENDED_SITTING: (f64, f64) = (0.1, 30.0);
/// A slower correlation that is added to `SITTING`, as a person tends to stay with one piece of work all day.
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

/// One metric's values: first in the baseline's sessions, then in the sessions under test.
struct Comparison {
    rows: Vec<Row>,
    /// How many of the rows are the baseline's.
    usual: usize,
    /// The σ that the factors' effects, such as `KIND`, are multiples of.
    unit: f64,
    /// For a log-scale total, which grows in proportion to session size: 1 if more is worse, else
    /// -1. For other metrics, 0.
    growth: f64,
    /// The factors that can affect this metric, and that are known on both sides.
    factors: Vec<Factor>,
}

struct Row {
    /// The session's distance from the baseline on the judged scale, positive on the bad side.
    excess: f64,
    /// The standard deviation of `excess`.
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
        // Only a model in the baseline's usual mix can explain an alarm. A new model is a change of the agent itself.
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

    /// Centres each session's size and context on the baseline's median.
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
        // The baseline's σ includes variation that the factors explain, so rescale t to the smaller residual.
        t * ((self.fit(&[]).residual + 1.0) / (residual + 1.0)).sqrt()
    }

    fn fit(&self, factors: &[Factor]) -> StepFit {
        let growth = if factors.contains(&Factor::Size) { self.growth } else { 0.0 };
        let excess = |row: &Row| row.excess - growth * row.session.size.unwrap_or(0.0);
        let values: Vec<f64> = self.rows.iter().map(excess).collect();
        stats::contrast(&values, self.usual, self.covariance(factors))
    }

    /// The lower triangle of the rows' covariance matrix under these factors.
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

//! What is normal for one metric, and how far a session is from it.

use driftgate_analysis::metrics::{Scale, Shape};
use driftgate_model::Digest;
use driftgate_model::finding::Direction;
use serde::{Deserialize, Serialize};

use crate::stats::{self, median};
use crate::watch::{Point, Watch};

/// The log-scale variance of an amount, such as cost, in a session of one call. With n calls it is 1/n of this.
const VARIANCE_OF_ONE_CALL: f64 = 4.0;
/// The largest share of a baseline's variance that is put down to its sessions being small.
const MAX_VARIANCE_FROM_SIZE: f64 = 0.7;
/// Outliers are clamped to this many robust σ from the median.
const MAX_SIGMAS: f64 = 3.0;
/// A value is extreme if it is this many σ of the other sessions from their mean.
const EXTREME_SIGMAS: f64 = 5.0;
/// At most one session in this many is treated as extreme.
const SESSIONS_PER_EXTREME: usize = 15;
/// A baseline of fewer sessions than this has wider limits.
pub(crate) const SETTLED_SESSIONS: usize = 20;

/// The normal level and spread of one metric, on the scale that it is judged on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Baseline {
    pub sessions: usize,
    /// How many sessions the mean is estimated from. Just after a new level is accepted, that is only a few.
    pub anchors: usize,
    mean: f64,
    /// The standard deviation between sessions, or the metric's floor if that is larger.
    sigma: f64,
    /// For a rate, the rate over all the sessions together, kept away from 0 and 1.
    pooled_rate: f64,
    weighted: Weighted,
    /// The level of each task. It is empty unless most of the sessions are of recurring tasks.
    tasks: Vec<Task>,
    /// The factor on σ for a session whose task has no level of its own.
    unknown_task_factor: f64,
    /// Whether the metric is odds, such as reads to edits, and is zero in most sessions.
    is_zero: bool,
}

/// A second fit of the baseline, with outliers clamped and each session weighted by its size.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Weighted {
    mean: f64,
    /// The variance of a very large session.
    between: f64,
    /// The extra variance of a session of one call. A session of n calls has `between + within / n` in all.
    within: f64,
    /// How much more the mean of consecutive sessions varies than that of independent ones.
    serial: f64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Task {
    name: Digest,
    /// The mean of this task's sessions minus the mean of all sessions.
    offset: f64,
    sessions: usize,
}

/// A session's distance above the baseline in its own σ, and how much it should count.
#[derive(Debug, Clone, Copy)]
pub(crate) struct WeightedScore {
    pub z: f64,
    pub weight: f64,
}

impl Baseline {
    /// Fits a baseline to at least two points.
    pub fn of(points: &[Point], watch: &Watch) -> Self {
        let count = points.len() as f64;
        let is_flag = watch.metric.shape == Shape::Flag;
        let mean = stats::mean(points.iter().map(|point| point.scaled));
        let tasks = if is_flag { Vec::new() } else { tasks(points, mean) };
        let offset = |point: &Point| {
            tasks.iter().find(|task| task.name == point.task).map_or(0.0, |task| task.offset)
        };
        // Each task's mean uses up a degree of freedom, so the residuals understate the spread. Scale them up.
        let stretch = ((count - 1.0) / (count - tasks.len().max(1) as f64)).sqrt();
        let mut values: Vec<f64> = points
            .iter()
            .map(|point| mean + stretch * (point.scaled - offset(point) - mean))
            .collect();
        if !is_flag {
            // A rare event looks extreme against a calm baseline, so a rate's σ is at least the usual one.
            let least = if points[0].trials.is_some() { watch.spread() } else { 0.0 };
            clamp_extremes(&mut values, least.max(watch.floor(mean)));
        }
        let mean = stats::mean(values.iter().copied());
        let floor = watch.floor(mean);
        let widening = widening(points.len());
        let sigma = (widening * stats::variance(&values).sqrt()).max(floor);
        let events: f64 =
            points.iter().map(|point| point.value * point.trials.unwrap_or(0.0)).sum();
        let trials: f64 = points.iter().filter_map(|point| point.trials).sum();
        // Rates are not clamped or weighed: each rare event would be an outlier, and the binomial
        // error of a rate is already known.
        let weighted = if is_flag || points[0].trials.is_some() {
            Weighted { mean, between: sigma.powi(2), within: 0.0, serial: serial(&values) }
        } else {
            Weighted::of(values, points, floor, widening)
        };
        // Keep the pooled rate away from 0 and 1: an event that the baseline has hardly seen can still happen.
        let rarest = watch.metric.floor.min(floor).min(0.5);
        Self {
            sessions: points.len(),
            anchors: points.len(),
            is_zero: watch.metric.shape == Shape::Odds
                && 2 * points.iter().filter(|point| point.value == 0.0).count() > points.len(),
            unknown_task_factor: if tasks.is_empty() {
                1.0
            } else {
                (stats::variance(&points.iter().map(|point| point.scaled).collect::<Vec<_>>())
                    .sqrt()
                    / sigma)
                    .max(1.0)
            },
            mean,
            sigma,
            pooled_rate: ((events + 0.5) / (trials + 1.0)).clamp(rarest, 1.0 - rarest),
            weighted,
            tasks,
        }
    }

    /// Whether the point can be judged. It cannot if the baseline is of recurring tasks and has
    /// never seen the point's task.
    pub fn is_comparable(&self, point: &Point) -> bool {
        self.tasks.is_empty() || point.task == Digest::default() || self.knows_task_of(point)
    }

    /// Whether the baseline has a level for the point's task, so that the point is compared within that task.
    pub fn knows_task_of(&self, point: &Point) -> bool {
        self.tasks.iter().any(|task| task.name == point.task)
    }

    pub fn sigma(&self) -> f64 {
        self.sigma
    }

    /// The value with its task's offset removed, and the factor by which that widens σ.
    fn levelled(&self, point: &Point) -> (f64, f64) {
        // When zero odds are usual (no reads, say), a zero's scaled value reflects only session
        // size, so treat it as normal.
        if self.is_zero && point.value == 0.0 {
            return (self.mean, 1.0);
        }
        let task = self.tasks.iter().find(|task| task.name == point.task);
        task.map_or((point.scaled, self.unknown_task_factor), |task| {
            (point.scaled - task.offset, (1.0 + 1.0 / task.sessions as f64).sqrt())
        })
    }

    /// How far the point is above the baseline, on the judged scale.
    pub fn excess(&self, point: &Point) -> f64 {
        self.levelled(point).0 - self.mean
    }

    /// The point's distance from the baseline in σ, positive toward `side`, which is `Rise` or
    /// `Fall`.
    pub fn sigmas(&self, point: &Point, side: Direction, watch: &Watch) -> f64 {
        if watch.metric.shape == Shape::Flag {
            return self.flag_sigmas(point, side, watch.run_length);
        }
        // A small session varies more by chance: one failure in five calls is weak evidence of a 20% rate.
        let (value, uncertainty) = self.levelled(point);
        let excess = value - self.mean;
        let binomial = point.trials.map_or(f64::INFINITY, |trials| {
            // Continuity correction: events are whole numbers, so allow for half an event.
            (excess.abs() - 0.5 / trials).max(0.0)
                / (self.pooled_rate * (1.0 - self.pooled_rate) / trials).sqrt()
        });
        // Adding zero turns -0.0 into 0.0.
        sign(side) * (excess.abs() / self.sigma).min(binomial).copysign(excess) / uncertainty + 0.0
    }

    /// The distance in σ for a session in progress, whose value has this extra sampling `variance`.
    /// The distance on the judged scale is capped at `furthest`.
    pub fn partial_sigmas(
        &self,
        point: &Point,
        variance: f64,
        furthest: f64,
        side: Direction,
    ) -> f64 {
        let (value, uncertainty) = self.levelled(point);
        (sign(side) * (value - self.mean)).min(furthest)
            / ((uncertainty * self.sigma).powi(2) + variance).sqrt()
    }

    /// A z-score that allows for the session's size, so that scores can be summed over sessions.
    /// One unread edit in 3 scores about 1.5, whereas 30 in 90 score 5.
    pub fn score(&self, point: &Point) -> WeightedScore {
        let Weighted { mean, between, within, .. } = self.weighted;
        let binomial = |rate: f64| {
            point
                .trials
                .map_or(within / point.size, |trials| (rate * (1.0 - rate)).max(0.0) / trials)
        };
        let (value, uncertainty) = self.levelled(point);
        let spread = |rate| uncertainty * (between + binomial(rate)).sqrt();
        WeightedScore {
            z: (value - mean) / spread((self.pooled_rate + point.value) / 2.0),
            weight: 1.0 / spread(self.pooled_rate),
        }
    }

    pub fn serial(&self) -> f64 {
        self.weighted.serial
    }

    /// The least change that matters, on the judged scale.
    pub fn least_change(&self, watch: &Watch) -> f64 {
        2.0 * watch.floor(self.mean)
    }

    /// The distance in σ for a 0-or-1 metric, where a single value has no useful σ. Takes the chance of `run_length`
    /// bad sessions in a row at the baseline's rate, and gives each the σ that makes a run equally unlikely.
    fn flag_sigmas(&self, point: &Point, side: Direction, run_length: usize) -> f64 {
        let is_bad = |value: f64| if side == Direction::Fall { 1.0 - value } else { value };
        if is_bad(point.value) < 0.5 {
            return 0.0;
        }
        let sessions = self.anchors as f64;
        let chance = stats::chance_of_at_least(
            run_length,
            run_length,
            is_bad(self.mean).clamp(0.0, 1.0) * sessions,
            sessions,
        );
        stats::z_of_tail(chance.min(0.5)) / (run_length as f64).sqrt()
    }

    /// For a 0-or-1 metric, the z-score of `bad` or more bad sessions out of `seen`. It is 0 if
    /// that many are to be expected.
    pub fn proportion_z(&self, bad: usize, seen: usize, side: Direction) -> f64 {
        let usual = if side == Direction::Fall { 1.0 - self.mean } else { self.mean };
        let sessions = self.anchors as f64;
        stats::z_of_tail(
            stats::chance_of_at_least(bad, seen, usual.clamp(0.0, 1.0) * sessions, sessions)
                .min(0.5),
        )
    }

    /// The value past which a large session is in breach, or `None` if no value can be.
    pub fn limit(&self, side: Direction, watch: &Watch) -> Option<f64> {
        let limit = watch.unscale(self.mean + sign(side) * watch.threshold * self.sigma);
        let is_reachable = match watch.metric.shape {
            Shape::Flag => false,
            Shape::Share => limit > 0.0 && limit < 1.0,
            Shape::Mean => true,
            _ => limit > 0.0,
        };
        is_reachable.then_some(limit)
    }
}

impl Weighted {
    fn of(mut values: Vec<f64>, points: &[Point], floor: f64, widening: f64) -> Self {
        let (middle, spread) = stats::median_and_spread(&values);
        let reach = MAX_SIGMAS * spread.max(floor);
        values.iter_mut().for_each(|value| *value = value.clamp(middle - reach, middle + reach));
        let variance = stats::variance(&values);
        let smallness = stats::mean(points.iter().map(|point| 1.0 / point.size));
        let within = if smallness > 0.0 {
            VARIANCE_OF_ONE_CALL.min(MAX_VARIANCE_FROM_SIZE * variance / smallness)
        } else {
            0.0
        };
        let between = (variance - within * smallness).max(floor.powi(2));
        let weighed = || {
            values
                .iter()
                .zip(points)
                .map(|(value, point)| (value, 1.0 / (between + within / point.size)))
        };
        let mean = weighed().map(|(value, weight)| value * weight).sum::<f64>()
            / weighed().map(|(_, weight)| weight).sum::<f64>();
        // Scaled so that the baseline's own scores have a variance of one.
        let fit = weighed().map(|(value, weight)| weight * (value - mean).powi(2)).sum::<f64>()
            * widening.powi(2)
            / (values.len() - 1) as f64;
        Self {
            mean,
            between: (between * fit).max(floor.powi(2)),
            within: within * fit,
            serial: serial(&values),
        }
    }
}

/// The factor that widens a short baseline's σ, so that three false breaches in a row are no likelier than with a
/// settled baseline. It is fitted to simulated normal values: 1.47 for 8 sessions, and 1.17 for 12.
fn widening(sessions: usize) -> f64 {
    let uncertainty = |sessions: usize| 3.3 / (sessions.max(4) - 3) as f64;
    1.0 + (uncertainty(sessions) - uncertainty(SETTLED_SESSIONS)).max(0.0)
}

/// Moves extreme values to [`MAX_SIGMAS`] σ from the mean of the others. That σ is at least
/// `floor`.
fn clamp_extremes(values: &mut [f64], floor: f64) {
    let mean = stats::mean(values.iter().copied());
    let mut others = values.to_vec();
    let kept = others.len() - (others.len() / SESSIONS_PER_EXTREME).max(1);
    if kept < 4 {
        return;
    }
    others.select_nth_unstable_by(kept, |a, b| (a - mean).abs().total_cmp(&(b - mean).abs()));
    others.truncate(kept);
    let mean = stats::mean(others.iter().copied());
    let sigma = (widening(kept) * stats::variance(&others).sqrt()).max(floor);
    for value in values.iter_mut().filter(|value| (**value - mean).abs() > EXTREME_SIGMAS * sigma) {
        *value = mean + (MAX_SIGMAS * sigma).copysign(*value - mean);
    }
}

/// The variance inflation factor of an AR(1) series. The autocorrelation is first reduced by 1/√n, its chance level.
fn serial(values: &[f64]) -> f64 {
    let correlation =
        (stats::autocorrelation(values) - (values.len() as f64).sqrt().recip()).clamp(0.0, 0.5);
    (1.0 + correlation) / (1.0 - correlation)
}

fn tasks(points: &[Point], mean: f64) -> Vec<Task> {
    if !crate::tasks::recur(points.iter().map(|point| point.task)) {
        return Vec::new();
    }
    let mut sums = std::collections::BTreeMap::<Digest, (f64, usize)>::new();
    for point in points.iter().filter(|point| point.task != Digest::default()) {
        let (sum, sessions) = sums.entry(point.task).or_default();
        *sum = *sum + point.scaled - mean;
        *sessions += 1;
    }
    sums.into_iter()
        .map(|(name, (sum, sessions))| Task { name, offset: sum / sessions as f64, sessions })
        .collect()
}

/// A typical value in the metric's own units: the mean, or for a log-scale metric the median, which resists outliers.
pub(crate) fn centre<'a>(points: impl IntoIterator<Item = &'a Point>, watch: &Watch) -> f64 {
    let mut values: Vec<f64> = points.into_iter().map(|point| point.value).collect();
    match watch.scale {
        Scale::Log => median(&mut values),
        Scale::Raw => stats::mean(values),
    }
}

/// -1 for a fall and 1 otherwise, which makes a move toward `side` positive.
pub(crate) fn sign(side: Direction) -> f64 {
    if side == Direction::Fall { -1.0 } else { 1.0 }
}

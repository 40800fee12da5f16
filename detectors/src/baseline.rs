//! What is normal for one metric, and how far a session is from it.

use driftgate_analysis::metrics::{Scale, Shape};
use driftgate_model::finding::Direction;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};
use statrs::statistics::{Data, Median};

use crate::watch::{Point, Watch};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Baseline {
    pub sessions: usize,
    mean: f64,
    /// The standard deviation between sessions, or the floor.
    sigma: f64,
    /// For a rate, that of all the sessions together, nudged off 0 and 1.
    pooled_rate: f64,
}

impl Baseline {
    /// `points` must hold at least two.
    pub fn of(points: &[Point], watch: &Watch) -> Self {
        let count = points.len() as f64;
        let mean = points.iter().map(|point| point.scaled).sum::<f64>() / count;
        let (mut squares, mut events, mut trials) = (0.0, 0.5, 1.0);
        for point in points {
            squares += (point.scaled - mean).powi(2);
            events += point.value * point.trials.unwrap_or(0.0);
            trials += point.trials.unwrap_or(0.0);
        }
        let sigma = (squares / (count - 1.0)).sqrt().max(watch.floor(mean));
        Self { sessions: points.len(), mean, sigma, pooled_rate: (events / trials).min(1.0) }
    }

    /// The distance from the baseline in σ, positive on the `side` that is `Rise` or `Fall`.
    pub fn sigmas(&self, point: &Point, side: Direction, watch: &Watch) -> f64 {
        if watch.metric.shape == Shape::Flag {
            return self.flag_sigmas(point, side, watch.run_length);
        }
        // A small session strays further by chance alone: one failure in five calls is no 20% rate.
        let sampling = point
            .trials
            .map_or(0.0, |trials| (self.pooled_rate * (1.0 - self.pooled_rate) / trials).sqrt());
        sign(side) * (point.scaled - self.mean) / self.sigma.max(sampling)
    }

    /// The same for a session in progress, whose value is off by chance with this `variance`.
    /// A distance beyond `furthest` counts as that.
    pub fn partial_sigmas(
        &self,
        point: &Point,
        variance: f64,
        furthest: f64,
        side: Direction,
    ) -> f64 {
        (sign(side) * (point.scaled - self.mean)).min(furthest)
            / (self.sigma.powi(2) + variance).sqrt()
    }

    /// A single 0 or 1 has no useful σ. This takes the chance that a whole run of sessions is bad,
    /// given the baseline's proportion, and gives each the σ that would make a run as unlikely.
    fn flag_sigmas(&self, point: &Point, side: Direction, run_length: usize) -> f64 {
        let is_bad = |value: f64| if side == Direction::Fall { 1.0 - value } else { value };
        if is_bad(point.value) < 0.5 {
            return 0.0;
        }
        let sessions = self.sessions as f64;
        let bad = is_bad(self.mean) * sessions;
        // The beta-binomial prediction, with Jeffreys' prior.
        let chance: f64 = (0..run_length)
            .map(|seen| (bad + 0.5 + seen as f64) / (sessions + 1.0 + seen as f64))
            .product();
        -Normal::standard().inverse_cdf(chance.clamp(f64::MIN_POSITIVE, 0.5))
            / (run_length as f64).sqrt()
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

/// A typical value in the metric's own units: the median on a log scale, which one outlier cannot move.
pub(crate) fn centre<'a>(points: impl IntoIterator<Item = &'a Point>, watch: &Watch) -> f64 {
    let values: Vec<f64> = points.into_iter().map(|point| point.value).collect();
    match watch.scale {
        Scale::Log => Data::new(values).median(),
        Scale::Raw => values.iter().sum::<f64>() / values.len() as f64,
    }
}

fn sign(side: Direction) -> f64 {
    if side == Direction::Fall { -1.0 } else { 1.0 }
}

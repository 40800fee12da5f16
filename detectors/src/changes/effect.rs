//! Measures how far one metric moved at a change.
//!
//! The estimate is `after / before` or `after - before`, and the interval lies around it. The
//! movement is worse or better only if the interval excludes "no change".

use driftgate_analysis::metrics::Scale;
use driftgate_model::finding::Direction;
use driftgate_model::float;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal, StudentsT};

use crate::compare::Movement;
use crate::metric_key::{self, MetricKey};
use crate::stats;
use crate::watch::{Point, Watch};

/// How one metric differs before and after a change.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    /// The metric's name.
    #[serde(deserialize_with = "metric_key::one")]
    pub metric: MetricKey,
    /// The typical value before. It is absent for a change in the log.
    pub before: Option<f64>,
    /// The typical value after. It is absent for a change in the log.
    pub after: Option<f64>,
    /// How many sessions before the change were compared.
    pub sessions_before: usize,
    /// How many sessions after the change were compared.
    pub sessions_after: usize,
    /// How far the metric moved. It is absent for a change in the log.
    pub size: Option<Size>,
    /// For a change in the log, how it was measured before and after.
    pub logged: Option<[String; 2]>,
}

/// How far a metric moved.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "EffectSize")]
pub struct Size {
    /// On the log scale the figures are factors, and on the raw one differences.
    pub scale: Scale,
    /// The factor or difference from before to after.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub estimate: f64,
    /// The lower end of the estimate's 95% interval.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub lower95: f64,
    /// The upper end of that interval.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub upper95: f64,
    /// Whether `movement` is `worse`.
    pub is_worse: bool,
    /// Whether the move is clear, and in which direction.
    pub movement: Movement,
}

/// A point, and its scaled value with its task's own level removed.
pub(super) type Levelled = (Point, f64);

impl Effect {
    /// Compares medians on the log scale, and means on the raw one. Each side needs two points.
    pub(super) fn between(watch: &Watch, sides: [&[Levelled]; 2]) -> Self {
        let values = sides.map(|side| Vec::from_iter(side.iter().map(|(point, _)| point.value)));
        let [before, after] = values.clone().map(|mut values| match watch.scale {
            Scale::Log => stats::median(&mut values),
            Scale::Raw => stats::mean(values),
        });
        let log = |(point, levelled): &Levelled| point.value.ln() + levelled - point.scaled;
        let log_half_width = median_half_width(sides.map(|side| side.iter().map(log).collect()));
        let (scale, estimate, half_width) = match watch.scale {
            Scale::Log if before > 0.0 && after > 0.0 && log_half_width.is_finite() => {
                (Scale::Log, (after / before).ln(), log_half_width)
            }
            // A ratio to or from zero is meaningless, so report the difference.
            Scale::Log => (Scale::Raw, after - before, median_half_width(values)),
            Scale::Raw => {
                let (lower, upper) = mean_interval(sides);
                (Scale::Raw, after - before, (upper - lower) / 2.0)
            }
        };
        let side = if estimate > 0.0 { Direction::Rise } else { Direction::Fall };
        let movement = if estimate.abs() <= half_width {
            Movement::Unclear
        } else if [Direction::Both, side].contains(&watch.direction) {
            Movement::Worse
        } else {
            Movement::Better
        };
        let [lower95, estimate, upper95] = [estimate - half_width, estimate, estimate + half_width]
            .map(|figure| if scale == Scale::Log { figure.exp() } else { figure });
        let is_worse = movement == Movement::Worse;
        Self {
            metric: watch.metric.name,
            before: Some(before),
            after: Some(after),
            sessions_before: sides[0].len(),
            sessions_after: sides[1].len(),
            size: Some(Size { scale, estimate, lower95, upper95, is_worse, movement }),
            logged: None,
        }
    }

    pub(super) fn is_unclear(&self) -> bool {
        self.size.is_some_and(|size| size.movement == Movement::Unclear)
    }

    /// Whether the effect is clear, and has the same sign as this difference.
    pub(super) fn agrees_with(&self, difference: f64) -> bool {
        !self.is_unclear() && (self.after > self.before) == (difference > 0.0)
    }
}

/// Welch's 95% interval for the difference of the means, with each task's own level removed.
pub(super) fn mean_interval(sides: [&[Levelled]; 2]) -> (f64, f64) {
    let [before, after] = sides.map(|side| Vec::from_iter(side.iter().map(|(_, value)| *value)));
    stats::difference_interval(&before, &after)
}

/// Half the width of the 95% interval for a difference of medians, with Welch's degrees of freedom.
fn median_half_width(sides: [Vec<f64>; 2]) -> f64 {
    let [(a, a_freedom), (b, b_freedom)] =
        sides.map(|mut values| (median_variance(&mut values), values.len() as f64 - 1.0));
    let freedom = (a + b).powi(2) / (a * a / a_freedom + b * b / b_freedom);
    let t = StudentsT::new(0.0, 1.0, freedom).map_or(1.0, |t| t.inverse_cdf(0.975));
    t * (a + b).sqrt()
}

/// The variance of the median. It is estimated from the two values about √n places on either side,
/// so that no outlier counts.
fn median_variance(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    let count = values.len();
    let rank = (((count as f64 + 1.0) / 2.0 - (count as f64).sqrt()).round() as usize).max(1);
    let tail = Binomial::new(0.5, count as u64).map_or(0.025, |it| it.cdf(rank as u64 - 1));
    let z = Normal::standard().inverse_cdf(1.0 - tail);
    ((values[count - rank] - values[rank - 1]) / (2.0 * z)).powi(2)
}

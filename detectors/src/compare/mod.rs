//! Tells a difference between two arms, or two sets of sessions, from noise.

mod arms;
mod metrics;
#[cfg(test)]
mod tests;
mod verdict;

pub use self::arms::{Arm, Contrast, Stage, chance_of_fall, contrast, stages};
pub use self::metrics::{MetricChange, Movement, metric_changes};
pub use self::verdict::{Interval, Verdict};

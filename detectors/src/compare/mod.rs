//! Tells a difference between two arms, or two sets of sessions, from noise.

mod arms;
mod cases;
mod metrics;
mod sequential;
#[cfg(test)]
mod tests;
mod verdict;

pub use self::arms::{Arm, Contrast, Stage, contrast, stages};
pub use self::cases::{CaseChange, by_case, chance_of_fall};
pub use self::metrics::{MetricChange, Movement, metric_changes};
pub use self::sequential::Pairs;
pub use self::verdict::{Interval, Verdict};

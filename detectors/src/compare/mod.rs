//! Tells a difference between two arms, or two sets of sessions, from noise.

mod arms;
mod metrics;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::arms::{Arm, Contrast, Stage, chance_of_fall, contrast, stages};
pub use self::metrics::{MetricChange, Movement, metric_changes};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "ComparisonVerdict")]
pub enum Verdict {
    Keep,
    Revert,
    Indistinguishable,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub lower95: f64,
    pub upper95: f64,
}

impl Verdict {
    /// Any watched metric that is worse outweighs those that are better.
    pub fn of_metrics(changes: &[MetricChange]) -> Self {
        let any =
            |movement| changes.iter().any(|change| change.watched && change.movement == movement);
        match (any(Movement::Worse), any(Movement::Better)) {
            (true, _) => Self::Revert,
            (_, true) => Self::Keep,
            _ => Self::Indistinguishable,
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

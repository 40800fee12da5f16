//! The verdict on a candidate against its base.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::metrics::{MetricChange, Movement};

/// Whether a candidate is better than its base.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "ComparisonVerdict")]
pub enum Verdict {
    /// The candidate is better.
    Keep,
    /// The candidate is worse.
    Revert,
    /// The difference could be chance.
    Indistinguishable,
}

/// A 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    /// The lower end.
    pub lower95: f64,
    /// The upper end.
    pub upper95: f64,
}

impl Verdict {
    /// The verdict from metrics alone. Any watched metric that is worse outweighs those that are
    /// better.
    pub fn of_metrics(changes: &[MetricChange]) -> Self {
        let any =
            |movement| changes.iter().any(|change| change.watched && change.movement == movement);
        if any(Movement::Worse) {
            Self::Revert
        } else if any(Movement::Better) {
            Self::Keep
        } else {
            Self::Indistinguishable
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Keep => "keep",
            Self::Revert => "revert",
            Self::Indistinguishable => "indistinguishable",
        })
    }
}

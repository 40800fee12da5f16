//! The verdict on a candidate against its base.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::metrics::{MetricChange, Movement};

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

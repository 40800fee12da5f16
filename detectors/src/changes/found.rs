//! One metric's change, before it is grouped with those of other metrics.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::effect::Effect;

/// Steps that are this few sessions apart are one change.
pub(crate) const SAME_CHANGE_DISTANCE: usize = 2;

/// How many sessions on each side of a change give its size.
pub(super) const SESSIONS_PER_SIDE: usize = 50;

/// Whether the agent changed, or only its log.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "ChangeKind")]
pub enum Kind {
    /// The agent behaves differently.
    Behavior,
    /// The log records the metric in another way, so the two sides cannot be compared.
    Logging,
}

/// One metric's change, by session indices.
pub(super) struct MetricStep {
    pub kind: Kind,
    pub onset: usize,
    /// The sessions at which it may have begun.
    pub possible: RangeInclusive<usize>,
    /// How clear it is. The clearest step leads its group.
    pub strength: f64,
    pub effect: Effect,
}

//! One metric's change, before it is grouped with those of other metrics.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::effect::Effect;

/// Steps in different metrics that are at most this many sessions apart count as one change.
pub(crate) const SAME_CHANGE_DISTANCE: usize = 2;

/// The most sessions on each side of a change that are used to measure its size.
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

/// A step (a change of level) in one metric. Positions are indices into the cohort's sessions.
pub(super) struct MetricStep {
    pub kind: Kind,
    pub onset: usize,
    /// The sessions at which the step may have begun.
    pub possible: RangeInclusive<usize>,
    /// How clearly the step stands out from noise. The strongest step in a group sets the group's onset.
    pub strength: f64,
    pub effect: Effect,
}

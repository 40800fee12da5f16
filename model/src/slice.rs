//! A part of a sorted list of sessions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What sessions are sorted by.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// When they started.
    #[default]
    Start,
    /// How long they took.
    Duration,
    /// How many tools they called.
    ToolCalls,
    /// The share of those calls that failed.
    ErrorRate,
    /// What they cost.
    Cost,
    /// Their main model's name.
    Model,
    /// Their project's name.
    Project,
}

/// A part of a list. What is unknown comes last in either direction.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Slice {
    /// What the list is sorted by.
    pub order: Order,
    /// Whether the lowest comes first.
    pub is_ascending: bool,
    /// How many to leave out at its start.
    pub skip: usize,
    /// How many to return at most.
    pub take: usize,
}

//! A part of a sorted list of sessions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Session, SessionKey};

/// A session's place in the order by start, which its key decides among those that started together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Position {
    /// When the session started, in milliseconds since 1970.
    pub started_ms: i64,
    /// The session.
    pub key: SessionKey,
}

impl Position {
    /// This session's.
    pub fn of(session: &Session) -> Self {
        Self { started_ms: session.started_at.0, key: session.key.clone() }
    }
}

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

//! Whether an assertion held for one session, and why.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether an assertion held.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "AssertionStatus")]
pub enum Status {
    /// The session breaks the assertion.
    Broken,
    /// What is stored cannot answer it. This is not a pass.
    Undecided,
    /// The session meets the assertion.
    Held,
}

/// The result of one assertion on one session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AssertionAnswer")]
pub struct Answer {
    /// Whether the assertion held.
    pub status: Status,
    /// What was seen, or why it could not be decided.
    pub message: String,
}

//! Whether an assertion held for one session, and why.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "AssertionStatus")]
pub enum Status {
    Broken,
    Undecided,
    Held,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AssertionAnswer")]
pub struct Answer {
    pub status: Status,
    /// What was seen, or why nothing could be.
    pub message: String,
}

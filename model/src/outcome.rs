//! Outcomes: whether a case, or one item of it, passed in one repeat of one arm.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Time};

/// The labels that a suite gives its sessions. The first also makes them a cohort of their own.
pub const SUITE_LABEL: &str = "suite";
pub const ARM_LABEL: &str = "arm";
pub const TASK_LABEL: &str = "task";
/// What a session does for its task: `builder` or `reviewer`.
pub const ROLE_LABEL: &str = "role";

/// It is stored and shown as JSON, so its fields never change their meaning.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Outcome {
    pub arm: String,
    pub repeat: String,
    pub case: String,
    /// One of several things that the case is graded on.
    pub item: Option<String>,
    pub stage: Option<String>,
    /// `None` if it is ungraded.
    pub passed: Option<bool>,
    /// How many wrong outputs came with it.
    pub wrong: Option<u32>,
    pub score: Option<f64>,
    pub cost_usd: Option<f64>,
    pub session_id: Option<String>,
    pub commit: Option<String>,
    pub suite: Option<String>,
    /// The `run_id` label of the sessions of a suite's attempt.
    pub run_id: Option<String>,
    /// Why a suite's attempt failed, or is ungraded.
    pub note: Option<String>,
    pub recorded_at: Time,
}

impl Outcome {
    /// An outcome is recorded once under this.
    pub fn key(&self) -> Digest {
        let optional =
            [&self.item, &self.stage, &self.suite].map(|part| part.as_deref().unwrap_or_default());
        optional
            .into_iter()
            .chain([&*self.arm, &self.repeat, &self.case])
            .fold(Digest::default(), Digest::and)
    }

    /// Whether it says the same, whenever it was recorded.
    pub fn repeats(&self, other: &Self) -> bool {
        *self == Self { recorded_at: self.recorded_at, ..other.clone() }
    }

    /// Its place within its arm, for people.
    pub fn name(&self) -> String {
        let parts = [Some(&self.case), self.item.as_ref(), self.stage.as_ref()];
        format!(
            "{} (repeat {})",
            parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" / "),
            self.repeat
        )
    }
}

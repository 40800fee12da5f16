//! Outcomes: whether a case, or one item of it, passed in one repeat of one arm.
//!
//! They are stored and shown as JSON, so no field ever changes its meaning.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Time};

/// The label that names a session's suite. It also puts those sessions in a cohort of their own.
pub const SUITE_LABEL: &str = "suite";
/// The label that names the arm, or variant under test, that a session ran in.
pub const ARM_LABEL: &str = "arm";
/// The label that names the task or case that a session worked on.
pub const TASK_LABEL: &str = "task";
/// The label that says what a session does for its task: `builder` or `reviewer`.
pub const ROLE_LABEL: &str = "role";

/// Whether a case, or one item of it, passed in one repeat of one arm.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Outcome {
    /// The variant under test, such as a prompt or a model.
    pub arm: String,
    /// Which run of the arm this is.
    pub repeat: String,
    /// The task that was attempted.
    pub case: String,
    /// One of several things that the case is graded on.
    pub item: Option<String>,
    /// The stage of a pipeline at which the item was graded.
    pub stage: Option<String>,
    /// Whether it passed. It is absent if it is ungraded.
    pub passed: Option<bool>,
    /// How many wrong outputs came with it.
    pub wrong: Option<u32>,
    /// A grade on a scale of the user's own.
    pub score: Option<f64>,
    /// What the attempt cost, in US dollars.
    pub cost_usd: Option<f64>,
    /// The session that made the attempt.
    pub session_id: Option<String>,
    /// The commit that was tested.
    pub commit: Option<String>,
    /// The suite that the case belongs to.
    pub suite: Option<String>,
    /// The `run_id` label of the sessions of a suite's attempt.
    pub run_id: Option<String>,
    /// Why a suite's attempt failed, or is ungraded.
    pub note: Option<String>,
    /// When the outcome was recorded.
    pub recorded_at: Time,
}

impl Outcome {
    /// Identifies the outcome: only one is stored for each suite, arm, repeat, case, item and
    /// stage.
    pub fn key(&self) -> Digest {
        let optional =
            [&self.item, &self.stage, &self.suite].map(|part| part.as_deref().unwrap_or_default());
        optional
            .into_iter()
            .chain([&*self.arm, &self.repeat, &self.case])
            .fold(Digest::default(), Digest::and)
    }

    /// Whether the two are equal apart from when they were recorded.
    pub fn repeats(&self, other: &Self) -> bool {
        *self == Self { recorded_at: self.recorded_at, ..other.clone() }
    }

    /// Names the outcome within its arm, as in `case / item (repeat 2)`.
    pub fn name(&self) -> String {
        let parts = [Some(&self.case), self.item.as_ref(), self.stage.as_ref()];
        format!(
            "{} (repeat {})",
            parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" / "),
            self.repeat
        )
    }
}

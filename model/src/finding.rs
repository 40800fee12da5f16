//! Findings and verdicts: what judging sessions yields.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::display::display_as_serialized;
use crate::{Labels, Time, float};

/// The sessions that are compared with each other.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Cohort {
    pub agent: String,
    pub project: Option<String>,
    pub labels: Labels,
}

impl fmt::Display for Cohort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.agent, self.project.as_deref().unwrap_or("no project"))?;
        self.labels.iter().try_for_each(|(key, value)| write!(f, ", {key}={value}"))
    }
}

/// One incident, whichever detectors see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: String,
    /// The drift detector that fired first, or a rule of the gate.
    pub detector: String,
    /// All that have seen it, in the order in which they fired.
    #[serde(default)]
    pub detectors: Vec<String>,
    pub severity: Severity,
    pub state: State,
    pub cohort: Cohort,
    pub metrics: Vec<String>,
    /// The session at which it first fired.
    pub flagged_session: String,
    /// From its onset to the last before recovery.
    pub sessions: Vec<String>,
    /// When the first of `sessions` started.
    pub started_at: Time,
    /// When the last of `sessions` ended.
    pub last_seen_at: Time,
    /// Where the change most likely began, which is the first of `sessions`.
    pub onset_session: String,
    /// The session at which it was seen to be over. `None` while it is active.
    pub ended_session: Option<String>,
    pub causes: Vec<Cause>,
    pub message: String,
    pub evidence: Vec<Evidence>,
    pub ruling: Option<Ruling>,
}

impl Finding {
    pub fn blocks(&self) -> bool {
        self.state == State::Active && self.is_grave()
    }

    /// Whether it blocks for as long as it is active.
    pub fn is_grave(&self) -> bool {
        self.severity == Severity::Block && self.ruling != Some(Ruling::Wrong)
    }
}

/// Something about the setup that changed at about the same time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    pub kind: CauseKind,
    /// A label's key.
    pub key: Option<String>,
    pub from: String,
    pub to: String,
    /// Negative if it came first.
    pub sessions_from_onset: i64,
    /// Another cause came with it, so the two cannot be told apart.
    pub confounded: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    Model,
    AgentVersion,
    Effort,
    Instructions,
    Label,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            CauseKind::Model => "model",
            CauseKind::AgentVersion => "agent version",
            CauseKind::Effort => "effort",
            CauseKind::Instructions => "instruction files",
            CauseKind::Label => self.key.as_deref().unwrap_or("label"),
        };
        write!(f, "{what} {} → {}", self.from, self.to)
    }
}

/// Says what a change coincides with, in one or two sentences.
pub fn coincidence(causes: &[Cause]) -> String {
    if causes.is_empty() {
        return "It coincides with no change of model, agent version, effort, instruction files or labels.".to_owned();
    }
    let list = causes.iter().map(Cause::to_string).collect::<Vec<_>>().join(", and with ");
    if causes.iter().any(|cause| cause.confounded) {
        format!("It coincides with {list}. These came together, and cannot be told apart.")
    } else {
        format!("It coincides with {list}.")
    }
}

/// How one metric moved, in its own units.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FindingEvidence")]
pub struct Evidence {
    pub metric: String,
    pub direction: Direction,
    pub state: State,
    /// The metric is a count, and these values are that count per tool call.
    pub per_tool_call: bool,
    /// The centre of the baseline.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub baseline: f64,
    /// The value past which a large session is in breach, if there is one within the metric's range.
    pub limit: Option<f64>,
    pub baseline_sessions: usize,
    /// The usual value in the incident's sessions.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub observed: f64,
    /// The sessions that made it fire.
    pub breaches: Vec<Observation>,
    /// The newest sessions since then, at most as many as it takes to recover.
    pub latest: Vec<Observation>,
    /// What accounts for the move, so that it only warns.
    #[serde(default)]
    pub explained_by: Option<Factor>,
}

/// A way in which some sessions differ from their baseline's, other than in how well the agent worked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Factor {
    Size,
    Kind,
    Context,
    User,
    Project,
    Task,
    ModelMix,
    Forks,
    Sitting,
    PartialLog,
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Size => "the jobs were of another size",
            Self::Kind => "it was another kind of work",
            Self::Context => "the context was of another length",
            Self::User => "someone else ran them",
            Self::Project => "the baseline is borrowed from other projects",
            Self::Task => "it was another mix of tasks",
            Self::ModelMix => "it was another mix of the usual models",
            Self::Forks => "they are forks of one conversation",
            Self::Sitting => "they are of one sitting",
            Self::PartialLog => "their logs lack some of the tool calls",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    pub session: String,
    #[serde(deserialize_with = "float::null_as_nan")]
    pub value: f64,
    /// Its distance from the baseline in σ, positive in the bad direction.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub sigmas: f64,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warn,
    Block,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "FindingState")]
pub enum State {
    Active,
    /// The log now measures the metric in another way, so the old baseline no longer applies.
    Superseded,
    /// A person has taken the new level as the normal one.
    Accepted,
    Recovered,
    /// It has been ruled on. Drift is never closed, as it has a course of its own.
    Closed,
}

/// The way in which a metric moves when the agent gets worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Rise,
    Fall,
    Both,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "CheckVerdict")]
pub enum Verdict {
    Degraded,
    Pass,
    Undecided,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ruling {
    Confirmed,
    Wrong,
}

impl FromStr for Ruling {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "confirmed" => Ok(Self::Confirmed),
            "wrong" => Ok(Self::Wrong),
            _ => Err(format!("`{text}` is no ruling; write confirmed or wrong")),
        }
    }
}

display_as_serialized!(Severity, State, Direction, Verdict, Ruling);

//! Findings and verdicts: what judging sessions yields.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::display::display_as_serialized;
use crate::{Labels, Time, float};

/// A group of sessions that are compared with each other: those of one agent in one project.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Cohort {
    /// The agent's name.
    pub agent: String,
    /// The project, if the sessions have one.
    pub project: Option<String>,
    /// The labels that split the group further: `suite`, and those in `cohort.labels`.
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
    /// The id by which the finding is shown and ruled on.
    pub id: String,
    /// The drift detector that fired first, or a rule of the gate.
    pub detector: String,
    /// All detectors that have seen it, in the order in which they fired.
    #[serde(default)]
    pub detectors: Vec<String>,
    /// Whether it warns or blocks.
    pub severity: Severity,
    /// Whether it is still going on.
    pub state: State,
    /// The group of sessions that it is about.
    pub cohort: Cohort,
    /// The metrics that moved.
    pub metrics: Vec<String>,
    /// The session at which it first fired.
    pub flagged_session: String,
    /// The ids of its sessions, from its onset to the last before recovery.
    pub sessions: Vec<String>,
    /// When the first of `sessions` started.
    pub started_at: Time,
    /// When the last of `sessions` ended.
    pub last_seen_at: Time,
    /// Where the change most likely began, which is the first of `sessions`.
    pub onset_session: String,
    /// The session at which it was seen to be over. It is absent while the finding is active.
    pub ended_session: Option<String>,
    /// Changes of setup that coincide with its onset, the likeliest first.
    pub causes: Vec<Cause>,
    /// What happened, in words.
    pub message: String,
    /// How each metric moved.
    pub evidence: Vec<Evidence>,
    /// A person's ruling on it, if there is one.
    pub ruling: Option<Ruling>,
    /// What accounts for the move. It is worked out only where one finding or a verdict is shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Vec<Contributor>>,
}

impl Finding {
    /// Whether the finding fails a check now.
    pub fn blocks(&self) -> bool {
        self.state == State::Active && self.is_grave()
    }

    /// Whether it blocks for as long as it is active.
    pub fn is_grave(&self) -> bool {
        self.severity == Severity::Block && self.ruling != Some(Ruling::Wrong)
    }
}

/// A behaviour that differs between two sets of sessions by more than chance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Contributor {
    /// What its calls have in common.
    pub facet: Facet,
    /// The tool, program, file or sequence.
    pub name: String,
    /// The behaviour in words, such as "failed calls of `make`".
    pub description: String,
    /// How often it was seen before, per 100 tool calls, as a mean over sessions.
    pub before: f64,
    /// The same, after.
    pub after: f64,
    /// The chance that any of the behaviours tried would differ this much by luck.
    pub p_value: f64,
    /// The ids of the sessions that show it most.
    pub examples: Vec<String>,
}

/// What the calls of a [`Contributor`] have in common.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Facet {
    /// They failed in one way.
    Failure,
    /// They ran one program.
    Program,
    /// They read or changed one file.
    File,
    /// They used one tool.
    Tool,
    /// They came in one order, such as an edit straight after a failure.
    Sequence,
}

impl fmt::Display for Contributor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:.1} → {:.1} per 100 calls", self.description, self.before, self.after)
    }
}

/// Something about the setup that changed at about the same time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// What changed.
    pub kind: CauseKind,
    /// For a label, its key.
    pub key: Option<String>,
    /// The value before.
    pub from: String,
    /// The value after.
    pub to: String,
    /// How many sessions after the onset the change came. It is negative if the change came first.
    pub sessions_from_onset: i64,
    /// Another cause came with it, so the two cannot be told apart.
    pub confounded: bool,
}

/// A part of a session's setup that can change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    /// The model.
    Model,
    /// The agent's version.
    AgentVersion,
    /// The reasoning effort.
    Effort,
    /// Instruction files such as `AGENTS.md`.
    Instructions,
    /// A label's value.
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
    /// The metric's name.
    pub metric: String,
    /// The way in which the metric moved.
    pub direction: Direction,
    /// Whether this metric is still off.
    pub state: State,
    /// The metric is a count, and these values are that count per tool call.
    pub per_tool_call: bool,
    /// The centre of the baseline.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub baseline: f64,
    /// The value past which a large session is in breach, if there is one within the metric's range.
    pub limit: Option<f64>,
    /// How many sessions the baseline has.
    pub baseline_sessions: usize,
    /// The usual value in the incident's sessions.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub observed: f64,
    /// The sessions that made the detector fire.
    pub breaches: Vec<Observation>,
    /// The newest sessions since then, at most as many as it takes to recover.
    pub latest: Vec<Observation>,
    /// A difference in the work that accounts for the move. The finding then only warns.
    #[serde(default)]
    pub explained_by: Option<Factor>,
}

/// A way in which some sessions differ from their baseline's, other than in how well the agent worked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Factor {
    /// The jobs were of another size.
    Size,
    /// It was another kind of work, such as docs in place of code.
    Kind,
    /// The context was of another length at the start.
    Context,
    /// Someone else ran the sessions.
    User,
    /// The baseline is borrowed from other projects.
    Project,
    /// It was another mix of tasks.
    Task,
    /// It was another mix of the usual models.
    ModelMix,
    /// The sessions are forks of one conversation.
    Forks,
    /// One user ran the sessions close together in time.
    Sitting,
    /// The logs lack some of the tool calls.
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

/// One session's value of a metric.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Observation {
    /// The session's id.
    pub session: String,
    /// The value, in the metric's own units.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub value: f64,
    /// Its distance from the baseline in σ, positive in the bad direction.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub sigmas: f64,
}

/// How much a finding matters.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It is reported, and fails nothing.
    Warn,
    /// It fails a check while it is active.
    Block,
}

/// Whether a finding is still going on, and otherwise how it ended.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "FindingState")]
pub enum State {
    /// It is still going on.
    Active,
    /// The log now measures the metric in another way, so the old baseline no longer applies.
    Superseded,
    /// A person has taken the new level as the normal one.
    Accepted,
    /// The metrics are back at their baseline.
    Recovered,
    /// It has been ruled on. A drift finding is never closed this way, as it ends by itself.
    Closed,
}

/// The way in which a metric moves when the agent gets worse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// Upward.
    Rise,
    /// Downward.
    Fall,
    /// Either way.
    Both,
}

/// The result of a check.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "CheckVerdict")]
pub enum Verdict {
    /// The agent has got worse.
    Degraded,
    /// There was enough to judge, and nothing blocks.
    Pass,
    /// There is too little evidence to judge. It is not a pass.
    Undecided,
}

/// A person's decision on whether a finding was right.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ruling {
    /// The finding was right.
    Confirmed,
    /// The finding was a false alarm.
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

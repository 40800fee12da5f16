//! What `doctor` reports: which sources were seen, and what they leave unknown.

use std::path::PathBuf;

use driftgate_analysis::project::overlap::Suggestion;
use driftgate_model::batch::{Source, SourceActivity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The state of all sources.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DoctorReport {
    /// One for each agent that has been heard from.
    pub agents: Vec<AgentReport>,
    /// What the agents' files hold that is not read.
    pub format_changes: Vec<FormatChange>,
    /// The times that a hook could not decide, if there were any.
    pub gate_failures: Option<GateFailures>,
    /// Projects that are likely one, and that the config says nothing of.
    pub suggested_aliases: Vec<Suggestion>,
}

/// What one agent has sent.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentReport {
    /// The agent's name.
    pub agent: String,
    /// What has arrived by each route.
    pub routes: Vec<SourceActivity>,
    /// One for each combination of sources that its sessions came from.
    pub coverage: Vec<SourceCoverage>,
    /// What to do, if records arrive and no session comes of them.
    pub remedy: Option<String>,
}

/// The metrics that sessions from the same sources lack.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceCoverage {
    /// How the sessions arrived.
    pub sources: Vec<Source>,
    /// Their OTLP dialect, if they came by OTLP.
    pub dialect: Option<String>,
    /// How many such sessions there are.
    pub sessions: usize,
    /// How many of the newest were examined.
    pub examined: usize,
    /// What those lack.
    pub gaps: Vec<GapReport>,
}

/// Metrics that are unknown or short for one reason.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GapReport {
    /// The metrics' names.
    pub metrics: Vec<String>,
    /// What the source lacks.
    pub reason: String,
    /// How many of the examined sessions have the gap.
    pub sessions: usize,
    /// The setting that would supply them, if there is one.
    pub remedy: Option<String>,
}

/// Something in an agent's files that seems to matter and is not read.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FormatChange {
    /// The agent, if the files name it.
    pub agent: Option<String>,
    /// A type of record or a table, in words.
    pub unread: String,
    /// How many files hold it.
    pub files: usize,
    /// One of the files.
    pub example: String,
}

/// The log of the times that a hook could not decide.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GateFailures {
    /// The log's file.
    pub path: PathBuf,
    /// How many lines it has.
    pub count: usize,
    /// The last of them.
    pub last: String,
}

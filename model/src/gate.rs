//! What the gate decides about a run in progress, and what it keeps of that.
//!
//! These are stored like facts: add a field only at the end of its struct.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{SessionKey, Time};

/// The label that ties a session to one `driftgate run`.
pub const RUN_LABEL: &str = "run_id";

#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "GateDecision")]
pub enum Decision {
    #[default]
    Continue,
    Warn,
    Halt,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "GateReason")]
pub struct Reason {
    pub rule: String,
    /// The agent reads it, so it never holds a tool's output.
    pub message: String,
}

impl Reason {
    pub fn new(rule: &str, message: impl Into<String>) -> Self {
        Self { rule: rule.to_owned(), message: message.into() }
    }
}

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "GateReply")]
pub struct Reply {
    pub decision: Decision,
    pub reasons: Vec<Reason>,
    /// In shadow mode, what the reply would have been.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<Box<Reply>>,
}

impl Reply {
    pub fn new(decision: Decision, reasons: Vec<Reason>) -> Self {
        Self { decision, reasons, shadow: None }
    }

    /// All of the reasons as one text.
    pub fn message(&self) -> String {
        self.reasons.iter().map(|reason| reason.message.as_str()).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Halt {
    pub reasons: Vec<Reason>,
    /// A new prompt from the person lifts it.
    pub is_for_loop: bool,
}

/// What the gate keeps of one session, its subagents included.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GateState {
    /// Grows with every change. Zero if nothing is stored yet.
    pub revision: i64,
    pub halt: Option<Halt>,
    /// What happened up to then came before a `resume`, and no longer counts.
    pub resumed_at: Option<Time>,
    /// The rules' working memory, in an encoding that only they know.
    #[serde(with = "serde_bytes")]
    #[schemars(with = "Vec<u8>")]
    pub memory: Vec<u8>,
}

/// One decision other than to let a run go on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "GateEntry")]
pub struct Entry {
    pub time: Time,
    pub action: Action,
    /// It was only recorded, and the agent was told nothing.
    pub shadow: bool,
    pub reasons: Vec<Reason>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "GateAction")]
pub enum Action {
    Warn,
    Halt,
    /// A session that was halted tried to go on.
    Refuse,
    /// A prompt ended a halt for a loop.
    Lift,
    Resume,
}

impl Entry {
    /// Whether it stopped the agent.
    pub fn stopped(&self) -> bool {
        !self.shadow && matches!(self.action, Action::Halt | Action::Refuse)
    }
}

/// An entry with the session that it is about.
pub type Logged = (SessionKey, Entry);

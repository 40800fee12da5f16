//! Sessions: their identity, and the summary that is derived from their facts.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::source::Source;
use crate::{Agent, Checkout, Digest, Readings, Time, Work, time};

#[derive(
    Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct SessionKey {
    pub agent: String,
    /// The agent's own id for the session.
    pub id: String,
}

impl SessionKey {
    pub fn new(agent: impl Into<String>, id: impl Into<String>) -> Self {
        Self { agent: agent.into(), id: id.into() }
    }

    /// Whether a person is taken to be at the keyboard. Where no label says, one is for a coding agent and for no other.
    pub fn is_attended(&self, labels: &Labels) -> bool {
        match labels.get("mode") {
            Some(mode) => mode == "interactive",
            None => self.agent.parse::<Agent>().is_ok() || self.agent == "copilot-cli",
        }
    }
}

pub type Labels = BTreeMap<String, String>;

/// One run of an agent, subagents included. Stored like a fact: add fields only at the end.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Session {
    pub key: SessionKey,
    pub agent_version: Option<String>,
    pub project: Option<String>,
    /// The model that made most of the main agent's calls.
    pub model: Option<String>,
    pub effort: Option<String>,
    #[serde(with = "time::exact")]
    #[schemars(with = "time::Exact")]
    pub started_at: Time,
    #[serde(with = "time::exact")]
    #[schemars(with = "time::Exact")]
    pub ended_at: Time,
    /// Known to be over, so that it can be judged without waiting for it to go idle.
    pub finished: bool,
    pub labels: Labels,
    pub readings: Readings,
    pub sources: Vec<Source>,
    /// The OTLP dialect, if it came by OTLP.
    pub dialect: Option<String>,
    /// The digest of the instruction files that it began with, where that is known.
    #[serde(default)]
    pub instructions: Option<Digest>,
    /// The longest time without an event since half of its tool calls were made, in seconds.
    #[serde(default)]
    pub late_pause_s: u64,
    #[serde(default)]
    pub work: Work,
    #[serde(default)]
    pub checkout: Checkout,
}

impl Session {
    /// Whether a person is known to be at the keyboard.
    pub fn is_interactive(&self) -> bool {
        self.labels.get("mode").is_some_and(|mode| mode == "interactive")
    }

    pub fn is_attended(&self) -> bool {
        self.key.is_attended(&self.labels)
    }

    pub fn tool_calls(&self) -> f64 {
        self.readings.value("tool_calls").unwrap_or(0.0)
    }
}

//! Sessions: their identity, and the summary that is derived from their facts.
//!
//! A [`Session`] is stored by position, so add fields only at the end, and with a default.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gate::RUN_LABEL;
use crate::source::Source;
use crate::{Agent, Checkout, Digest, Gap, Readings, Time, Work, time};

/// Identifies a session.
#[derive(
    Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct SessionKey {
    /// The agent's name, such as `claude-code`.
    pub agent: String,
    /// The agent's own id for the session.
    pub id: String,
}

impl SessionKey {
    /// The key of this agent's session with this id.
    pub fn new(agent: impl Into<String>, id: impl Into<String>) -> Self {
        Self { agent: agent.into(), id: id.into() }
    }

    /// Whether a person is taken to be at the keyboard. Without a `mode` label, that is assumed for
    /// the known coding agents and for no others.
    pub fn is_attended(&self, labels: &Labels) -> bool {
        match labels.get("mode") {
            None if matches!(&*self.agent, "cline" | "cursor" | "openhands") => true,
            Some(mode) => mode == "interactive",
            None => self.agent.parse::<Agent>().is_ok(),
        }
    }
}

/// Keys and values that describe a session, such as `user` or `task`.
pub type Labels = BTreeMap<String, String>;

/// The summary of one run of an agent, subagents included.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Session {
    /// The agent, and its id for the session.
    pub key: SessionKey,
    /// The version of the agent.
    pub agent_version: Option<String>,
    /// The project that the session worked on.
    pub project: Option<String>,
    /// The model that made most of the main agent's calls.
    pub model: Option<String>,
    /// The reasoning effort that was set.
    pub effort: Option<String>,
    /// The time of the first event.
    #[serde(with = "time::exact")]
    #[schemars(with = "time::Exact")]
    pub started_at: Time,
    /// The time of the latest event.
    #[serde(with = "time::exact")]
    #[schemars(with = "time::Exact")]
    pub ended_at: Time,
    /// Known to be over, so that it can be judged without waiting for it to go idle.
    pub finished: bool,
    /// The session's labels.
    pub labels: Labels,
    /// The value of each metric, or why it is unknown.
    pub readings: Readings,
    /// The routes by which its facts arrived.
    pub sources: Vec<Source>,
    /// The OTLP dialect, if it came by OTLP.
    pub dialect: Option<String>,
    /// The digest of the instruction files that it began with, where that is known.
    #[serde(default)]
    pub instructions: Option<Digest>,
    /// The longest pause, in seconds, after half of the tool calls had been made. It shows whether
    /// the session had ended before it was taken up again.
    #[serde(default)]
    pub late_pause_s: u64,
    /// What the session worked on.
    #[serde(default)]
    pub work: Work,
    /// Where the session ran.
    #[serde(default)]
    pub checkout: Checkout,
}

impl Session {
    /// Whether a person is known to be at the keyboard.
    pub fn is_interactive(&self) -> bool {
        self.labels.get("mode").is_some_and(|mode| mode == "interactive")
    }

    /// Whether a person is known or assumed to be at the keyboard.
    pub fn is_attended(&self) -> bool {
        self.key.is_attended(&self.labels)
    }

    /// Whether a halt is known to reach the run: it has asked the gate, or `driftgate run` started it.
    pub fn hears_halts(&self) -> bool {
        self.sources.contains(&Source::Gate) || self.labels.contains_key(RUN_LABEL)
    }

    /// Whether its log has no times, so that it is dated by its file's last change.
    pub fn is_dated_by_file(&self) -> bool {
        self.readings.get("duration_s") == Some(&Err(Gap::NoTimes))
            && ["tool_calls", "model_calls"].iter().any(|it| self.readings.value(it) > Some(0.0))
            && !self.sources.iter().any(|source| matches!(source, Source::Gate | Source::Otlp))
    }

    /// The number of tool calls, or zero if that is unknown.
    pub fn tool_calls(&self) -> f64 {
        self.readings.value("tool_calls").unwrap_or(0.0)
    }
}

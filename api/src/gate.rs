//! The requests that go to the gate.

use driftgate_model::SessionKey;
use driftgate_model::batch::UserAttributes;
use driftgate_model::fact::{Fact, FactKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A run's next events, reduced to facts. Nothing is left to look up on the machine that they came from.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GateRequest {
    /// The session that they happened in.
    pub session: SessionKey,
    /// The session that started it, if it is a subagent's.
    pub parent: Option<SessionKey>,
    /// The session's context, and then the events.
    pub facts: Vec<Fact>,
    /// The project and labels that the caller names.
    pub attributes: UserAttributes,
    /// Whether the reply can carry a warning to the agent.
    pub can_warn: bool,
    /// The address under which the sender knows the daemon, for the command that resumes a halted run.
    pub server: Option<String>,
}

impl GateRequest {
    /// Whether it holds a prompt, which may lift a halt.
    pub fn has_prompt(&self) -> bool {
        self.facts.iter().any(|fact| fact.kind == FactKind::Prompt)
    }
}

/// How a caller names a run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunName {
    /// The session's whole id.
    pub id: String,
    /// The session's agent. Without one, any agent's session with that id matches.
    pub agent: Option<String>,
    /// The session's project, which tells apart two sessions that have the same id.
    pub project: Option<String>,
}

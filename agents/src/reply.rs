//! Turns the gate's decision into output that the agent obeys. No answer ever grants a permission.

use driftgate_model::Agent;
use driftgate_model::fact::Mode;
use driftgate_model::gate::{Decision, Reply};

use crate::adapters::adapter;
pub use crate::common::{Answer, HookEvent};

impl HookEvent {
    /// The folder whose `driftgate.toml` applies.
    pub fn folder(&self, agent: Agent) -> Option<String> {
        adapter(agent).project_root().or_else(|| self.cwd.clone().filter(|cwd| !cwd.is_empty()))
    }

    /// Whether the agent is about to accept a prompt or make a tool call, which a halt would prevent.
    pub fn is_before_work(&self, agent: Agent) -> bool {
        let events = adapter(agent).profile().events_before_work;
        self.name.as_deref().is_none_or(|name| events.contains(&name))
    }

    /// Whether the model gets to read a warning in the answer to this event.
    pub fn can_warn(&self, agent: Agent) -> bool {
        adapter(agent).can_warn(self)
    }

    /// Whether a person is at the keyboard, if the environment or the agent's process shows it.
    pub fn mode(&self, agent: Agent) -> Option<Mode> {
        adapter(agent).mode(self)
    }

    /// The output for the gate's `reply`. Where no output can end a halted agent's turn, as with
    /// Codex, this also interrupts the agent.
    pub fn answer(&self, agent: Agent, reply: &Reply) -> Answer {
        let message = reply.message();
        if reply.decision == Decision::Continue && message.is_empty() {
            return Answer::default();
        }
        adapter(agent).answer(self, reply.decision, &message)
    }
}

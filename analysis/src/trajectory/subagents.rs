//! Finds whether the work of a session's subagents is all on record.
//!
//! Most agents log each subagent in a file of its own, which is easily left behind when a session is copied.

use driftgate_model::fact::{Fact, FactKind, ToolClass};
use foldhash::HashMap;

use super::{Outcome, Trajectory};

/// How much of the subagents' work is on record, from least to most.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subagents {
    /// A subagent was started that has no log, or the parent's own log is missing.
    Missing,
    /// Some subagents are known only from their parent's log, which has their tool calls but not all their responses.
    CallsOnly,
    /// All of their work is on record, or there were no subagents.
    #[default]
    Whole,
}

/// The subagents that a session's facts tell of.
pub(super) struct Seen {
    /// How often a subagent was set to work. One that was resumed has a prompt for each time.
    runs: usize,
    has_second_hand: bool,
}

impl Seen {
    pub fn in_facts(facts: &[Fact]) -> Self {
        #[derive(Default)]
        struct Thread {
            prompts: usize,
            has_response: bool,
            /// Whether the parent's log repeats one of this subagent's prompts or responses.
            has_echo: bool,
            has_upkeep: bool,
        }
        let mut threads: HashMap<&str, Thread> = HashMap::default();
        for fact in facts {
            let Some(name) = fact.thread.as_deref() else { continue };
            let thread = threads.entry(name).or_default();
            match &fact.kind {
                FactKind::Prompt | FactKind::Response(_) if fact.echo => thread.has_echo = true,
                FactKind::Prompt => thread.prompts += 1,
                FactKind::Response(response) if response.upkeep => thread.has_upkeep = true,
                FactKind::Response(_) => thread.has_response = true,
                _ => {}
            }
        }
        threads.retain(|_, thread| thread.has_response || !thread.has_upkeep);
        Self {
            runs: threads.values().map(|thread| thread.prompts.max(1)).sum(),
            has_second_hand: threads.values().any(|thread| thread.has_echo && !thread.has_response),
        }
    }

    /// Compares the subagents that were seen with the calls that started one.
    pub fn coverage(&self, trajectory: &Trajectory) -> Subagents {
        let started = trajectory
            .tool_calls()
            .filter(|tool| tool.call.class == ToolClass::Delegate && tool.outcome == Outcome::Ok);
        // Telemetry carries the subagents' work too, often without saying whose it is.
        if trajectory.contexts.iter().any(|context| context.dialect.is_some()) {
            Subagents::Whole
        } else if started.count() > self.runs || trajectory.lacks_main_agent() {
            Subagents::Missing
        } else if self.has_second_hand {
            Subagents::CallsOnly
        } else {
            Subagents::Whole
        }
    }
}

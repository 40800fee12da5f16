//! Finds whether the work of a session's subagents is all on record.
//!
//! Most agents log each subagent in a file of its own, which is easily left behind when a session is copied.

use driftgate_model::fact::{Fact, FactKind, ToolClass};
use foldhash::HashMap;

use super::{Outcome, Trajectory};

/// How much of the subagents' work is on record, from least to most.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subagents {
    /// Some were started of which there is no record.
    Missing,
    /// Some are known only from their parent's log, which has their tool calls but not all their responses.
    CallsOnly,
    /// All of it, as when there were none.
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
        /// Each pair holds what is first-hand, and then what is an echo.
        #[derive(Default)]
        struct Thread {
            prompts: [usize; 2],
            responses: [usize; 2],
            has_upkeep: bool,
        }
        let mut threads: HashMap<&str, Thread> = HashMap::default();
        for fact in facts {
            let Some(name) = fact.thread.as_deref() else { continue };
            let (thread, hand) = (threads.entry(name).or_default(), usize::from(fact.echo));
            match &fact.kind {
                FactKind::Prompt => thread.prompts[hand] += 1,
                FactKind::Response(response) if response.upkeep => thread.has_upkeep = true,
                FactKind::Response(_) => thread.responses[hand] += 1,
                _ => {}
            }
        }
        threads.retain(|_, thread| !thread.has_upkeep || thread.responses != [0, 0]);
        Self {
            runs: threads.values().map(|it| it.prompts[0].max(it.prompts[1]).max(1)).sum(),
            has_second_hand: threads
                .values()
                .any(|it| it.responses[0] == 0 && it.prompts[1] + it.responses[1] > 0),
        }
    }

    /// Holds them against the calls that started a subagent.
    pub fn coverage(&self, trajectory: &Trajectory) -> Subagents {
        let started = trajectory
            .tool_calls()
            .filter(|tool| tool.call.class == ToolClass::Delegate && tool.outcome == Outcome::Ok);
        // Telemetry carries the subagents' work too, often without saying whose it is.
        if trajectory.contexts.iter().any(|context| context.dialect.is_some()) {
            Subagents::Whole
        } else if started.count() > self.runs {
            Subagents::Missing
        } else if self.has_second_hand {
            Subagents::CallsOnly
        } else {
            Subagents::Whole
        }
    }
}

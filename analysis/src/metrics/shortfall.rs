//! Marks the values that lack the work of subagents whose logs are missing.

use driftgate_model::{Basis, Gap, Measure, Reading};

use super::Run;
use crate::trajectory::Subagents;

/// For a value that is made of tool calls.
pub(super) fn of_calls(reading: Reading, run: &Run<'_>) -> Reading {
    short_if(run.trajectory.subagents == Subagents::Missing, reading)
}

/// For a value that is made of responses or their text.
pub(super) fn of_responses(reading: Reading, run: &Run<'_>) -> Reading {
    short_if(run.trajectory.subagents < Subagents::Whole, reading)
}

/// For a count that is whole, as only the main agent adds to it, but is judged per tool call.
pub(super) fn of_main_agent(reading: Reading, run: &Run<'_>) -> Reading {
    let partial = |count: Measure| match count.shortfall {
        Some(_) => count.on(Some(Basis::Partial)),
        None => count,
    };
    of_calls(reading, run).map(partial)
}

/// For a count of what the person did, which only the main agent's log has.
pub(super) fn of_person(reading: Reading, run: &Run<'_>) -> Reading {
    short_if(run.trajectory.lacks_main_agent(), reading)
}

fn short_if(is_short: bool, reading: Reading) -> Reading {
    reading.map(|measure| if is_short { measure.short(Gap::NoSubagentLog) } else { measure })
}

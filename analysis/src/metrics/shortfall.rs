//! Marks a value as a lower bound when a subagent's log is missing or some records could not be read.

use driftgate_model::{Basis, Gap, Measure, Reading};

use super::MeasuredRun;
use crate::trajectory::Subagents;

/// For a value that is made of tool calls.
pub(super) fn of_calls(reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    short_if(run.trajectory.subagents == Subagents::Missing, reading, run)
}

/// For a value that is made of responses or their text.
pub(super) fn of_responses(reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    short_if(run.trajectory.subagents < Subagents::Whole, reading, run)
}

/// For a count that is whole, as only the main agent adds to it, but is judged per tool call.
pub(super) fn of_main_agent(reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    let partial = |count: Measure| match count.shortfall {
        Some(Gap::NoSubagentLog) => count.on(Some(Basis::Partial)),
        _ => count,
    };
    of_calls(reading, run).map(partial)
}

/// For a count of what the person did, which only the main agent's log has.
pub(super) fn of_person(reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    short_if(run.trajectory.lacks_main_agent(), reading, run)
}

/// For a value that does not depend on subagents' logs, and is only affected by skipped records.
pub(super) fn of_records(reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    let is_short = run.trajectory.has_skipped_work;
    reading.map(|measure| if is_short { measure.short(Gap::SkippedRecords) } else { measure })
}

fn short_if(lacks_log: bool, reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    of_records(reading, run)
        .map(|measure| if lacks_log { measure.short(Gap::NoSubagentLog) } else { measure })
}

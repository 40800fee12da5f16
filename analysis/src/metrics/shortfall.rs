//! Marks a value as a lower bound when a subagent's log is missing or some records could not be read.

use driftgate_model::{Basis, Gap, Measure, Reading};

use super::MeasuredRun;
use crate::trajectory::Subagents;

/// Marks a value computed from tool calls, which falls short if a subagent's log is missing.
pub(super) fn of_calls(reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    short_if(run.trajectory.subagents == Subagents::Missing, reading, run)
}

/// Marks a value computed from responses or their text, which falls short unless the subagents' logs are complete.
pub(super) fn of_responses(reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    short_if(run.trajectory.subagents < Subagents::Whole, reading, run)
}

/// Marks a count that only the main agent adds to. Without a subagent's log the count is still complete, but it is
/// judged per tool call and some calls are missing, so its basis is `Partial`.
pub(super) fn of_main_agent(reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    let partial = |count: Measure| match count.shortfall {
        Some(Gap::NoSubagentLog) => count.on(Some(Basis::Partial)),
        _ => count,
    };
    of_calls(reading, run).map(partial)
}

/// Marks a count of what the person did, which falls short if the main agent's log is missing.
pub(super) fn of_person(reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    short_if(run.trajectory.lacks_main_agent(), reading, run)
}

/// Marks a value that does not depend on subagents' logs, and falls short only if records were skipped.
pub(super) fn of_records(reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    let is_short = run.trajectory.has_skipped_work;
    reading.map(|measure| if is_short { measure.short(Gap::SkippedRecords) } else { measure })
}

fn short_if(lacks_log: bool, reading: Reading, run: &MeasuredRun<'_>) -> Reading {
    of_records(reading, run)
        .map(|measure| if lacks_log { measure.short(Gap::NoSubagentLog) } else { measure })
}

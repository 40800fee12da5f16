//! Signs that a run went badly. They need no read or edit tool, and a session of any size gives them.

use driftgate_model::{Gap, Measure, Reading};

use super::failures::{has_unknown_end, redundant_calls};
use super::{MeasuredRun, Metric, Shape};
use crate::trajectory::{Outcome, StepKind, ToolCall};

/// How many of a session's last tool calls are examined. A fixed number makes long and short sessions comparable.
const LAST_CALLS: usize = 10;

const SIGN: Metric = Metric { shape: Shape::Flag, ..Metric::SHARE };

pub(super) const GAVE_UP: Metric = Metric {
    name: "gave_up",
    summary: "1 if the agent answered without calling a tool",
    explanation: "It is one of the signs that the `trouble` detector adds up. None of them is known for an \
        interactive session, in which the person may only ask a question, and decides when to stop. A coding \
        agent's session counts as interactive unless its `mode` label is `unattended`.",
    measure: |run| {
        let is_answer = |kind: &StepKind| !matches!(kind, StepKind::Prompt | StepKind::Interrupt);
        if !run.trajectory.steps.iter().any(|step| is_answer(&step.kind)) {
            return Err(Gap::NoMessage);
        }
        sign(run, run.trajectory.tool_calls().next().is_none())
    },
    ..SIGN
};

pub(super) const ENDED_ON_FAILURE: Metric = Metric {
    name: "ended_on_failure",
    summary: "1 if the last tool call failed",
    explanation: "The agent stopped with an error in front of it. It is one of the signs that the `trouble` detector adds up.",
    measure: |run| has_failure(run, 1),
    ..SIGN
};

pub(super) const LATE_FAILURE: Metric = Metric {
    name: "late_failure",
    summary: "1 if any of the last ten tool calls failed",
    explanation: "It is one of the signs that the `trouble` detector adds up.",
    measure: |run| has_failure(run, LAST_CALLS),
    ..SIGN
};

pub(super) const LATE_REPEAT: Metric = Metric {
    name: "late_repeat",
    summary: "1 if any of the last ten tool calls was redundant",
    explanation: "Such a call repeats an earlier one, with the same result. It is one of the signs that the `trouble` \
        detector adds up.",
    measure: |run| {
        redundant_calls(run)?;
        sign(run, last_calls(run, LAST_CALLS).any(|tool| tool.redundant))
    },
    ..SIGN
};

fn has_failure(run: &MeasuredRun<'_>, calls: usize) -> Reading {
    if last_calls(run, calls).any(has_unknown_end) {
        return Err(Gap::SomeExitCodes);
    }
    sign(run, last_calls(run, calls).any(|tool| tool.outcome == Outcome::Failed))
}

/// The main agent's last tool calls, newest first.
fn last_calls<'a>(run: &MeasuredRun<'a>, count: usize) -> impl Iterator<Item = &'a ToolCall> {
    let calls = run.trajectory.main_thread().rev().filter_map(|step| match &step.kind {
        StepKind::ToolCall(tool) => Some(&**tool),
        _ => None,
    });
    calls.take(count)
}

fn sign(run: &MeasuredRun<'_>, is_shown: bool) -> Reading {
    if run.is_attended {
        Err(Gap::Interactive)
    } else if run.trajectory.lacks_main_agent() {
        Err(Gap::NoSubagentLog)
    } else if run.trajectory.has_skipped_work {
        Err(Gap::SkippedRecords)
    } else {
        Ok(Measure::ratio(f64::from(is_shown), 1.0))
    }
}

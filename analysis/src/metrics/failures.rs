//! Calls that fail, and what the agent does next.

use driftgate_model::fact::{Status, ToolClass};
use driftgate_model::finding::Severity;
use driftgate_model::{Gap, Reading};

use super::shortfall::of_calls;
use super::{MeasuredRun, Metric, count, per_call};
use crate::trajectory::{Outcome, ToolCall};

pub(super) const TOOL_ERRORS: Metric = Metric {
    name: "tool_errors",
    summary: "Tool calls that failed",
    explanation: "A call fails if the agent marks it so or its command exits with a code other than 0. A refusal by \
        the person, a permission rule or a hook, a call that was cancelled, and a search that found nothing are not failures. \
        Where the log does not say how some commands ended, this is a lower bound.",
    measure: tool_errors,
    ..Metric::COUNT
};

pub(super) const ERROR_RATE: Metric = Metric {
    name: "error_rate",
    summary: "Share of tool calls that failed",
    explanation: "This is tool_errors over tool_calls. A rise can also mean that the environment broke, so look at \
        which calls fail.",
    watched: Some(Severity::Block),
    measure: |run| per_call(comparable(tool_errors(run), run), run),
    ..Metric::SHARE
};

pub(super) const RETRIES: Metric = Metric {
    name: "retries",
    summary: "Calls that repeat a failed one",
    explanation: "The same tool with the same arguments, descriptions aside, or an edit of the same file, with no \
        file changed in between. Running the tests again after a fix is no retry, and neither is polling a process.",
    floor: 0.01,
    measure: retries,
    ..Metric::COUNT
};

pub(super) const RETRY_RATE: Metric = Metric {
    name: "retry_rate",
    summary: "Share of tool calls that are retries",
    explanation: "This is retries over tool_calls. A rise means that the agent tries again where it used to find \
        the cause.",
    watched: Some(Severity::Block),
    floor: 0.01,
    measure: |run| per_call(comparable(retries(run), run), run),
    ..Metric::SHARE
};

pub(super) const ERROR_CASCADES: Metric = Metric {
    name: "error_cascades",
    summary: "Runs of three or more failures in a row",
    explanation: "A run counts once however long it is, and each subagent has its own. Calls that were refused or \
        cancelled neither lengthen a run nor end it.",
    watched: Some(Severity::Block),
    floor: 0.004,
    measure: |run| comparable(count_failures(run, |tool| tool.cascade == Some(1)), run),
    ..Metric::COUNT
};

pub(super) const REDUNDANT_CALLS: Metric = Metric {
    name: "redundant_calls",
    summary: "Calls that repeat an earlier one with the same result",
    explanation: "The same tool, arguments and output as an earlier call by the same agent or subagent. Polls are \
        left out.",
    measure: redundant_calls,
    ..Metric::COUNT
};

fn tool_errors(run: &MeasuredRun<'_>) -> Reading {
    count_failures(run, |tool| tool.outcome == Outcome::Failed)
}

fn retries(run: &MeasuredRun<'_>) -> Reading {
    let matters = |tool: &ToolCall| {
        tool.outcome == Outcome::Failed
            || matches!(tool.call.class, ToolClass::Edit | ToolClass::Shell)
    };
    if run.trajectory.tool_calls().any(|tool| tool.is_hidden() && matters(tool)) {
        return Err(Gap::NoArguments);
    }
    count_failures(run, |tool| tool.retry)
}

pub(super) fn redundant_calls(run: &MeasuredRun<'_>) -> Reading {
    let outputs = || {
        run.trajectory
            .tool_calls()
            .filter(|tool| tool.outcome == Outcome::Ok || has_unknown_end(tool))
            .filter(|tool| tool.call.class != ToolClass::Poll)
            .map(|tool| tool.result?.output)
    };
    if run.trajectory.tool_calls().any(ToolCall::is_hidden) {
        Err(Gap::NoArguments)
    } else if outputs().next().is_some() && outputs().all(|output| output.is_none()) {
        Err(Gap::NoToolOutput)
    } else {
        of_calls(count(run.trajectory.tool_calls().filter(|tool| tool.redundant)), run)
    }
}

fn count_failures(run: &MeasuredRun<'_>, counts: fn(&ToolCall) -> bool) -> Reading {
    let calls = || run.trajectory.tool_calls();
    let failures = of_calls(count(calls().filter(|tool| counts(tool))), run)?;
    // A script's result shows whether the script threw, even if it omits the exit codes of its commands.
    let shows_endings = calls().any(|tool| match tool.call.class {
        _ if tool.outcome == Outcome::Failed => true,
        ToolClass::Shell => tool.result.is_some() && !has_unknown_end(tool),
        class => class == ToolClass::Script,
    });
    match (calls().any(has_unknown_end), shows_endings) {
        (false, _) => Ok(failures),
        (true, true) => Ok(failures.short(Gap::SomeExitCodes)),
        (true, false) => Err(Gap::NoExitCodes),
    }
}

/// Fails if more than one call in 20 has an unknown result. A failure rate would then reflect the logging more
/// than the agent.
fn comparable(failures: Reading, run: &MeasuredRun<'_>) -> Reading {
    let unknown = run.trajectory.tool_calls().filter(|tool| has_unknown_end(tool)).count();
    let failures = failures?;
    if 20 * unknown > run.trajectory.tool_calls().count() {
        Err(Gap::SomeExitCodes)
    } else {
        Ok(failures)
    }
}

pub(super) fn has_unknown_end(tool: &ToolCall) -> bool {
    tool.result.is_some_and(|result| result.status == Status::Unknown)
}

//! How much happened in a session.

use driftgate_model::finding::Direction;
use driftgate_model::{Gap, Measure};

use super::shortfall::{of_calls, of_person, of_responses};
use super::{Metric, Unit, count, recorded};
use crate::trajectory::StepKind;

pub(super) const TOOL_CALLS: Metric = Metric {
    name: "tool_calls",
    summary: "Tool calls, subagents' included",
    explanation: "A script that wraps other calls is not a call; the calls inside it are. Calls in a response that \
        was aborted never ran and are left out.",
    measure: |run| of_calls(count(run.trajectory.tool_calls()), run),
    ..Metric::TOTAL
};

pub(super) const MODEL_CALLS: Metric = Metric {
    name: "model_calls",
    summary: "Responses from the model",
    explanation: "Each response counts once, however many lines it is logged on. Compaction and an advisor's answer count \
        where they are logged. Messages that the client makes up, such as API errors, do not.",
    measure: |run| {
        super::tokens::responses_are_logged(run)?;
        of_responses(count(run.trajectory.model_calls()), run)
    },
    ..Metric::TOTAL
};

pub(super) const PROMPTS: Metric = Metric {
    name: "prompts",
    summary: "Prompts from the person",
    explanation: "Text that a machine wrote is no prompt: another agent's message, a notification, a scheduled \
        wake-up, a hook's feedback or a subagent's instructions. Nor is a local slash command such as /model. A prompt that is typed in the middle of a turn is.",
    measure: |run| {
        recorded(run.trajectory.records().prompts)?;
        let steps = run.trajectory.steps.iter();
        of_person(count(steps.filter(|step| matches!(step.kind, StepKind::Prompt))), run)
    },
    ..Metric::TOTAL
};

pub(super) const SEARCHES: Metric = Metric {
    name: "searches",
    summary: "Searches and listings of files",
    explanation: "Search tools count, and so do rg, grep, find and ls in the shell, so that an agent which loses \
        its search tool does not seem to stop searching. A grep that only filters a pipe does not.",
    bad: Direction::Fall,
    measure: |run| {
        super::reading::commands_are_visible(run)?;
        let searches = run.trajectory.tool_calls().map(|tool| tool.call.effects.searches);
        of_calls(Ok(Measure::total(searches.fold(0.0, |sum, more| sum + f64::from(more)))), run)
    },
    ..Metric::COUNT
};

pub(super) const DURATION_S: Metric = Metric {
    name: "duration_s",
    summary: "Seconds from the first event to the last",
    explanation: "This is clock time, so it includes the time that the person spent away.",
    unit: Unit::Seconds,
    measure: |run| {
        let duration = run.trajectory.ended_at.since(run.trajectory.started_at);
        if duration.is_zero() || run.trajectory.records().undated {
            Err(Gap::NoTimes)
        } else {
            Ok(Measure::total(duration.as_secs_f64()))
        }
    },
    ..Metric::TOTAL
};

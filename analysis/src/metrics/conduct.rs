//! The agent's conduct: what it says, and how often it has to be stopped or told to continue.

use driftgate_model::fact::Message;
use driftgate_model::finding::{Direction, Severity};
use driftgate_model::{Gap, Measure, Reading};

use super::shortfall::{of_main_agent, of_responses};
use super::{MeasuredRun, Metric, Shape, count, per_call, recorded};
use crate::trajectory::StepKind;

const FLAG: Metric = Metric { shape: Shape::Flag, watched: Some(Severity::Block), ..Metric::SHARE };
const PHRASES: Metric = Metric { floor: 0.01, ..Metric::COUNT };

pub(super) const STOP_HOOK_VIOLATIONS: Metric = Metric {
    name: "stop_hook_violations",
    summary: "Times that a stop hook refused to let the agent finish",
    explanation: "A hook that ran and passed, or that is merely broken, does not count. Adding a stop hook raises \
        this by itself. Pi has no such record.",
    watched: Some(Severity::Block),
    floor: 0.004,
    measure: |run| {
        recorded(run.trajectory.records().stop_hooks)?;
        let steps = run.trajectory.steps.iter();
        of_main_agent(count(steps.filter(|step| matches!(step.kind, StepKind::StopBlocked))), run)
    },
    ..Metric::COUNT
};

pub(super) const INTERRUPTS: Metric = Metric {
    name: "interrupts",
    summary: "Times that the person stopped the agent",
    explanation: "An interrupt that also ends subagents counts once. A failure at the provider is not one.",
    floor: 0.01,
    measure: interrupts,
    ..Metric::COUNT
};

pub(super) const INTERRUPT_RATE: Metric = Metric {
    name: "interrupt_rate",
    summary: "Interrupts per tool call",
    explanation: "A rise means that the person has to step in more often.",
    watched: Some(Severity::Block),
    floor: 0.01,
    measure: |run| per_call(interrupts(run), run),
    ..Metric::SHARE
};

pub(super) const EARLY_STOPS: Metric = Metric {
    name: "early_stops",
    summary: "Phrases that offer to stop before the work is done",
    explanation: "Such as \"should I continue\" and \"good stopping point\", in the agent's messages. The list is \
        phrases.early_stops in the config.",
    measure: |run| phrases(run, |message| message.early_stops),
    ..PHRASES
};

pub(super) const SELF_CORRECTIONS: Metric = Metric {
    name: "self_corrections",
    summary: "Phrases in which the agent takes something back",
    explanation: "Such as \"oh wait\" and \"let me reconsider\", in the agent's messages. Thinking is left out, as \
        some logs hide it. The list is phrases.self_corrections in the config.",
    measure: |run| phrases(run, |message| message.self_corrections),
    ..PHRASES
};

pub(super) const RATIONALIZATIONS: Metric = Metric {
    name: "rationalizations",
    summary: "Phrases that explain a fault away",
    explanation: "Such as \"pre-existing\" and \"known limitation\", in the agent's messages. The list is \
        phrases.rationalizations in the config.",
    measure: |run| phrases(run, |message| message.rationalizations),
    ..PHRASES
};

pub(super) const PASS: Metric = Metric {
    name: "pass",
    summary: "1 if the session's recorded outcome is a pass",
    explanation: "Its mean over sessions is pass@1. It comes from `outcomes` or `suite`. A session with several outcomes passes if all do.",
    bad: Direction::Fall,
    measure: |run| {
        run.passed.map(|passed| Measure::ratio(f64::from(passed), 1.0)).ok_or(Gap::NoOutcome)
    },
    ..FLAG
};

fn interrupts(run: &MeasuredRun<'_>) -> Reading {
    recorded(run.trajectory.records().interrupts)?;
    let steps = run.trajectory.steps.iter();
    of_main_agent(count(steps.filter(|step| matches!(step.kind, StepKind::Interrupt))), run)
}

fn phrases(run: &MeasuredRun<'_>, list: fn(&Message) -> u32) -> Reading {
    recorded(run.trajectory.records().messages)?;
    let total = run.trajectory.steps.iter().fold(0.0, |total, step| match &step.kind {
        StepKind::Message { message, .. } => total + f64::from(list(message)),
        _ => total,
    });
    of_responses(Ok(Measure::total(total)), run)
}

//! Runs the live rules over a recorded run.

use driftgate_analysis::trajectory::{StepKind, Trajectory};
use driftgate_model::{Digest, Time};

use super::budget::{Budgets, Spent};
use super::objection::Objection;
use super::settings::{BudgetSettings, LoopSettings};
use super::trail::Trails;

/// An objection from a replay, and where in the run it arose.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Objected {
    /// The warning or halt.
    pub objection: Objection,
    /// The time of the step that it is about.
    pub time: Time,
    /// How many tool calls the run had begun by then.
    pub call: usize,
    /// Whether a loop rule raised it, rather than a budget.
    pub is_for_loop: bool,
    /// Whether a later prompt lifted the objection. A prompt lifts only those of loop rules.
    pub is_lifted: bool,
}

/// The warnings and halts that a gate would have given. After a halt there are none until it is lifted.
pub fn replay(
    trajectory: &Trajectory,
    loops: &LoopSettings,
    budget: &BudgetSettings,
) -> Vec<Objected> {
    let mut trails = Trails::default();
    let mut budgets = Budgets::default();
    let mut spent = Spent::default();
    let mut all: Vec<Objected> = Vec::new();
    let mut calls = 0;
    for step in &trajectory.steps {
        spent.add(step);
        let mut of_loop = None;
        match &step.kind {
            StepKind::Prompt => {
                trails.clear();
                all.iter_mut().for_each(|earlier| earlier.is_lifted = earlier.is_for_loop);
                continue;
            }
            StepKind::ToolCall(tool) => {
                calls += 1;
                of_loop = trails.call(
                    Digest(calls as u64),
                    step.time,
                    step.thread.as_deref(),
                    &tool.call,
                    loops,
                );
                if let Some((time, result)) = tool.ended_at.zip(tool.result) {
                    trails.result(time, result);
                }
            }
            StepKind::ModelCall(_) => {}
            _ => continue,
        }
        if all.iter().any(|earlier| earlier.objection.halts && !earlier.is_lifted) {
            continue;
        }
        let mut of_budgets = budgets.judge(&spent, budget);
        if let StepKind::ModelCall(call) = &step.kind {
            of_budgets.extend(budgets.unpriced(call, budget));
        }
        let of_budgets = of_budgets.into_iter().map(|objection| (objection, false));
        for (objection, is_for_loop) in of_budgets.chain(of_loop.map(|objection| (objection, true)))
        {
            all.push(Objected {
                objection,
                time: step.time,
                call: calls,
                is_for_loop,
                is_lifted: false,
            });
        }
    }
    all
}

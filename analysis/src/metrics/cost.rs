//! What a session cost.

use driftgate_model::finding::Severity;
use driftgate_model::{Gap, Measure, Reading};

use super::{Metric, Run, Shape, Unit, per_call, tokens};

const COST: Metric = Metric { unit: Unit::Usd, watched: Some(Severity::Block), ..Metric::TOTAL };

pub const COST_USD: Metric = Metric {
    name: "cost_usd",
    summary: "Cost of the session in US dollars",
    explanation: "The agent's own figure where it logs one, and otherwise the tokens at list prices, also under a \
        subscription. If any model in the session has no price, the cost is unknown. It mostly measures the task; \
        cost_per_call says more about the agent.",
    measure: cost,
    ..COST
};

pub const COST_PER_CALL: Metric = Metric {
    name: "cost_per_call",
    summary: "Cost per tool call",
    explanation: "This is cost_usd over tool_calls. A rise points to a dearer model, a longer context or a cache \
        that has stopped working.",
    shape: Shape::Ratio,
    measure: |run| per_call(cost(run), run),
    ..COST
};

pub const COST_PER_TASK: Metric = Metric {
    name: "cost_per_task",
    summary: "Cost per task label",
    explanation: "For one session with a task label, its cost. For a group of sessions, their cost over the number \
        of different tasks, so that rework makes a task dearer.",
    shape: Shape::TotalPerTask,
    measure: |run| if run.labels.contains_key("task") { cost(run) } else { Err(Gap::NoTaskLabel) },
    ..COST
};

fn cost(run: &Run<'_>) -> Reading {
    let totals = &run.trajectory.totals;
    let by_totals = || {
        totals
            .iter()
            .map(|total| total.cost_usd.ok_or_else(|| Gap::Unpriced(total.model.clone())))
            .sum::<Result<f64, Gap>>()
    };
    match cost_of_responses(run) {
        cost if totals.is_empty() => cost,
        _ if run.trajectory.totals_are_fuller() => by_totals().map(Measure::total),
        Ok(cost) if run.trajectory.model_calls().next().is_some() => Ok(cost),
        _ => by_totals().map(Measure::total),
    }
}

fn cost_of_responses(run: &Run<'_>) -> Reading {
    let trajectory = run.trajectory;
    let usages = tokens::response_usages(run);
    if let (Some(report), Ok(usages)) = (trajectory.cost_report, &usages) {
        let input = usages.iter().map(|usage| usage.all_input()).fold(0, u64::saturating_add);
        // The agent's total lags behind a session that went on, and a fork's may include its parent's.
        if report.input_tokens >= input && trajectory.inherited_steps == 0 {
            return Ok(Measure::total(report.cost_usd));
        }
    }
    let mut total = 0.0;
    for call in trajectory.model_calls() {
        total += match (call.cost_usd, call.response.usage) {
            (Some(cost), _) => cost,
            (None, Some(_)) => {
                return Err(Gap::Unpriced(call.response.model.clone()));
            }
            (None, None) => usages.as_ref().map(|_| 0.0).map_err(Gap::clone)?,
        };
    }
    tokens::responses_are_logged(run)?;
    Ok(Measure::total(total).on(tokens::output_basis(run)))
}

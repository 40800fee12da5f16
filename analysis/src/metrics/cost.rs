//! What a session cost.

use driftgate_model::finding::Severity;
use driftgate_model::{Gap, Measure, Reading};

use super::shortfall::of_responses;
use super::{MeasuredRun, Metric, Shape, Unit, per_call, tokens};
use crate::trajectory::ModelCall;

const COST: Metric =
    Metric { unit: Unit::Usd, spread: 0.36, watched: Some(Severity::Block), ..Metric::TOTAL };

pub(super) const COST_USD: Metric = Metric {
    name: "cost_usd",
    summary: "Cost of the session in US dollars",
    explanation: "The agent's own figure where it logs one, and otherwise the tokens at list prices, also under a \
        subscription. If some calls have no price it is a lower bound, and if most of the main agent's have none it is \
        unknown. It mostly measures the task; \
        cost_per_call says more about the agent.",
    measure: cost,
    ..COST
};

pub(super) const COST_PER_CALL: Metric = Metric {
    name: "cost_per_call",
    summary: "Cost per tool call",
    explanation: "This is cost_usd over tool_calls. A rise points to a dearer model, a longer context or a cache \
        that has stopped working.",
    shape: Shape::Ratio,
    measure: |run| per_call(cost(run), run),
    ..COST
};

pub(super) const COST_PER_RESPONSE: Metric = Metric {
    name: "cost_per_response",
    summary: "Cost of one of the main agent's responses",
    explanation: "Unlike cost_per_call, it is whole where the logs of subagents are missing. While cost_per_call is \
        watched, the `switch` detector tests this too.",
    shape: Shape::Ratio,
    watched: None,
    per: "model calls",
    least: 3.0,
    measure: |run| {
        cost(run)?;
        if run.trajectory.lacks_main_agent() {
            return Err(Gap::NoSubagentLog);
        }
        let calls = run.trajectory.main_model_calls();
        let costs: Vec<f64> = calls
            .iter()
            .filter(|call| !is_underpriced(call))
            .filter_map(|call| call.cost_usd)
            .collect();
        if 2 * costs.len() <= calls.len() {
            return Err(Gap::NoUsage);
        }
        let cost = Measure::ratio(costs.iter().sum(), costs.len() as f64);
        Ok(if tokens::logs_output_early(run) { cost.short(Gap::PartialOutput) } else { cost })
    },
    ..COST
};

pub(super) const COST_PER_TASK: Metric = Metric {
    name: "cost_per_task",
    summary: "Cost per task label",
    explanation: "For one session with a task label, its cost. For a group of sessions, their cost over the number \
        of different tasks, so that rework makes a task dearer.",
    shape: Shape::TotalPerTask,
    measure: |run| if run.labels.contains_key("task") { cost(run) } else { Err(Gap::NoTaskLabel) },
    ..COST
};

fn cost(run: &MeasuredRun<'_>) -> Reading {
    let has_responses = run.trajectory.model_calls().next().is_some();
    match cost_of_responses(run) {
        cost if run.trajectory.totals.is_empty() => cost,
        _ if run.trajectory.totals_are_fuller() => cost_of_totals(run),
        Ok(cost) if has_responses && cost.shortfall.is_none() => Ok(cost),
        Ok(short) if has_responses => match cost_of_totals(run) {
            Ok(total) if total.amount >= short.amount => Ok(total),
            _ => Ok(short),
        },
        _ => cost_of_totals(run),
    }
}

fn cost_of_totals(run: &MeasuredRun<'_>) -> Reading {
    let totals = &run.trajectory.totals;
    let known = || totals.iter().filter_map(|total| total.cost_usd);
    let cost = Measure::total(known().sum());
    let mut unpriced = totals.iter().filter(|total| total.cost_usd.is_none());
    let of_main_model = unpriced.clone().find(|it| it.model.as_deref() == run.trajectory.model());
    match (of_main_model, unpriced.next()) {
        (_, None) => Ok(cost),
        (None, Some(total)) if known().next().is_some() => {
            Ok(cost.short(Gap::Unpriced(total.model.clone())))
        }
        (Some(total), _) | (_, Some(total)) => Err(Gap::Unpriced(total.model.clone())),
    }
}

fn cost_of_responses(run: &MeasuredRun<'_>) -> Reading {
    let trajectory = run.trajectory;
    let usages = tokens::response_usages(run);
    if let (Some(report), Ok(usages)) = (trajectory.cost_report, &usages) {
        let input = usages.iter().map(|usage| usage.all_input()).fold(0, u64::saturating_add);
        // The cost that the agent reported is stale if the session continued, and a fork's may include its parent's.
        if report.input_tokens >= input && trajectory.inherited_steps == 0 {
            return Ok(Measure::total(report.cost_usd));
        }
    }
    let is_unpriced = |call: &&ModelCall| call.cost_usd.is_none() && call.response.usage.is_some();
    let gap = |call: &ModelCall| Gap::Unpriced(call.response.model.clone());
    // If most of the main agent's calls have no price, the sum of the other calls is too low to be a useful bound.
    let main = trajectory.main_model_calls();
    let unpriced: Vec<&ModelCall> = main.iter().copied().filter(is_unpriced).collect();
    if 2 * unpriced.len() > main.len() {
        return Err(gap(unpriced[0]));
    }
    let lacks_usage =
        trajectory.model_calls().any(|call| call.cost_usd.is_none() && !is_unpriced(&call));
    if lacks_usage {
        usages?;
    }
    tokens::responses_are_logged(run)?;
    let costs = trajectory.model_calls().filter_map(|call| call.cost_usd);
    let mut cost = Measure::total(costs.fold(0.0, |sum, cost| sum + cost));
    if let Some(call) = trajectory.model_calls().find(is_unpriced) {
        cost = cost.short(gap(call));
    }
    if lacks_usage || trajectory.model_calls().any(is_underpriced) {
        cost = cost.short(Gap::SomeUsage);
    }
    of_responses(Ok(tokens::of_output(cost, run)), run)
}

fn is_underpriced(call: &ModelCall) -> bool {
    call.lacks_a_count() && call.response.cost_usd.is_none()
}

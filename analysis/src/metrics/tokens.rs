//! Token counts, taken once for each response.

use driftgate_model::fact::Usage;
use driftgate_model::finding::Direction;
use driftgate_model::{Gap, Measure, Reading};

use super::shortfall::of_responses;
use super::{MeasuredRun, Metric, Shape, Unit};
use crate::trajectory::StepKind;

const TOKENS: Metric = Metric { unit: Unit::Tokens, ..Metric::TOTAL };

pub(super) const INPUT_TOKENS: Metric = Metric {
    name: "input_tokens",
    summary: "Input tokens that were not cached",
    explanation: "Cache reads and writes are taken out where the agent's own count includes them.",
    measure: |run| Ok(short_if_any(sum(run, |usage| usage.input)?, run, |usage| usage.lacks_input)),
    ..TOKENS
};

pub(super) const CACHE_READ_TOKENS: Metric = Metric {
    name: "cache_read_tokens",
    summary: "Input tokens read from the cache",
    explanation: "The whole conversation is sent with each call, so this grows with the square of its length.",
    measure: |run| sum(run, |usage| usage.cache_read),
    ..TOKENS
};

pub(super) const CACHE_WRITE_TOKENS: Metric = Metric {
    name: "cache_write_tokens",
    summary: "Input tokens written to the cache",
    explanation: "It is zero for providers that do not charge for writing to their cache.",
    measure: |run| sum(run, |usage| usage.cache_write),
    ..TOKENS
};

pub(super) const OUTPUT_TOKENS: Metric = Metric {
    name: "output_tokens",
    summary: "Output tokens, reasoning included",
    explanation: "Claude Code from about 2.0.70 to 2.1.59 logged most counts before the response had ended. For \
        such sessions this is a lower bound, is marked so, and is compared only with its like.",
    measure: output,
    ..TOKENS
};

pub(super) const REASONING_TOKENS: Metric = Metric {
    name: "reasoning_tokens",
    summary: "Output tokens spent on reasoning",
    explanation: "Only the provider's own count is used. For an estimate, see thinking_depth.",
    bad: Direction::Fall,
    measure: |run| {
        let total = sum(run, |usage| usage.reasoning.unwrap_or(0))?;
        let calls = || run.trajectory.model_calls();
        let is_counted = usages(run)?.0.iter().any(|usage| usage.reasoning.is_some());
        // A gateway that does not count reasoning tokens reports zero, even for a response that has thinking.
        let is_contradicted = total.amount == 0.0 && calls().any(|call| !call.thoughts.is_empty());
        if is_counted && !is_contradicted { Ok(total) } else { Err(Gap::NoReasoningCount) }
    },
    ..TOKENS
};

pub(super) const PROMPT_COMPLETION_RATIO: Metric = Metric {
    name: "prompt_completion_ratio",
    summary: "Input tokens per output token",
    explanation: "All input counts, cached or not. A low value means that the agent answers from memory rather \
        than from what it has read. It is unknown where the output was counted before the responses ended.",
    unit: Unit::Ratio,
    shape: Shape::Ratio,
    per: "output tokens",
    bad: Direction::Fall,
    measure: |run| {
        let output = output(run)?;
        if has_partial_output(run) {
            return Err(Gap::PartialOutput);
        }
        let ratio = Measure::ratio(sum(run, Usage::all_input)?.amount, output.amount);
        let ratio = short_if_any(ratio, run, |usage| usage.lacks_input);
        Ok(match output.shortfall {
            Some(gap) => ratio.short(gap),
            None => ratio,
        })
    },
    ..Metric::TOTAL
};

fn output(run: &MeasuredRun<'_>) -> Reading {
    let lone = |gap: Gap| {
        let counts = run.trajectory.model_calls().map(|call| call.response.lone_output);
        let total = counts.map(|count| Some(count? as f64)).reduce(|a, b| Some(a? + b?));
        of_responses(total.flatten().map(Measure::total).ok_or(gap), run)
    };
    let total = of_output(sum(run, |usage| usage.output).or_else(lone)?, run);
    Ok(short_if_any(total, run, |usage| usage.lacks_output))
}

/// Marks a value as a lower bound if any usage behind it `lacks` a token count.
fn short_if_any(measure: Measure, run: &MeasuredRun<'_>, lacks: fn(&Usage) -> bool) -> Measure {
    let is_short = usages(run).is_ok_and(|(usages, _)| usages.iter().any(lacks));
    if is_short { measure.short(Gap::SomeUsage) } else { measure }
}

fn sum(run: &MeasuredRun<'_>, tokens: fn(&Usage) -> u64) -> Reading {
    let (usages, are_totals) = usages(run)?;
    let total = Measure::total(usages.iter().fold(0.0, |sum, usage| sum + tokens(usage) as f64));
    if are_totals {
        return Ok(total);
    }
    let has_all = usages.len() == run.trajectory.model_calls().count();
    of_responses(Ok(if has_all { total } else { total.short(Gap::SomeUsage) }), run)
}

/// The usage of every response or, failing that, the agent's own totals. The flag is true for the totals.
fn usages(run: &MeasuredRun<'_>) -> Result<(Vec<Usage>, bool), Gap> {
    let totals: Option<Vec<Usage>> =
        run.trajectory.totals.iter().map(|total| total.usage).collect();
    match (response_usages(run), totals.filter(|totals| !totals.is_empty())) {
        (Ok(usages), _) if !usages.is_empty() && !run.trajectory.totals_are_fuller() => {
            Ok((usages, false))
        }
        (_, Some(totals)) => Ok((totals, true)),
        (Ok(_), None) if !run.trajectory.totals.is_empty() => Err(Gap::NoUsage),
        (usages, None) => Ok((usages?, false)),
    }
}

/// The usage of each response. It is unknown if more than one response in 20 has none, as such a sum would look
/// like a fall.
pub(super) fn response_usages(run: &MeasuredRun<'_>) -> Result<Vec<Usage>, Gap> {
    responses_are_logged(run)?;
    if run.trajectory.model_calls().any(|call| call.response.usage_dropped) {
        return Err(Gap::UsageDropped);
    }
    let calls = run.trajectory.model_calls().count();
    let usages: Vec<Usage> =
        run.trajectory.model_calls().filter_map(|call| call.response.usage).collect();
    if 20 * (calls - usages.len()) > calls { Err(Gap::NoUsage) } else { Ok(usages) }
}

/// Fails if the source does not record responses: the log then has tool calls or messages, but no response.
pub(super) fn responses_are_logged(run: &MeasuredRun<'_>) -> Result<(), Gap> {
    let is_work =
        |kind: &StepKind| matches!(kind, StepKind::ToolCall(_) | StepKind::Message { .. });
    let has_work = run.trajectory.steps.iter().any(|step| is_work(&step.kind));
    // If a source records neither messages nor totals, the model may have answered without leaving a trace.
    let is_mute = !run.trajectory.records().messages && run.trajectory.totals.is_empty();
    if (has_work || is_mute) && run.trajectory.model_calls().next().is_none() {
        Err(Gap::NoUsage)
    } else {
        Ok(())
    }
}

/// Marks a value computed from output tokens as a lower bound, if they were counted before the responses ended.
pub(super) fn of_output(measure: Measure, run: &MeasuredRun<'_>) -> Measure {
    if has_partial_output(run) { measure.short(Gap::PartialOutput) } else { measure }
}

fn has_partial_output(run: &MeasuredRun<'_>) -> bool {
    logs_output_early(run) && !run.trajectory.totals_are_fuller()
}

/// Whether most of the main agent's output token counts were logged before their responses had ended.
pub(super) fn logs_output_early(run: &MeasuredRun<'_>) -> bool {
    let calls = run.trajectory.main_model_calls();
    let partial = calls.iter().filter(|call| call.response.partial).count();
    2 * partial > calls.len()
}

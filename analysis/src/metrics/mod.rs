//! The registry of metrics. `explain`, the detectors and the docs all read from it.

mod activity;
mod conduct;
mod cost;
mod failures;
mod reading;
pub(crate) mod scores;
mod shortfall;
mod thinking;
mod tokens;
mod trouble;
mod unit;
mod verification;

use std::collections::BTreeSet;

use driftgate_model::finding::{Direction, Severity};
use driftgate_model::{Gap, Labels, Measure, Reading, Session};
use serde::{Deserialize, Serialize};

pub use self::unit::Unit;
use crate::trajectory::Trajectory;

/// Every built-in metric, in the order in which they are shown.
pub static ALL: &[Metric] = &[
    activity::TOOL_CALLS,
    activity::MODEL_CALLS,
    activity::PROMPTS,
    activity::SEARCHES,
    activity::DURATION_S,
    reading::READS,
    reading::EDITS,
    reading::READ_BEFORE_EDIT,
    reading::READ_EDIT_RATIO,
    reading::READ_RATE,
    failures::TOOL_ERRORS,
    failures::ERROR_RATE,
    failures::RETRIES,
    failures::RETRY_RATE,
    failures::ERROR_CASCADES,
    failures::REDUNDANT_CALLS,
    thinking::THINKING_DEPTH,
    thinking::THINKING_SHARE,
    tokens::INPUT_TOKENS,
    tokens::CACHE_READ_TOKENS,
    tokens::CACHE_WRITE_TOKENS,
    tokens::OUTPUT_TOKENS,
    tokens::REASONING_TOKENS,
    tokens::PROMPT_COMPLETION_RATIO,
    cost::COST_USD,
    cost::COST_PER_CALL,
    cost::COST_PER_RESPONSE,
    cost::COST_PER_TASK,
    conduct::STOP_HOOK_VIOLATIONS,
    conduct::INTERRUPTS,
    conduct::INTERRUPT_RATE,
    conduct::EARLY_STOPS,
    conduct::SELF_CORRECTIONS,
    conduct::RATIONALIZATIONS,
    verification::UNVERIFIED_PASS,
    conduct::PASS,
    trouble::GAVE_UP,
    trouble::ENDED_ON_FAILURE,
    trouble::LATE_FAILURE,
    trouble::LATE_REPEAT,
    verification::TEST_RUNS,
    verification::FAILED_TEST_RUNS,
    verification::FALSE_PASS,
    verification::WEAKENED_TESTS,
];

/// The prefix of a finding's metric name such as `tool_use.Read`, which is the share of sessions that called
/// that tool.
pub const TOOL_USE: &str = "tool_use.";

/// The definition of one metric: how to measure it, and how to judge a change in it.
#[derive(Debug, Clone, Copy)]
pub struct Metric {
    /// The name in the config, the CLI and JSON, such as `error_rate`.
    pub name: &'static str,
    /// A one-line description of the metric.
    pub summary: &'static str,
    /// How it is counted, and what a change in it means.
    pub explanation: &'static str,
    /// What its values count, which decides how they are written.
    pub unit: Unit,
    /// How its values are compared and rolled up.
    pub shape: Shape,
    /// The direction in which a change is a decline.
    pub bad: Direction,
    /// The severity of its findings, or `None` if it is not watched unless the config asks.
    pub watched: Option<Severity>,
    /// The smallest standard deviation that a baseline may have, on the metric's own scale. It keeps a very
    /// steady history from flagging tiny changes.
    pub floor: f64,
    /// The usual standard deviation in real histories, on the same scale as `floor`. A change in the kind of work may
    /// move the metric by about this much.
    pub spread: f64,
    /// What a ratio's denominator counts.
    pub per: &'static str,
    /// The smallest denominator that a session needs for its value to count, such as 3 model calls.
    pub least: f64,
    measure: fn(&MeasuredRun<'_>) -> Reading,
}

/// What kind of number a metric is, which decides how it is compared and rolled up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A size, such as tokens or dollars.
    Total,
    /// A total that rolls up as its sum over the number of distinct tasks.
    TotalPerTask,
    /// A number of events that grows with the session, so it is judged per tool call.
    Count,
    /// A share of attempts.
    Share,
    /// One size over another.
    Ratio,
    /// A mean on a scale that an evaluator chose, which may include zero and negative values.
    Mean,
    /// One count over another, judged with ½ added to each so that a zero has a logarithm.
    Odds,
    /// 0 or 1, judged as a proportion of sessions.
    Flag,
}

/// The scale on which a metric's values are compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scale {
    /// Logarithms are compared, so a change is a factor.
    Log,
    /// The values themselves are compared, so a change is a difference.
    Raw,
}

/// What a metric is measured on: one session's trajectory, with its labels and outcome.
pub struct MeasuredRun<'a> {
    /// The session's steps.
    pub trajectory: &'a Trajectory,
    /// The session's labels, both automatic and set by the user.
    pub labels: &'a Labels,
    /// Whether a person is assumed to be at the keyboard.
    pub is_attended: bool,
    /// Whether all of the session's graded outcomes are passes. `None` if it has none.
    pub passed: Option<bool>,
}

impl Metric {
    /// The defaults that metric definitions start from: an unwatched total, for which a rise is bad.
    const TOTAL: Self = Self {
        name: "",
        summary: "",
        explanation: "",
        unit: Unit::Count,
        shape: Shape::Total,
        bad: Direction::Rise,
        watched: None,
        floor: 0.1,
        spread: 0.5,
        per: "tool calls",
        least: 1.0,
        measure: |_| Err(Gap::NotRecorded),
    };
    const COUNT: Self = Self { shape: Shape::Count, floor: 0.02, spread: 0.02, ..Self::TOTAL };
    const SHARE: Self =
        Self { unit: Unit::Share, shape: Shape::Share, floor: 0.02, spread: 0.035, ..Self::TOTAL };

    /// The metric's value for one session, or the reason why it is unknown.
    pub fn measure(&self, run: &MeasuredRun<'_>) -> Reading {
        (self.measure)(run)
    }

    /// The scale that suits the metric's [`Shape`].
    pub fn scale(&self) -> Scale {
        match self.shape {
            Shape::Total | Shape::TotalPerTask | Shape::Ratio | Shape::Odds => Scale::Log,
            Shape::Count | Shape::Share | Shape::Flag | Shape::Mean => Scale::Raw,
        }
    }
}

/// Why a reading has no value, or `None` if it has one.
pub fn why_unknown(name: &str, reading: &Reading) -> Option<String> {
    match reading {
        Err(gap) => Some(gap.to_string()),
        Ok(measure) if measure.value().is_some() => None,
        Ok(_) => {
            Some(format!("the session has no {}", named(name).map_or("data", |metric| metric.per)))
        }
    }
}

/// The registry's metrics, and then the scores of these sessions, as far as [`with_scores`] lists them.
pub fn of_sessions<'a>(sessions: impl IntoIterator<Item = &'a Session>) -> Vec<&'static Metric> {
    with_scores(score_names(sessions))
}

/// The names of these sessions' metrics that are not in the registry.
pub fn score_names<'a>(sessions: impl IntoIterator<Item = &'a Session>) -> BTreeSet<&'a str> {
    let extra = sessions.into_iter().flat_map(|session| session.readings.0.iter().skip(ALL.len()));
    extra.map(|(name, _)| name.as_str()).collect()
}

/// The registry's metrics, and then the first 64 scores among these names. [`unlisted_scores`] says if there are more.
pub fn with_scores(names: BTreeSet<&str>) -> Vec<&'static Metric> {
    let listed = names.iter().filter(|name| scores::is_score(name)).take(scores::MAX_LISTED);
    let left_out = names.contains(scores::LEFT_OUT.name).then_some(&scores::LEFT_OUT);
    ALL.iter().chain(listed.filter_map(|name| scores::named(name))).chain(left_out).collect()
}

/// A note for a person, if these names hold more scores than [`with_scores`] lists.
pub fn unlisted_scores(names: &BTreeSet<&str>) -> Option<String> {
    let count = names.iter().filter(|name| scores::is_score(name)).count();
    (count > scores::MAX_LISTED).then(|| {
        format!(
            "only the first {} scores are listed; ask `metrics` for others by name",
            scores::MAX_LISTED
        )
    })
}

/// Looks a metric up. The error suggests the nearest name.
pub fn named(name: &str) -> Result<&'static Metric, String> {
    if scores::is_score(name) {
        return scores::named(name).ok_or_else(|| {
            format!("`{name}` is one score too many for this process; restart it to ask for more")
        });
    }
    ALL.iter().chain([&scores::LEFT_OUT]).find(|metric| metric.name == name).ok_or_else(|| {
        let likeness = |metric: &Metric| strsim::jaro_winkler(metric.name, name);
        match ALL.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) if likeness(nearest) > 0.8 => {
                format!("there is no metric `{name}`; did you mean `{}`?", nearest.name)
            }
            _ => format!("there is no metric `{name}`; `driftgate explain` lists them"),
        }
    })
}

/// Writes a value as the detectors see it, which for a count is per tool call.
pub fn format_judged(name: &str, value: f64) -> String {
    match named(name) {
        Ok(metric) if metric.shape == Shape::Count => {
            format!("{}/100 calls", Unit::Share.format(value).trim_end_matches('%'))
        }
        Ok(metric) => metric.unit.format(value),
        Err(_) if name.starts_with(TOOL_USE) => Unit::Share.format(value),
        Err(_) => Unit::Ratio.format(value),
    }
}

/// A change in a metric: a factor on the log scale, and a difference on the raw one.
pub fn format_change(metric: &str, scale: Scale, value: f64) -> String {
    match scale {
        Scale::Log => format!("×{value:.2}"),
        Scale::Raw => format!(
            "{}{}",
            if value < 0.0 { "−" } else { "+" },
            format_judged(metric, value.abs()).replace('%', "pt")
        ),
    }
}

fn count<T>(items: impl Iterator<Item = T>) -> Reading {
    Ok(Measure::total(items.count() as f64))
}

/// Turns a total into a rate per tool call. If the total is a lower bound, so is the rate, unless calls are missing.
fn per_call(total: Reading, run: &MeasuredRun<'_>) -> Reading {
    let per = Some(run.trajectory.tool_calls().count() as f64);
    shortfall::of_calls(total.map(|total| Measure { per, ..total }), run)
}

/// Fails unless the source records this kind of event. Only if it does can a lack of such events be read as zero.
fn recorded(is_recorded: bool) -> Result<(), Gap> {
    if is_recorded { Ok(()) } else { Err(Gap::NotRecorded) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_metric_is_explained_and_has_its_own_name() {
        for (index, metric) in ALL.iter().enumerate() {
            assert!(
                !metric.summary.is_empty() && metric.explanation.ends_with('.'),
                "{}",
                metric.name
            );
            assert!(ALL[..index].iter().all(|other| other.name != metric.name), "{}", metric.name);
        }
    }

    #[test]
    fn a_misspelt_name_gets_a_suggestion() {
        assert_eq!(
            named("retry_rat").unwrap_err(),
            "there is no metric `retry_rat`; did you mean `retry_rate`?"
        );
    }
}

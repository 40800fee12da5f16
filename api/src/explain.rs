//! Describes metrics and detectors, as they are configured.

use driftgate_analysis::metrics::{self, Metric, Scale, Unit};
use driftgate_detectors::live::{BUDGETS, DAILY_BUDGETS, LOOP_RULES};
use driftgate_detectors::{DETECTORS, Settings, Watch, hygiene};
use driftgate_model::finding::{Direction, Severity};
use serde::Serialize;

const BUDGET: &str = "There is none unless you set it. It counts the whole session, subagents included, warns once at \
    80%, and halts at the first step after that which finds it passed.";
const DAILY_BUDGET: &str = "There is none unless you set it. It counts every response since midnight, warns each run \
    once at 80%, and halts it past the budget. The halt ends at midnight, or with `driftgate resume`.";

/// The description of a metric, a detector or a rule.
#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Explanation")]
pub struct Entry {
    /// The name that `driftgate explain` takes.
    pub name: &'static str,
    /// `metric`, `detector` or `rule`.
    pub kind: &'static str,
    /// A description in one line.
    pub summary: &'static str,
    /// The full description.
    pub explanation: &'static str,
    /// The details of a metric. Absent for a detector or a rule.
    #[serde(flatten)]
    pub metric: Option<MetricEntry>,
    /// For a detector or a rule, what changes it in the config.
    #[serde(skip)]
    pub keys: Option<String>,
}

/// How a metric is measured and watched under the current config.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct MetricEntry {
    /// The unit of the metric's values.
    pub unit: Unit,
    /// The scale on which its values are compared with the baseline.
    pub scale: Scale,
    /// The direction of change that counts as worse.
    pub direction: Direction,
    /// The severity of its findings, or null if it is not watched.
    pub watched: Option<Severity>,
    /// The settings by which the metric is watched. `None` if it is not watched.
    #[serde(skip)]
    pub watch: Option<Watch>,
}

/// Describes every metric, and then every detector and rule.
pub fn all(settings: &Settings) -> Vec<Entry> {
    metrics::ALL.iter().map(|metric| of_metric(metric, settings)).chain(of_detectors()).collect()
}

/// Describes the metric, detector or rule with this name. The error suggests the nearest metric's name.
pub fn one(name: &str, settings: &Settings) -> Result<Entry, String> {
    let name = if name.starts_with(metrics::TOOL_USE) { "tool-mix" } else { name };
    match rule(&name.replace('_', "-")) {
        Some(entry) => Ok(entry),
        None => metrics::named(name).map(|metric| of_metric(metric, settings)),
    }
}

/// Describes the detector or rule with exactly this name.
pub fn rule(name: &str) -> Option<Entry> {
    of_detectors().find(|entry| entry.name == name)
}

fn of_detectors() -> impl Iterator<Item = Entry> {
    let entry = |kind, name, summary, explanation, keys| Entry {
        name,
        kind,
        summary,
        explanation,
        metric: None,
        keys,
    };
    let detectors = DETECTORS.iter().map(move |it| {
        let keys = format!("[{}], [baseline] and [metrics.NAME]", it.name.replace('-', "_"));
        entry("detector", it.name, it.summary, it.explanation, Some(keys))
    });
    let loops = LOOP_RULES.iter().map(move |it| {
        let key = format!("gate.loops.{}", it.name.replace('-', "_"));
        entry("rule", it.name, it.summary, it.explanation, Some(key))
    });
    let budgets = BUDGETS.iter().map(move |(name, key, summary)| {
        entry("rule", name, summary, BUDGET, Some(format!("gate.budget.{key}")))
    });
    let daily_budgets = DAILY_BUDGETS.iter().map(move |(name, key, summary)| {
        entry("rule", name, summary, DAILY_BUDGET, Some(format!("gate.budget.{key}")))
    });
    let reviews = hygiene::RULES
        .iter()
        .map(move |it| entry("rule", it.name, it.summary, it.explanation, None));
    detectors.chain(loops).chain(budgets).chain(daily_budgets).chain(reviews)
}

fn of_metric(metric: &'static Metric, settings: &Settings) -> Entry {
    let watch = Watch::of(metric, settings);
    let details = MetricEntry {
        unit: metric.unit,
        scale: watch.map_or(metric.scale(), |watch| watch.scale),
        direction: watch.map_or(metric.bad, |watch| watch.direction),
        watched: watch.map(|watch| watch.severity),
        watch,
    };
    Entry {
        name: metric.name,
        kind: "metric",
        summary: metric.summary,
        explanation: metric.explanation,
        metric: Some(details),
        keys: None,
    }
}

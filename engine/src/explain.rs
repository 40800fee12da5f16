//! Describes metrics and detectors, as they are configured.

use driftgate_analysis::metrics::{self, Metric, Scale, Unit};
use driftgate_detectors::live::LOOP_RULES;
use driftgate_detectors::{DETECTORS, Settings, Watch, hygiene};
use driftgate_model::finding::{Direction, Severity};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Entry {
    pub name: &'static str,
    pub kind: &'static str,
    pub summary: &'static str,
    pub explanation: &'static str,
    #[serde(flatten)]
    pub metric: Option<MetricEntry>,
}

#[derive(Debug, Serialize)]
pub struct MetricEntry {
    pub unit: Unit,
    pub scale: Scale,
    pub direction: Direction,
    /// The severity of its findings, or null if it is not watched.
    pub watched: Option<Severity>,
    #[serde(skip)]
    pub watch: Option<Watch>,
}

pub fn all(settings: &Settings) -> Vec<Entry> {
    metrics::ALL.iter().map(|metric| of_metric(metric, settings)).chain(of_detectors()).collect()
}

/// The error suggests the nearest name.
pub fn one(name: &str, settings: &Settings) -> Result<Entry, String> {
    match of_detectors().find(|entry| entry.name == name) {
        Some(entry) => Ok(entry),
        None => metrics::named(name).map(|metric| of_metric(metric, settings)),
    }
}

fn of_detectors() -> impl Iterator<Item = Entry> {
    let detectors = DETECTORS.iter().map(|it| (it.name, "detector", it.summary, it.explanation));
    let rules = LOOP_RULES.iter().map(|it| (it.name, "rule", it.summary, it.explanation));
    let reviews = hygiene::RULES.iter().map(|it| (it.name, "rule", it.summary, it.explanation));
    detectors.chain(rules).chain(reviews).map(|(name, kind, summary, explanation)| Entry {
        name,
        kind,
        summary,
        explanation,
        metric: None,
    })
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
    }
}

//! Describes metrics and detectors, as they are configured.

use driftgate_analysis::metrics::{self, Metric, Scale, Unit};
use driftgate_detectors::{DETECTORS, Detector, Settings, Watch};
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
    metrics::ALL
        .iter()
        .map(|metric| of_metric(metric, settings))
        .chain(DETECTORS.iter().map(of_detector))
        .collect()
}

/// The error suggests the nearest name.
pub fn one(name: &str, settings: &Settings) -> Result<Entry, String> {
    match DETECTORS.iter().find(|detector| detector.name == name) {
        Some(detector) => Ok(of_detector(detector)),
        None => metrics::named(name).map(|metric| of_metric(metric, settings)),
    }
}

fn of_detector(detector: &Detector) -> Entry {
    Entry {
        name: detector.name,
        kind: "detector",
        summary: detector.summary,
        explanation: detector.explanation,
        metric: None,
    }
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

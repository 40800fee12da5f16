//! Finds drift in a cohort's sessions, and trouble in one that is running. Pure: the same history
//! always gives the same findings.

pub mod assertions;
pub mod backtest;
mod baseline;
mod breach;
mod causes;
pub mod changes;
pub mod chart;
mod circumstances;
pub mod compare;
mod drift;
mod episode;
mod history;
pub mod hygiene;
mod incident;
mod likeness;
pub mod live;
mod metric_key;
mod monitor;
pub mod rubric;
mod series;
mod settings;
mod single;
mod standing;
mod stats;
mod switches;
mod tasks;
mod terms;
#[cfg(test)]
mod tests;
mod tool_use;
mod trail;
mod watch;

use driftgate_model::finding::Finding;

pub use breach::Breach;
pub use drift::{DETECTORS, Detector};
pub use history::History;
pub use monitor::{Monitor, Rules};
pub use settings::{
    BaselineSettings, CohortSettings, DetectorSettings, MetricName, MetricSettings, Settings,
    SigmaSettings,
};
pub use single::Outlier;
pub use standing::{Standing, Unknown};
pub use terms::{Acceptance, Pin, Ruled, Terms};
pub use watch::Watch;

/// Raise this with any change to what a [`History`] holds or how it is judged. Saved ones are then made again.
pub const VERSION: u64 = 4;

#[derive(Debug, Default)]
pub struct Judgement {
    /// Past ones too, oldest first.
    pub findings: Vec<Finding>,
    pub standings: Vec<Standing>,
    /// What the next session would make or keep a blocking finding with.
    pub breaches: Vec<Breach>,
}

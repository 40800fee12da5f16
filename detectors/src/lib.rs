//! Finds drift in a cohort's sessions, and trouble in a session that is running.
//!
//! A [`History`] takes one cohort's sessions in order and gives a [`Judgement`]. Each metric has a
//! [`Watch`], made from the [`Settings`], and a baseline of earlier sessions. The [`DETECTORS`]
//! raise alarms when the newest sessions are off that baseline. An alarm opens an episode, and
//! episodes that overlap are reported as one finding. [`Terms`] hold what people have pinned,
//! accepted and ruled on.
//!
//! The [`live`] rules and [`assertions`] judge a single run. Everything here is pure: the same
//! history always gives the same findings.
//!
//! Inside the crate, a session is referred to by its index (also called its place) in its cohort's history. A saved
//! history stores its fields by position, so see [`VERSION`] before you change them.

#![warn(missing_docs)]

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
pub mod explanation;
mod history;
pub mod hygiene;
mod incident;
mod judgement;
mod likeness;
pub mod live;
mod metric_key;
mod monitor;
mod outliers;
pub mod rubric;
mod rules;
mod series;
mod session_window;
mod settings;
mod standing;
mod stats;
mod switches;
mod tasks;
mod terms;
#[cfg(test)]
mod tests;
mod tool_use;
mod tracking;
mod watch;

pub use breach::Breach;
pub use drift::{DETECTORS, Detector};
pub use history::{History, Outline};
pub use judgement::Judgement;
pub use outliers::Outlier;
pub use rules::Rules;
pub use settings::{
    BaselineSettings, CohortSettings, DetectorSettings, MetricName, MetricSettings, Settings,
    SigmaSettings,
};
pub use standing::{Standing, Unknown};
pub use terms::{Acceptance, Pin, Ruled, Terms};
pub use watch::Watch;

/// Raise this with any change to what a [`History`] holds or how it is judged. Saved histories are
/// then rebuilt.
pub const VERSION: u64 = 4;

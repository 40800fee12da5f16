//! Finds drift in a cohort's sessions, and trouble in one that is running. Pure: the same history always gives the same findings.

mod baseline;
mod breach;
mod history;
mod incident;
pub mod live;
mod settings;
mod sigma;
mod watch;

use driftgate_model::finding::{Direction, Finding, Observation};
use serde::Serialize;

pub use breach::Breach;
pub use history::{History, histories};
pub use settings::{
    BaselineSettings, CohortSettings, MetricName, MetricSettings, Settings, SigmaSettings,
};
pub use watch::Watch;

/// The registry of drift detectors.
pub static DETECTORS: &[Detector] = &[sigma::SIGMA];

pub struct Detector {
    pub name: &'static str,
    pub summary: &'static str,
    pub explanation: &'static str,
    judge: fn(&History<'_>, &Settings) -> Judgement,
}

#[derive(Debug, Default)]
pub struct Judgement {
    /// Past ones too, oldest first.
    pub findings: Vec<Finding>,
    pub standings: Vec<Standing>,
    /// What the next session would make or keep a blocking finding with.
    pub breaches: Vec<Breach>,
}

/// Where one watched metric stands at the end of a history.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Standing {
    pub metric: &'static str,
    pub direction: Direction,
    /// The metric is a count, and these values are that count per tool call.
    pub per_tool_call: bool,
    /// How the newest session measured it, where there is more than one way.
    pub basis: Option<String>,
    /// How many more sessions must give a value before it can be judged.
    pub sessions_needed: usize,
    pub baseline: Option<f64>,
    pub limit: Option<f64>,
    /// The sessions under test. Empty until it can be judged.
    pub latest: Vec<Observation>,
    /// How many of the newest sessions in a row are in breach.
    pub streak: usize,
    /// The last values, oldest first.
    pub recent: Vec<f64>,
    /// It had a baseline, but is now measured on another basis, which has none yet.
    pub relearning: bool,
    /// Set when the newest sessions have no value, so that all of the above is out of date.
    pub unknown: Option<Unknown>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Unknown {
    pub sessions: usize,
    pub reason: String,
}

pub fn judge(history: &History<'_>, settings: &Settings) -> Judgement {
    let mut all = Judgement::default();
    for detector in DETECTORS {
        let judgement = (detector.judge)(history, settings);
        all.findings.extend(judgement.findings);
        all.standings.extend(judgement.standings);
        all.breaches.extend(judgement.breaches);
    }
    all.findings.sort_by_key(|finding| finding.started_at);
    all
}

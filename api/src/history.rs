//! Defines the replies that come from a cohort's whole history: baselines to pin, and backtests.

use driftgate_detectors::Pin;
use driftgate_detectors::backtest::{Backtest, RealOrder};
use driftgate_model::finding::Cohort;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The baselines that could be pinned or exported.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Baselines {
    /// One for each cohort that has enough sessions.
    pub pins: Vec<Pin>,
    /// The other cohorts, each with how many sessions it has.
    pub too_short: Vec<(Cohort, usize)>,
}

/// How the detectors fare on one cohort's history.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CohortBacktest {
    /// The cohort.
    #[serde(flatten)]
    pub cohort: Cohort,
    /// How many of its sessions are judged, and in no blocking finding.
    pub sessions: usize,
    /// How many more it takes to shuffle them.
    pub sessions_needed: usize,
    /// The seed of the shuffles.
    pub seed: u64,
    /// How many shuffles were asked for.
    pub shuffles: usize,
    /// What the history gives in its own order.
    pub real_order: RealOrder,
    /// What it gives when shuffled. Absent while it needs more sessions.
    #[serde(flatten)]
    pub backtest: Option<Backtest>,
}

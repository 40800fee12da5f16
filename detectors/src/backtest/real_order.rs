//! Summarises the findings on a cohort's sessions in the order in which they ran, without shuffling.

use std::collections::HashSet;

use driftgate_model::Session;
use driftgate_model::finding::{CauseKind, Finding, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::Settings;

/// What the detectors made of a cohort's sessions in the order in which they ran.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct RealOrder {
    /// How many sessions got a verdict, which excludes those needed for the first baseline and
    /// test.
    pub verdicts: usize,
    /// The number of blocking findings.
    pub alarms: usize,
    /// How many of those came with no change of model or effort. Each is a silent regression or a
    /// false alarm.
    pub unexplained: usize,
    /// The unexplained findings per 1,000 verdicts.
    pub unexplained_per_1000: f64,
    /// How many sessions ran while an unexplained finding was blocking.
    pub red_sessions: usize,
    /// The findings that only warn because the work explains them.
    pub explained_by_work: usize,
}

impl RealOrder {
    /// Summarises the findings of these judged sessions.
    pub fn of(sessions: &[&Session], findings: &[Finding], settings: &Settings) -> Self {
        let warm_up = settings.baseline.least() + settings.sigma.run_length() - 1;
        let verdicts = sessions.len().saturating_sub(warm_up);
        let (blocking, warnings): (Vec<&Finding>, Vec<_>) =
            findings.iter().partition(|finding| finding.severity == Severity::Block);
        let has_switch = |finding: &Finding| {
            finding.causes.iter().any(|it| matches!(it.kind, CauseKind::Model | CauseKind::Effort))
        };
        let unexplained = || blocking.iter().filter(|finding| !has_switch(finding));
        let red_in = |finding: &&Finding| {
            let ids = sessions.iter().map(|session| &session.key.id);
            let since = ids.skip_while(|id| **id != finding.flagged_session);
            since.take_while(|id| Some(*id) != finding.ended_session.as_ref()).collect::<Vec<_>>()
        };
        let red: HashSet<&String> = unexplained().flat_map(red_in).collect();
        let is_explained = |it: &&&Finding| it.evidence.iter().any(|it| it.explained_by.is_some());
        Self {
            verdicts,
            alarms: blocking.len(),
            unexplained: unexplained().count(),
            unexplained_per_1000: 1000.0 * unexplained().count() as f64 / verdicts.max(1) as f64,
            red_sessions: red.len(),
            explained_by_work: warnings.iter().filter(is_explained).count(),
        }
    }
}

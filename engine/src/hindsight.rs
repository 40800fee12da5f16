//! What a whole history shows: where it changed, and how the detectors would fare on it.

use driftgate_detectors::Rules;
use driftgate_detectors::backtest::{self, Backtest, Plan, RealOrder};
use driftgate_detectors::changes::{self, Change};
use driftgate_model::Time;
use driftgate_model::finding::Cohort;
use serde::Serialize;

use crate::baselines::Judged;
use crate::{Engine, Filter, Result};

#[derive(Debug, Serialize)]
pub struct CohortBacktest {
    #[serde(flatten)]
    pub cohort: Cohort,
    /// Those that are judged, and in no blocking finding.
    pub sessions: usize,
    pub sessions_needed: usize,
    pub seed: u64,
    pub shuffles: usize,
    pub real_order: RealOrder,
    /// Absent while it needs more sessions.
    #[serde(flatten)]
    pub backtest: Option<Backtest>,
}

impl Engine {
    /// Oldest first. The filter's `since` chooses among them and leaves the history whole.
    pub fn changes(&mut self, filter: &Filter, now: Time) -> Result<Vec<Change>> {
        let sessions = self.sessions(&Filter { since: None, ..filter.clone() })?;
        let rules = Rules::new(&self.config.detection);
        let changes = |judged: Judged<'_>| {
            changes::changes(&judged.cohort, &judged.all, &judged.findings, &rules)
        };
        let mut all: Vec<Change> =
            self.judged(&sessions, now)?.into_iter().flat_map(changes).collect();
        all.retain(|change| Some(change.onset_at) >= filter.since);
        all.sort_by_key(|change| change.onset_at);
        Ok(all)
    }

    /// The cohorts with the most sessions first.
    pub fn backtest(
        &mut self,
        filter: &Filter,
        plan: &Plan,
        now: Time,
    ) -> Result<Vec<CohortBacktest>> {
        let (sessions, settings) = (self.sessions(filter)?, &self.config.detection);
        let test = |Judged { cohort, all, healthy, findings, .. }: Judged<'_>| {
            let sessions_needed = backtest::least_sessions(settings).saturating_sub(healthy.len());
            let backtest = (sessions_needed == 0)
                .then(|| backtest::backtest(&cohort, &healthy, settings, plan));
            CohortBacktest {
                cohort,
                sessions: healthy.len(),
                sessions_needed,
                seed: plan.seed,
                shuffles: plan.shuffles,
                real_order: RealOrder::of(&all, &findings, settings),
                backtest,
            }
        };
        let mut all: Vec<CohortBacktest> =
            self.judged(&sessions, now)?.into_iter().map(test).collect();
        all.sort_by_key(|test| std::cmp::Reverse(test.sessions));
        Ok(all)
    }
}

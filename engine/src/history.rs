//! Analyses whole histories of cohorts: finds where metrics changed, and backtests the detectors.

use crate::baselines;
use driftgate_api::history::CohortBacktest;
use driftgate_config::Config;
use driftgate_detectors::Rules;
use driftgate_detectors::backtest::{self, Plan, RealOrder};
use driftgate_detectors::changes::{self, Change};
use driftgate_model::{SessionKey, Time};
use driftgate_store::Store;

use crate::baselines::Judged;
use crate::diagnosis::{self, SESSIONS_PER_SIDE};
use crate::error::Result;
use driftgate_api::Filter;

/// The points at which metrics changed, oldest first. The filter's `since` selects changes, but the whole
/// history is analysed.
pub fn changes(
    store: &dyn Store,
    config: &Config,
    filter: &Filter,
    now: Time,
) -> Result<Vec<Change>> {
    let rules = Rules::new(&config.detection);
    let mut all = Vec::new();
    let whole = Filter { since: None, ..filter.clone() };
    baselines::for_each_judged(store, config, &whole, now, |judged| {
        let mut changes = changes::changes(&judged.cohort, &judged.all, &judged.findings, &rules);
        let is_of_behavior = |change: &&mut Change| change.kind == changes::Kind::Behavior;
        let place =
            |change: &Change| judged.all.partition_point(|it| it.started_at < change.onset_at);
        let onsets: Vec<usize> =
            changes.iter_mut().filter(is_of_behavior).map(|it| place(it)).collect();
        changes.retain(|change| Some(change.onset_at) >= filter.since);
        let keys: Vec<SessionKey> = judged.all.iter().map(|session| session.key.clone()).collect();
        for change in changes.iter_mut().filter(is_of_behavior) {
            // The sessions compared before and after this change stop at the previous and the next change.
            let onset = place(change);
            let start = onsets.iter().copied().filter(|at| *at < onset).max().unwrap_or(0);
            let end = onsets.iter().copied().filter(|at| *at > onset).min().unwrap_or(keys.len());
            let sides = [&keys[start..onset], &keys[onset..end.min(onset + SESSIONS_PER_SIDE)]];
            let metrics: Vec<String> =
                change.effects.iter().map(|it| it.metric.to_owned()).collect();
            change.explanation =
                diagnosis::explain(store, config, sides, &metrics)?.unwrap_or_default();
        }
        all.extend(changes);
        Ok(())
    })?;
    all.sort_by_key(|change| change.onset_at);
    Ok(all)
}

/// Backtests each matching cohort. The cohorts with the most sessions come first.
pub fn backtest(
    store: &dyn Store,
    config: &Config,
    filter: &Filter,
    plan: &Plan,
    now: Time,
) -> Result<Vec<CohortBacktest>> {
    let settings = &config.detection;
    let test = |Judged { cohort, all, healthy, findings, .. }: Judged<'_>| {
        let sessions_needed = backtest::least_sessions(settings).saturating_sub(healthy.len());
        let backtest =
            (sessions_needed == 0).then(|| backtest::backtest(&cohort, &healthy, settings, plan));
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
    let mut all = Vec::new();
    baselines::for_each_judged(store, config, filter, now, |judged| {
        all.push(test(judged));
        Ok(())
    })?;
    all.sort_by_key(|test| std::cmp::Reverse(test.sessions));
    Ok(all)
}

//! Analyses whole histories of cohorts: finds where metrics changed, and backtests the detectors.

use std::collections::BTreeMap;

use driftgate_api::Filter;
use driftgate_api::history::CohortBacktest;
use driftgate_config::Config;
use driftgate_detectors::backtest::{self, Plan, RealOrder};
use driftgate_detectors::changes::{Change, Kind, Search};
use driftgate_model::{SessionKey, Time};
use driftgate_store::{Group, Store};

use crate::baselines::{self, Judged};
use crate::diagnosis::{self, SESSIONS_PER_SIDE};
use crate::drift::Judge;
use crate::error::Result;
use crate::{projects, query, terms};

/// The start and the id of each of a cohort's judged sessions, oldest first.
type Starts = Vec<(Time, String)>;

/// The points at which metrics changed, oldest first. The filter's `since` selects changes, but the whole
/// history is analysed.
pub fn changes(
    store: &mut dyn Store,
    config: &Config,
    filter: &Filter,
    now: Time,
) -> Result<Vec<Change>> {
    let judge = Judge::new(&config.detection, terms::load(store, &config.aliases)?, now);
    let whole = Filter { since: None, ..projects::follow(store, config, filter)? };
    let mut all = Vec::new();
    for (group, _) in store.groups(whole.agent.as_deref(), whole.project.as_deref())? {
        for (mut changes, starts) in search(store, &judge, &group, &whole)? {
            let place = |change: &Change| starts.partition_point(|it| it.0 < change.onset_at);
            let is_of_behavior = |change: &&mut Change| change.kind == Kind::Behavior;
            let onsets =
                Vec::from_iter(changes.iter_mut().filter(is_of_behavior).map(|it| place(it)));
            changes.retain(|change| Some(change.onset_at) >= filter.since);
            for change in changes.iter_mut().filter(is_of_behavior) {
                // The sessions compared before and after this change stop at the previous and the next change.
                let onset = place(change);
                let earlier = onsets.iter().copied().filter(|at| *at < onset);
                let later = onsets.iter().copied().filter(|at| *at > onset);
                let start = earlier.fold(onset.saturating_sub(SESSIONS_PER_SIDE), usize::max);
                let end = later.fold(starts.len().min(onset + SESSIONS_PER_SIDE), usize::min);
                let [before, after] = [start..onset, onset..end].map(|side| {
                    Vec::from_iter(
                        starts[side].iter().map(|(_, id)| SessionKey::new(&group.agent, id)),
                    )
                });
                let metrics = Vec::from_iter(change.effects.iter().map(|it| it.metric.to_owned()));
                change.explanation =
                    diagnosis::explain(store, config, [&before, &after], &metrics)?
                        .unwrap_or_default();
            }
            all.extend(changes);
        }
    }
    all.sort_by_key(|change| change.onset_at);
    Ok(all)
}

/// The changes in each of a group's cohorts, still without their explanations.
fn search(
    store: &mut dyn Store,
    judge: &Judge<'_>,
    group: &Group,
    filter: &Filter,
) -> Result<Vec<(Vec<Change>, Starts)>> {
    let Judge { rules, terms, now, .. } = judge;
    let mut cohorts = BTreeMap::new();
    for history in judge.histories(store, group, filter, None)?.0 {
        let findings = history.judgement(rules, terms).findings;
        let search = Search::new(history.cohort.clone(), findings, rules);
        cohorts.insert(history.cohort.clone(), (history, search, Starts::new()));
    }
    let settings = &rules.settings.cohort;
    query::scan(store, query::selection_in(group, filter), |page| {
        for session in page {
            if let Some((history, search, starts)) = cohorts.get_mut(&settings.cohort_of(&session))
                && settings.has_been_over(&session, *now)
                && history.can_judge(&session)
            {
                starts.push((session.started_at, session.key.id.clone()));
                search.push(session);
            }
        }
        Ok(())
    })?;
    Ok(cohorts.into_values().map(|(_, search, starts)| (search.finish(), starts)).collect())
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
    let judge = Judge::new(settings, terms::load(store, &config.aliases)?, now);
    baselines::for_each_judged(store, config, filter, &judge, |judged| {
        all.push(test(judged));
        Ok(())
    })?;
    all.sort_by_key(|test| std::cmp::Reverse(test.sessions));
    Ok(all)
}

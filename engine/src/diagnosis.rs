//! Diagnoses sessions, and explains findings, changes and comparisons from their trajectories.

use std::collections::HashMap;

use driftgate_analysis::diagnosis::behaviours::Behaviours;
use driftgate_analysis::diagnosis::{Diagnoser, Diagnosis};
use driftgate_analysis::trajectory::Trajectory;
use driftgate_api::Filter;
use driftgate_config::Config;
use driftgate_detectors::explanation;
use driftgate_model::finding::{Contributor, Finding};
use driftgate_model::{Session, SessionKey, Time};
use driftgate_store::{Selection, Slice, Store};

use crate::error::Result;
use crate::{projects, query, summaries};

/// Without `since`, a diagnosis covers this many days up to the newest session.
const USUAL_DAYS: i64 = 30;
/// An explanation looks at no more than this many sessions on each side.
pub(crate) const SESSIONS_PER_SIDE: usize = 50;

/// Diagnoses the sessions that pass the filter, or only the `newest` of them.
pub fn diagnose(
    store: &dyn Store,
    config: &Config,
    filter: &Filter,
    newest: Option<usize>,
) -> Result<Diagnosis> {
    let mut selection = query::selection(&projects::follow(store, config, filter)?);
    if selection.since.is_none() {
        let last = store.select(&selection, Slice { take: 1, ..Slice::default() })?.pop();
        selection.since = last.map(|last| Time(last.started_at.0 - USUAL_DAYS * 86_400_000));
    }
    let sessions = store
        .select(&selection, Slice { take: newest.unwrap_or(usize::MAX), ..Slice::default() })?;
    of_sessions(store, config, &sessions)
}

pub(crate) fn of_sessions(
    store: &dyn Store,
    config: &Config,
    sessions: &[Session],
) -> Result<Diagnosis> {
    let mut diagnoser = Diagnoser::new(&config.prices);
    let keys: Vec<SessionKey> = sessions.iter().map(|session| session.key.clone()).collect();
    let by_key: HashMap<&SessionKey, &Session> = keys.iter().zip(sessions).collect();
    for_each_trajectory(store, config, &keys, |key, trajectory| {
        if let Some(session) = by_key.get(key) {
            diagnoser.add(session, trajectory);
        }
    })?;
    Ok(diagnoser.finish())
}

/// What differs between two sets of sessions, each oldest first. `metrics` are those that moved.
pub fn explain(
    store: &dyn Store,
    config: &Config,
    sides: [&[SessionKey]; 2],
    metrics: &[String],
) -> Result<Option<Vec<Contributor>>> {
    let behaviours = |keys: &[SessionKey]| -> Result<Vec<Behaviours>> {
        let mut all = Vec::new();
        let newest = &keys[keys.len().saturating_sub(SESSIONS_PER_SIDE)..];
        for_each_trajectory(store, config, newest, |key, it| {
            all.push(Behaviours::of(&key.id, it))
        })?;
        // The order in which a store returns records must not change the test's result.
        all.sort_by(|a, b| a.session.cmp(&b.session));
        Ok(all)
    };
    Ok(explanation::explain(&behaviours(sides[0])?, &behaviours(sides[1])?, metrics))
}

/// Fills in a drift finding's explanation, by comparing its sessions with those before it.
pub(crate) fn explain_finding(
    store: &dyn Store,
    config: &Config,
    finding: &mut Finding,
) -> Result<()> {
    if finding.evidence.is_empty() {
        return Ok(());
    }
    let selection = Selection {
        until: Some(finding.started_at),
        min_tool_calls: 1.0,
        ..query::selection_of(config, &finding.cohort)
    };
    let before = store.select(&selection, Slice { take: SESSIONS_PER_SIDE, ..Slice::default() })?;
    let before: Vec<SessionKey> = before.into_iter().map(|session| session.key).collect();
    let after = finding.sessions.iter().map(|id| SessionKey::new(&finding.cohort.agent, id));
    finding.explanation =
        explain(store, config, [&before, &Vec::from_iter(after)], &finding.metrics)?;
    Ok(())
}

/// Calls `take` with each session's trajectory, skipping sessions whose events were pruned.
pub(crate) fn for_each_trajectory(
    store: &dyn Store,
    config: &Config,
    keys: &[SessionKey],
    mut take: impl FnMut(&SessionKey, &Trajectory),
) -> Result<()> {
    for keys in keys.chunks(summaries::SUMMARIES_PER_WRITE) {
        store.records(keys, &mut |key, record| {
            let (_, trajectory) = summaries::measure(key, record, None, &config.prices);
            if !trajectory.is_pruned {
                take(key, &trajectory);
            }
        })?;
    }
    Ok(())
}

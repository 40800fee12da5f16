//! Lists the gate's decisions.

use std::collections::{BTreeSet, HashSet};

use driftgate_api::Filter;
use driftgate_config::Config;
use driftgate_model::gate::Logged;
use driftgate_model::{Session, SessionKey};
use driftgate_store::{Placement, Store};

use crate::error::Result;
use crate::projects;

const DECISIONS_PER_PAGE: usize = 500;

/// The newest `limit` decisions before a cursor, oldest first, and the cursor for any older ones. The
/// filter's `since` and `until` apply to the decisions, and the rest to their sessions.
pub fn newest(
    store: &dyn Store,
    config: &Config,
    filter: &Filter,
    mut before: Option<i64>,
    limit: usize,
) -> Result<(Vec<Logged>, Option<i64>)> {
    let of_sessions =
        Filter { since: None, until: None, ..projects::follow(store, config, filter)? };
    let mut found: Vec<(i64, Logged)> = Vec::new();
    while found.len() <= limit {
        let mut page = store.decisions(None, before, DECISIONS_PER_PAGE)?;
        let Some((oldest, _)) = page.first() else { break };
        before = Some(*oldest);
        page.retain(|(_, (_, entry))| {
            Some(entry.time) >= filter.since && filter.until.is_none_or(|until| entry.time < until)
        });
        let fitting = fitting(store, &of_sessions, page.iter().map(|(_, (key, _))| key))?;
        found.extend(page.into_iter().rev().filter(|(_, (key, _))| fitting.contains(key)));
    }
    let has_older = found.len() > limit;
    found.truncate(limit);
    let older = found.last().map(|(number, _)| *number).filter(|_| has_older);
    Ok((found.into_iter().rev().map(|(_, logged)| logged).collect(), older))
}

/// All decisions on one session's tree, oldest first.
pub fn on(store: &dyn Store, session: &SessionKey) -> Result<Vec<Logged>> {
    let numbered = store.decisions(Some(session), None, usize::MAX)?;
    Ok(numbered.into_iter().map(|(_, logged)| logged).collect())
}

/// Those of these sessions that pass the filter.
fn fitting<'a>(
    store: &dyn Store,
    filter: &Filter,
    keys: impl Iterator<Item = &'a SessionKey>,
) -> Result<HashSet<SessionKey>> {
    let keys = Vec::from_iter(keys.cloned().collect::<BTreeSet<_>>());
    // A session that has no metrics yet is known by its key alone.
    let session = |(placement, key): (Placement, SessionKey)| {
        placement.summary.unwrap_or(Session { key, ..Session::default() })
    };
    let mut sessions = Vec::from_iter(store.placements(&keys)?.into_iter().zip(keys).map(session));
    filter.narrow(&mut sessions);
    sessions.retain(|session| {
        filter.agent.as_ref().is_none_or(|agent| *agent == session.key.agent)
            && (filter.project.is_none() || filter.project == session.project)
    });
    Ok(sessions.into_iter().map(|session| session.key).collect())
}

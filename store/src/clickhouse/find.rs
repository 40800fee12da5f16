//! Answers a [`Lookup`] in ClickHouse.

use std::collections::BTreeSet;

use driftgate_model::gate::RUN_LABEL;
use driftgate_model::{Digest, SessionKey};

use super::cluster::Cluster;
use super::index::{self, IndexEntry, Topic};
use super::row::Kind;
use super::session_tree::{self, SessionTrees};
use super::sql::sql;
use super::{document, stale, summary};
use crate::{Lookup, Result};

pub(super) fn keys(cluster: &Cluster, lookup: Lookup<'_>) -> Result<Vec<SessionKey>> {
    match lookup {
        Lookup::Id(id) => session_tree::with_ids(cluster, [id]),
        Lookup::IdPrefix(prefix) => with_prefix(cluster, prefix),
        Lookup::Run(run_id) => of_run(cluster, run_id),
        Lookup::Roots { files, others } => {
            let files = document::files(cluster, files.iter().map(String::as_str))?;
            let editions = files.iter().map(|(path, file)| file.digest(path).0);
            let entries = index::find(cluster, Topic::File, editions)?;
            let in_files = entries.iter().map(IndexEntry::session);
            roots(cluster, &Vec::from_iter(in_files.chain(others.iter().cloned())))
        }
        Lookup::Stale(analysis_version) => stale::sessions(cluster, analysis_version),
        // In a fleet most changed sessions are still running, and every new session's first hook
        // call would summarise them again.
        Lookup::Changed { .. } => Ok(Vec::new()),
    }
}

pub(super) fn roots(cluster: &Cluster, sessions: &[SessionKey]) -> Result<Vec<SessionKey>> {
    let trees = SessionTrees::load(cluster, sessions, &[])?;
    let roots: BTreeSet<_> = sessions.iter().map(|session| trees.root(session)).collect();
    Ok(Vec::from_iter(roots))
}

fn with_prefix(cluster: &Cluster, prefix: &str) -> Result<Vec<SessionKey>> {
    let mut rows: Vec<(String, String)> = cluster.gather(&sql!(
        "SELECT DISTINCT agent, id FROM (
             SELECT agent, id FROM note WHERE kind = ? AND id >= ? AND id < ? AND key != ?
             GROUP BY id, agent, key HAVING argMax(weight, version) != 0)",
        Kind::Summary,
        prefix,
        format!("{prefix}{}", char::MAX),
        summary::key_of(&None)?.0
    ))?;
    rows.sort_unstable();
    Ok(rows.into_iter().map(|(agent, id)| SessionKey { agent, id }).collect())
}

fn of_run(cluster: &Cluster, run_id: &str) -> Result<Vec<SessionKey>> {
    let entries = index::find(cluster, Topic::Run, [Digest::of(run_id).0])?;
    let keys: Vec<SessionKey> = entries.iter().map(IndexEntry::session).collect();
    let trees = SessionTrees::load(cluster, &keys, &[Kind::UserAttributes])?;
    let mut sessions = Vec::new();
    for key in keys.into_iter().filter(|key| trees.is_root(key)) {
        // The index also lists sessions whose label has changed since.
        if trees.attributes(&key)?.labels.get(RUN_LABEL).is_some_and(|id| id == run_id) {
            sessions.push(key);
        }
    }
    Ok(sessions)
}

//! Implements [`OutcomeStore`] for ClickHouse.

use std::collections::HashMap;

use driftgate_model::outcome::Outcome;
use driftgate_model::{Digest, SessionKey};
use serde::{Deserialize, Serialize};

use super::clock::{next_version, now_us};
use super::cluster::Cluster;
use super::open::ClickHouseStore;
use super::row::VersionedRow;
use super::session_tree;
use super::shard::TableRow;
use super::sql::sql;
use crate::{OutcomeStore, Result, codec};

#[derive(clickhouse::Row, Serialize, Deserialize)]
pub(super) struct OutcomeRow {
    key: u64,
    version: u64,
    /// The version that the outcome had when it was first stored, which keeps its place in lists.
    first: u64,
    arm: String,
    session_id: String,
    passed: Option<bool>,
    #[serde(with = "serde_bytes")]
    pub document: Vec<u8>,
}

impl TableRow for OutcomeRow {
    const TABLE: &'static str = "outcome";
}

impl OutcomeRow {
    pub fn new(outcome: &Outcome, version: u64, first: u64) -> Result<Self> {
        Ok(Self {
            key: outcome.key().0,
            version,
            first,
            arm: outcome.arm.clone(),
            session_id: outcome.session_id.clone().unwrap_or_default(),
            passed: outcome.passed,
            document: codec::to_json(outcome)?.into_bytes(),
        })
    }
}

/// For each session id that has graded outcomes, whether all of them are passes.
pub(super) fn passed(cluster: &Cluster, sessions: &[SessionKey]) -> Result<HashMap<String, bool>> {
    let rows = cluster.on_first(sessions.iter().map(|session| session.id.as_str()), |ids| {
        sql!(
            "SELECT session_id, min(assumeNotNull(passed)) FROM outcome FINAL
             WHERE session_id IN ? AND isNotNull(passed) GROUP BY session_id",
            ids
        )
    })?;
    Ok(rows.into_iter().collect::<HashMap<String, bool>>())
}

/// Changes the revision of the sessions of any agent that have these ids.
pub(super) fn touch(cluster: &Cluster, ids: &[String]) -> Result<()> {
    let sessions = session_tree::with_ids(cluster, ids.iter().map(String::as_str))?;
    let cause = Digest::default().and_number(now_us());
    let rows = sessions.iter().map(|session| VersionedRow::touch(session, cause));
    cluster.insert(rows.collect::<Result<_>>()?)
}

impl OutcomeStore for ClickHouseStore {
    fn save_outcomes(&mut self, outcomes: &[Outcome]) -> Result<()> {
        let keys = outcomes.iter().map(|outcome| outcome.key().0);
        let stored: Vec<(u64, u64, u64, String)> = self.cluster.on_first(keys, |keys| {
            sql!("SELECT key, version, first, session_id FROM outcome FINAL WHERE key IN ?", keys)
        })?;
        let mut known: HashMap<u64, (u64, u64)> =
            stored.iter().map(|(key, version, first, _)| (*key, (*version, *first))).collect();
        let mut rows = Vec::new();
        for outcome in outcomes {
            let before = known.get(&outcome.key().0).copied();
            let version = next_version(before.map(|(version, _)| version));
            let first = before.map_or(version, |(_, first)| first);
            known.insert(outcome.key().0, (version, first));
            rows.push(OutcomeRow::new(outcome, version, first)?);
        }
        let ids = rows.iter().map(|row| row.session_id.clone());
        let ids: Vec<String> = ids.chain(stored.into_iter().map(|(.., id)| id)).collect();
        // The sessions are also touched before the insert. A sender that is cut off just after it
        // finds its outcomes stored and does not retry, so the second touch may never happen.
        touch(&self.cluster, &ids)?;
        self.cluster.insert(rows)?;
        touch(&self.cluster, &ids)
    }

    fn outcomes(&self, arm: Option<&str>) -> Result<Vec<Outcome>> {
        let which = arm.map_or(sql!("1"), |arm| sql!("arm = ?", arm));
        let query = sql!("SELECT document FROM outcome FINAL WHERE ? ORDER BY first", which);
        let documents: Vec<String> = self.cluster.first().rows(query)?;
        documents.iter().map(|document| codec::from_json(document)).collect()
    }

    fn arms(&self) -> Result<Vec<String>> {
        let query = sql!("SELECT arm FROM outcome FINAL GROUP BY arm ORDER BY max(first) DESC");
        self.cluster.first().rows(query)
    }
}

//! Implements [`OutcomeStore`] for ClickHouse.

use std::collections::HashMap;

use driftgate_model::SessionKey;
use driftgate_model::outcome::Outcome;
use serde::{Deserialize, Serialize};

use super::clock::next_version;
use super::database::Database;
use super::database::TableRow;
use super::open::ClickHouseStore;
use super::property::{self, Kind};
use super::session_tree::{self, SessionTrees};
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
    document: Vec<u8>,
}

impl TableRow for OutcomeRow {
    const TABLE: &'static str = "outcomes";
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
pub(super) fn passed(
    database: &Database,
    sessions: &[SessionKey],
) -> Result<HashMap<String, bool>> {
    let rows = database.look_up(sessions.iter().map(|session| session.id.as_str()), |ids| {
        sql!(
            "SELECT session_id, min(assumeNotNull(passed)) FROM outcomes FINAL
             WHERE session_id IN ? AND isNotNull(passed) GROUP BY session_id",
            ids
        )
    })?;
    Ok(rows.into_iter().collect::<HashMap<String, bool>>())
}

/// Changes the revision of the sessions of any agent that have these ids.
pub(super) fn mark_changed(database: &Database, ids: &[String]) -> Result<()> {
    let sessions = session_tree::with_ids(database, ids.iter().map(String::as_str))?;
    let mut trees = SessionTrees::load(database, &sessions, &[Kind::Changed])?;
    sessions.iter().try_for_each(|session| trees.set(session, Kind::Changed, "", ()))?;
    property::insert(database, trees.changes)
}

impl OutcomeStore for ClickHouseStore {
    fn save_outcomes(&mut self, outcomes: &[Outcome]) -> Result<()> {
        let keys = outcomes.iter().map(|outcome| outcome.key().0);
        let stored: Vec<(u64, u64, u64, String)> = self.database.look_up(keys, |keys| {
            sql!("SELECT key, version, first, session_id FROM outcomes FINAL WHERE key IN ?", keys)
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
        // The sessions are also marked before the insert. A sender that is cut off just after it
        // finds its outcomes stored and does not retry, so the second marking may never happen.
        mark_changed(&self.database, &ids)?;
        self.database.insert(&rows)?;
        mark_changed(&self.database, &ids)
    }

    fn outcomes(&self, arm: Option<&str>) -> Result<Vec<Outcome>> {
        let which = arm.map_or(sql!("1"), |arm| sql!("arm = ?", arm));
        let query = sql!("SELECT document FROM outcomes FINAL WHERE ? ORDER BY first", which);
        let documents: Vec<String> = self.database.rows(&query)?;
        documents.iter().map(|document| codec::from_json(document)).collect()
    }

    fn arms(&self) -> Result<Vec<String>> {
        let query = sql!("SELECT arm FROM outcomes FINAL GROUP BY arm ORDER BY max(first) DESC");
        self.database.rows(&query)
    }
}

//! The rows of `outcomes`, and how they affect sessions.

use std::collections::HashMap;

use driftgate_model::SessionKey;
use driftgate_model::outcome::Outcome;
use serde::{Deserialize, Serialize};

use super::database::Database;
use super::database::TableRow;
use super::property::Kind;
use super::session_tree::{self, SessionTrees};
use super::sql::sql;
use crate::{Result, codec};

#[derive(clickhouse::Row, Serialize, Deserialize)]
pub(super) struct OutcomeRow {
    key: u64,
    version: u64,
    /// The version that the outcome had when it was first stored, which keeps its place in lists.
    first: u64,
    arm: String,
    pub session_id: String,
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
    database.insert_properties(trees.changes)
}

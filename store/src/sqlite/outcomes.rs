//! Implements [`OutcomeStore`] for SQLite.

use driftgate_model::outcome::Outcome;
use rusqlite::{Connection, params};

use super::open::SqliteStore;
use super::query::{all, first, run};
use crate::{OutcomeStore, Result, codec};

pub(super) fn save(db: &Connection, outcome: &Outcome) -> Result<()> {
    let key = outcome.key().0 as i64;
    let document = codec::to_json(outcome)?;
    // Both the session that the outcome names and the one that it named before change.
    let sql = "UPDATE session SET revision = revision + 1, stamp = NULL WHERE agent IN (SELECT agent FROM sighting)
               AND name IN (?, (SELECT session_id FROM outcome WHERE key = ?))";
    run(db, sql, params![outcome.session_id, key])?;
    let sql =
        "INSERT INTO outcome (key, arm, session_id, passed, document) VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT DO UPDATE SET session_id = ?3, passed = ?4, document = ?5";
    run(db, sql, params![key, outcome.arm, outcome.session_id, outcome.passed, document]).map(drop)
}

impl OutcomeStore for SqliteStore {
    fn save_outcomes(&mut self, outcomes: &[Outcome]) -> Result<()> {
        self.writing(|db| outcomes.iter().try_for_each(|outcome| save(db, outcome)))
    }

    fn arms(&self) -> Result<Vec<String>> {
        let sql = "SELECT arm FROM outcome GROUP BY arm ORDER BY max(id) DESC";
        all(&self.connection, sql, [], first)
    }

    fn outcomes(&self, arm: Option<&str>) -> Result<Vec<Outcome>> {
        let condition = if arm.is_some() { "arm = ?" } else { "? IS NULL" };
        let sql = format!("SELECT document FROM outcome WHERE {condition} ORDER BY id");
        all(&self.connection, &sql, [arm], |row| codec::from_json(&row.get::<_, String>(0)?))
    }
}

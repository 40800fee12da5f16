//! Outcomes in SQLite.

use driftgate_model::outcome::Outcome;
use rusqlite::params;

use super::SqliteStore;
use super::read::all;
use super::write::run;
use crate::{OutcomeStore, Result, codec};

impl OutcomeStore for SqliteStore {
    fn save_outcomes(&mut self, outcomes: &[Outcome]) -> Result<()> {
        self.writing(|db| {
            for outcome in outcomes {
                let (key, document) = (outcome.key().0 as i64, codec::to_json(outcome)?);
                let sql = "UPDATE session SET revision = revision + 1, stamp = NULL WHERE agent IN (SELECT agent FROM sighting)
                           AND name IN (?, (SELECT session_id FROM outcome WHERE key = ?))";
                run(db, sql, params![outcome.session_id, key])?;
                let sql = "INSERT INTO outcome (key, arm, session_id, passed, document) VALUES (?1, ?2, ?3, ?4, ?5)
                           ON CONFLICT DO UPDATE SET session_id = ?3, passed = ?4, document = ?5";
                run(db, sql, params![key, outcome.arm, outcome.session_id, outcome.passed, document])?;
            }
            Ok(())
        })
    }

    fn arms(&self) -> Result<Vec<String>> {
        all(
            &self.connection,
            "SELECT arm FROM outcome GROUP BY arm ORDER BY max(id) DESC",
            [],
            super::read::first,
        )
    }

    fn outcomes(&self, arm: Option<&str>) -> Result<Vec<Outcome>> {
        let sql = format!(
            "SELECT document FROM outcome WHERE {} ORDER BY id",
            if arm.is_some() { "arm = ?" } else { "? IS NULL" }
        );
        all(&self.connection, &sql, [arm], |row| codec::from_json(&row.get::<_, String>(0)?))
    }
}

//! Implements [`OutcomeStore`] for ClickHouse.

use std::collections::HashMap;

use driftgate_model::outcome::Outcome;

use super::clock::next_version;
use super::handle::ClickHouseStore;
use super::outcome::{OutcomeRow, mark_changed};
use super::sql::sql;
use crate::{OutcomeStore, Result, codec};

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

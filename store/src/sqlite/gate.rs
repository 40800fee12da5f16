//! Implements [`GateStore`] for SQLite.

use driftgate_model::SessionKey;
use driftgate_model::batch::Batch;
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, GateState, Logged};
use rusqlite::params;

use super::open::{self, SqliteStore};
use super::query::{Id, all, pair, run};
use super::read::{self, DECISIONS};
use super::write;
use crate::{GateStore, Result, codec};

impl GateStore for SqliteStore {
    fn gate_state(&self, session: &SessionKey) -> Result<(SessionKey, GateState)> {
        self.reading(|db| {
            let Some(root) = read::root_of(db, session)? else {
                return Ok((session.clone(), GateState::default()));
            };
            let key = read::key_of(db, root)?.unwrap_or_else(|| session.clone());
            Ok((key, read::gate_state(db, root)?.unwrap_or_default()))
        })
    }

    fn save_gate_state(
        &mut self,
        session: &SessionKey,
        state: &GateState,
        batch: Option<&Batch>,
        entries: &[Entry],
    ) -> Result<bool> {
        open::sync_commits(&self.connection, !entries.is_empty())?;
        self.writing(|db| {
            let root = read::root(db, write::id_or_insert(db, session)?)?;
            if !write::gate_state(db, root, state)? {
                return Ok(false);
            }
            for entry in entries {
                let sql = "INSERT INTO decision (session, entry) VALUES (?, ?)";
                run(db, sql, params![root, codec::encode(entry)?])?;
            }
            if let Some(batch) = batch {
                write::batch(db, batch)?;
            }
            Ok(true)
        })
    }

    fn logged_since(&self, session: &SessionKey, cursor: &mut i64) -> Result<Vec<Fact>> {
        // The gate's own chunks are selected without their facts, so that the cursor moves past them.
        let sql = "SELECT id, iif(source = 'gate' OR length(facts) = 0, NULL, facts)
                   FROM chunk INDEXED BY chunk_by_session WHERE session = ? AND id > ?";
        let mut chunks: Vec<(Id, Option<Vec<u8>>)> = Vec::new();
        self.reading(|db| {
            let Some(root) = read::root_of(db, session)? else { return Ok(()) };
            for member in read::tree(db, root)? {
                chunks.extend(all(db, sql, [member, *cursor], pair)?);
            }
            Ok(())
        })?;
        chunks.sort_unstable_by_key(|(id, _)| *id);
        *cursor = chunks.last().map_or(*cursor, |(id, _)| *id);
        let facts = chunks.iter().filter_map(|(_, facts)| facts.as_deref()).map(codec::unpack);
        Ok(facts.collect::<Result<Vec<_>>>()?.concat())
    }

    fn decisions(
        &self,
        session: Option<&SessionKey>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<(i64, Logged)>> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let mut decisions = self.reading(|db| {
            let root = session.map(|session| read::root_of(db, session)).transpose()?.flatten();
            let which = if session.is_some() { "decision.session = ?" } else { "? IS NULL" };
            let sql = format!(
                "{DECISIONS} WHERE {which} AND decision.id < ? ORDER BY decision.id DESC LIMIT ?"
            );
            all(db, &sql, params![root, before.unwrap_or(i64::MAX), limit], read::decision)
        })?;
        decisions.reverse();
        Ok(decisions)
    }

    fn decisions_since(&self, cursor: &mut i64) -> Result<Vec<Logged>> {
        let sql = format!("{DECISIONS} WHERE decision.id > ? ORDER BY decision.id");
        let rows = all(&self.connection, &sql, [*cursor], read::decision)?;
        *cursor = rows.last().map_or(*cursor, |(id, _)| *id);
        Ok(rows.into_iter().map(|(_, logged)| logged).collect())
    }
}

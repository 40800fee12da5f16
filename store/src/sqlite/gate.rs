//! Implements [`GateStore`] for SQLite.

use driftgate_model::SessionKey;
use driftgate_model::batch::Batch;
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, GateState, Logged};
use rusqlite::params;

use super::open::{self, SqliteStore};
use super::query::{Id, all, first, key, one, pair, run};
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

    fn decisions(&self, session: Option<&SessionKey>) -> Result<Vec<Logged>> {
        self.reading(|db| match session {
            Some(session) => {
                let sql = format!("{DECISIONS} WHERE decision.session = ? ORDER BY decision.id");
                all(db, &sql, [read::root_of(db, session)?], read::decision)
            }
            None => all(db, &format!("{DECISIONS} ORDER BY decision.id"), [], read::decision),
        })
    }

    fn decisions_since(&self, cursor: &mut i64) -> Result<Vec<Logged>> {
        let sql = format!("{DECISIONS} WHERE decision.id > ? ORDER BY decision.id");
        let rows =
            all(&self.connection, &sql, [*cursor], |row| Ok((row.get(3)?, read::decision(row)?)))?;
        *cursor = rows.last().map_or(*cursor, |(id, _)| *id);
        Ok(rows.into_iter().map(|(_, logged)| logged).collect())
    }

    fn with_id(&self, id: &str) -> Result<Vec<SessionKey>> {
        // Listing the agents lets SQLite use the index on `(agent, name)`. Every agent that has a
        // session also has source activity.
        let sql = "SELECT agent, name FROM session WHERE agent IN (SELECT agent FROM sighting) AND name = ?";
        all(&self.connection, sql, [id], key)
    }

    fn of_run(&self, run_id: &str) -> Result<Vec<SessionKey>> {
        let sql = "SELECT agent, name FROM label JOIN session ON id = label.session
                   WHERE key = 'run_id' AND value = ? AND parent IS NULL ORDER BY id";
        all(&self.connection, sql, [run_id], key)
    }

    fn newest_changed(&self, agent: &str, limit: usize) -> Result<Vec<SessionKey>> {
        let sql = "SELECT agent, name FROM session INDEXED BY session_by_stamp
                   WHERE parent IS NULL AND stamp IS NULL AND agent = ? ORDER BY id DESC LIMIT ?";
        all(&self.connection, sql, params![agent, limit as i64], key)
    }

    fn session_count(&self, project: Option<&str>, everywhere: bool) -> Result<u64> {
        let sql = "SELECT coalesce(sum(sessions), 0) FROM summary_group WHERE ?2 OR project = ?1";
        let values = params![project.unwrap_or_default(), everywhere];
        Ok(one::<i64>(&self.connection, sql, values, first)?.unwrap_or(0) as u64)
    }
}

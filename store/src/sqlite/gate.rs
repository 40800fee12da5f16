//! Holds and decisions in SQLite.

use driftgate_model::batch::Batch;
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, GateState, Logged};
use driftgate_model::{SessionKey, Time};
use rusqlite::{Connection, Row, params};

use super::read::{self, Id, all, blob, first, key, one};
use super::write::{self, run};
use super::{Sieve, SqliteStore, open};
use crate::{GateStore, Result, codec};

impl GateStore for SqliteStore {
    fn gate_state(&self, session: &SessionKey) -> Result<(SessionKey, GateState)> {
        let sql = "SELECT agent, name, hold.revision, forgiven_through, memory, halt
                   FROM session LEFT JOIN hold ON hold.session = session.id WHERE session.id = ?";
        let read = |row: &Row<'_>| {
            let hold = GateState {
                revision: row.get::<_, Option<i64>>(2)?.unwrap_or(0),
                resumed_at: row.get::<_, Option<i64>>(3)?.map(Time),
                memory: row.get::<_, Option<Vec<u8>>>(4)?.unwrap_or_default(),
                halt: row
                    .get::<_, Option<Vec<u8>>>(5)?
                    .map(|halt| codec::decode(&halt))
                    .transpose()?,
            };
            Ok((key(row)?, hold))
        };
        let found = self.reading(|db| one(db, sql, [root(db, session)?], read))?;
        Ok(found.unwrap_or_else(|| (session.clone(), GateState::default())))
    }

    fn save_gate_state(
        &mut self,
        session: &SessionKey,
        hold: &GateState,
        batch: Option<&Batch>,
        entries: &[Entry],
    ) -> Result<bool> {
        let mut is_saved = false;
        let save = |db: &Connection, sieve: &mut Sieve| {
            let session = read::root(db, write::intern(db, session)?)?;
            let sql = "INSERT INTO hold (session, revision, halt, forgiven_through, memory) VALUES (?1, ?2 + 1, ?3, ?4, ?5)
                       ON CONFLICT DO UPDATE SET revision = ?2 + 1, halt = ?3, forgiven_through = ?4, memory = ?5 WHERE revision = ?2";
            let halt = hold.halt.as_ref().map(codec::encode).transpose()?;
            is_saved = run(
                db,
                sql,
                params![
                    session,
                    hold.revision,
                    halt,
                    hold.resumed_at.map(|time| time.0),
                    hold.memory
                ],
            )? > 0;
            for entry in entries.iter().filter(|_| is_saved) {
                run(
                    db,
                    "INSERT INTO decision (session, entry) VALUES (?, ?)",
                    params![session, codec::encode(entry)?],
                )?;
            }
            batch.filter(|_| is_saved).map_or(Ok(()), |batch| write::batch(db, batch, sieve))
        };
        open::sync_commits(&self.connection, !entries.is_empty())?;
        self.sifting(save)?;
        Ok(is_saved)
    }

    fn logged_since(&self, session: &SessionKey, cursor: &mut i64) -> Result<Vec<Fact>> {
        let sql = "SELECT id, iif(source = 'gate' OR length(facts) = 0, NULL, facts) FROM chunk INDEXED BY chunk_by_session WHERE session = ? AND id > ?";
        let mut chunks: Vec<(Id, Option<Vec<u8>>)> = Vec::new();
        self.reading(|db| {
            let Some(root) = root(db, session)? else { return Ok(()) };
            for member in read::tree(db, root)? {
                chunks.extend(all(db, sql, [member, *cursor], |row| Ok(row.try_into()?))?);
            }
            Ok(())
        })?;
        chunks.sort_unstable_by_key(|(id, _)| *id);
        *cursor = chunks.last().map_or(*cursor, |(id, _)| *id);
        let facts = chunks
            .iter()
            .filter_map(|(_, facts)| Some(codec::decode::<Vec<Fact>>(facts.as_ref()?)));
        Ok(facts.collect::<Result<Vec<_>>>()?.concat())
    }

    fn decisions(&self, session: Option<&SessionKey>) -> Result<Vec<Logged>> {
        const SQL: &str =
            "SELECT agent, name, entry FROM decision JOIN session ON session.id = decision.session";
        let read = |row: &Row<'_>| Ok((key(row)?, codec::decode(blob(row, 2)?)?));
        self.reading(|db| match session {
            Some(session) => all(
                db,
                &format!("{SQL} WHERE decision.session = ? ORDER BY decision.id"),
                [root(db, session)?],
                read,
            ),
            None => all(db, &format!("{SQL} ORDER BY decision.id"), [], read),
        })
    }

    fn decisions_since(&self, cursor: &mut i64) -> Result<Vec<Logged>> {
        let sql = "SELECT agent, name, entry, decision.id FROM decision JOIN session ON session.id = decision.session WHERE decision.id > ? ORDER BY 4";
        let rows = all(&self.connection, sql, [*cursor], |row| {
            Ok((row.get(3)?, (key(row)?, codec::decode(blob(row, 2)?)?)))
        })?;
        *cursor = rows.last().map_or(*cursor, |(id, _)| *id);
        Ok(rows.into_iter().map(|(_, logged)| logged).collect())
    }

    fn with_id(&self, id: &str) -> Result<Vec<SessionKey>> {
        // The index starts with the agent, and every agent has been sighted.
        let sql = "SELECT agent, name FROM session WHERE agent IN (SELECT agent FROM sighting) AND name = ?";
        all(&self.connection, sql, [id], key)
    }

    fn of_run(&self, run_id: &str) -> Result<Vec<SessionKey>> {
        let sql = "SELECT agent, name FROM label JOIN session ON id = label.session
                   WHERE key = 'run_id' AND value = ? AND parent IS NULL ORDER BY id";
        all(&self.connection, sql, [run_id], key)
    }

    fn newest_changed(&self, agent: &str, most: usize) -> Result<Vec<SessionKey>> {
        let sql = "SELECT agent, name FROM session INDEXED BY session_by_stamp
                   WHERE parent IS NULL AND stamp IS NULL AND agent = ? ORDER BY id DESC LIMIT ?";
        all(&self.connection, sql, params![agent, most as i64], key)
    }

    fn session_count(&self, project: Option<&str>, everywhere: bool) -> Result<u64> {
        let sql = "SELECT coalesce(sum(sessions), 0) FROM summary_group WHERE ?2 OR project = ?1";
        Ok(one::<i64>(
            &self.connection,
            sql,
            params![project.unwrap_or_default(), everywhere],
            first,
        )?
        .unwrap_or(0) as u64)
    }
}

fn root(db: &Connection, session: &SessionKey) -> Result<Option<Id>> {
    read::id(db, session)?.map(|id| read::root(db, id)).transpose()
}

/// A halt and its record stay with a session that turns out to be part of another.
pub(super) fn hand_over(db: &Connection, child: Id, root: Id) -> Result<()> {
    let sql = "INSERT INTO hold (session, revision, halt, memory) SELECT ?2, 1, halt, x'' FROM hold WHERE session = ?1 AND halt IS NOT NULL
               ON CONFLICT DO UPDATE SET revision = revision + 1, halt = coalesce(halt, excluded.halt)";
    run(db, sql, [child, root])?;
    run(db, "UPDATE decision SET session = ?2 WHERE session = ?1", [child, root]).map(drop)
}

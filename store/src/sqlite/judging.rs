//! Implements [`JudgingStore`] for SQLite.

use driftgate_model::{Digest, SessionKey, Time};
use rusqlite::{Connection, params};

use super::open::SqliteStore;
use super::query::{all, one, pair, run};
use super::read;
use crate::rules::in_start_order;
use crate::{Backlog, Collection, DocumentChange, Group, JudgingStore, Result};

/// The most checkpoints kept for a group, which has one for each set of detector settings.
const MAX_CHECKPOINTS: i64 = 4;

impl JudgingStore for SqliteStore {
    fn groups(&self, agent: Option<&str>, project: Option<&str>) -> Result<Vec<(Group, i64)>> {
        let sql = "SELECT agent, nullif(project, ''), revision FROM summary_group
                   WHERE sessions > 0 AND (?1 IS NULL OR agent = ?1) AND (?2 IS NULL OR project = ?2)
                   ORDER BY agent, project";
        all(&self.connection, sql, [agent, project], |row| Ok((read::group(row)?, row.get(2)?)))
    }

    fn backlog(&self, group: &Group, rules: Option<Digest>) -> Result<Backlog> {
        let own = "summary.project IS ?1 AND summary.agent = ?2 AND started_ms > ?3";
        self.reading(|db| {
            let checkpoint = rules.map(|rules| checkpoint(db, group, rules)).transpose()?.flatten();
            let after = checkpoint.as_ref().map_or(i64::MIN, |(through, _)| through.0);
            let values = params![group.project, group.agent, after];
            let sql = format!("SELECT started_ms, revision FROM summary WHERE {own} ORDER BY 1");
            let revisions = all(db, &sql, values, |row| Ok((Time(row.get(0)?), row.get(1)?)))?;
            let sql = format!(
                "SELECT body, finished_through >= ended_ms
                 FROM summary JOIN session ON session.id = summary.session WHERE {own}"
            );
            let read = || all(db, &sql, values, read::session).map(in_start_order);
            let sessions = (revisions.len() <= Backlog::MAX_SESSIONS).then(read).transpose()?;
            Ok(Backlog { checkpoint, sessions, revisions, checkpoint_sum: 0 })
        })
    }

    fn save_checkpoint(
        &mut self,
        group: &Group,
        rules: Digest,
        backlog: &Backlog,
        sessions: usize,
        state: &[u8],
    ) -> Result<()> {
        let Some((through, sum)) = backlog.through(sessions) else { return Ok(()) };
        let project = group.project.as_deref().unwrap_or_default();
        let after = backlog.checkpoint.as_ref().map(|(through, _)| *through);
        let as_read = (sessions as i64, sum);
        let save = |db: &rusqlite::Connection| {
            // Revisions only grow, so the same count and sum mean that no session has changed.
            let sql = "SELECT count(*), coalesce(sum(revision), 0) FROM summary
                       WHERE project IS ? AND agent = ? AND started_ms > ? AND started_ms <= ?";
            let after_ms = after.map_or(i64::MIN, |after| after.0);
            let values = params![group.project, group.agent, after_ms, through.0];
            if one(db, sql, values, pair)? != Some(as_read) {
                return Ok(());
            }
            // A trigger deletes the checkpoint that the backlog started from if a session in it changes.
            if after.is_some() && checkpoint(db, group, rules)?.map(|(through, _)| through) != after
            {
                return Ok(());
            }
            let sql = "REPLACE INTO checkpoint (project, agent, rules, through_ms, state) VALUES (?, ?, ?, ?, ?)";
            run(db, sql, params![project, group.agent, rules.0 as i64, through.0, state])?;
            let sql = "DELETE FROM checkpoint WHERE id IN (SELECT id FROM checkpoint WHERE project = ? AND agent = ? ORDER BY id DESC LIMIT -1 OFFSET ?)";
            run(db, sql, params![project, group.agent, MAX_CHECKPOINTS]).map(drop)
        };
        // A checkpoint only saves time, so it is not worth a long wait.
        self.waiting_up_to(std::time::Duration::from_millis(10), |store| store.writing(save))
    }

    fn documents(&self, collection: Collection, prefix: &str) -> Result<Vec<(String, String)>> {
        let sql = "SELECT key, document FROM shelf WHERE shelf = ?1 AND key >= ?2 AND key < ?2 || char(0x10ffff) ORDER BY id";
        all(&self.connection, sql, [collection.0, prefix], pair)
    }

    fn roles(&self, task: Option<&str>) -> Result<Vec<(String, SessionKey, String)>> {
        let sql = format!(
            "SELECT DISTINCT task, root.agent, root.name, role FROM role JOIN session AS own ON own.id = role.session
             JOIN session AS root ON root.id = coalesce(own.parent, own.id) WHERE {}",
            if task.is_some() { "task = ?" } else { "? IS NULL" }
        );
        all(&self.connection, &sql, [task], |row| {
            let (task, agent, id, role) = row.try_into()?;
            Ok((task, SessionKey { agent, id }, role))
        })
    }

    fn change_documents(&mut self, changes: &[DocumentChange]) -> Result<()> {
        let put = "REPLACE INTO shelf (shelf, key, document) VALUES (?, ?, ?)";
        let delete = "DELETE FROM shelf WHERE shelf = ? AND key = ?";
        self.writing(|db| {
            for (collection, key, document) in changes {
                match document {
                    Some(document) => run(db, put, [collection.0, key, document])?,
                    None => run(db, delete, [collection.0, key])?,
                };
            }
            Ok(())
        })
    }
}

fn checkpoint(db: &Connection, group: &Group, rules: Digest) -> Result<Option<(Time, Vec<u8>)>> {
    let sql =
        "SELECT through_ms, state FROM checkpoint WHERE project = ? AND agent = ? AND rules = ?";
    let values = params![group.project.as_deref().unwrap_or_default(), group.agent, rules.0 as i64];
    one(db, sql, values, |row| Ok((Time(row.get(0)?), row.get(1)?)))
}

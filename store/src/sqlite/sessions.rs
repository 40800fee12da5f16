//! Implements [`Store`] for SQLite, with one transaction for each call.

use std::collections::BTreeSet;

use driftgate_model::batch::{Batch, FileOffset, SourceActivity, UserAttributes};
use driftgate_model::{Digest, Session, SessionKey};
use rusqlite::params_from_iter;

use super::open::SqliteStore;
use super::query::{all, first, key, one, run};
use super::{filter, forks, maintenance, read, remask, write};
use crate::{Group, Masks, Placement, Pruning, Record, Result, Selection, Store, Summary};

impl Store for SqliteStore {
    fn write(&mut self, batches: &[Batch]) -> Result<()> {
        let mut parts = batches.iter().flat_map(|batch| &batch.parts);
        let has_marks = parts.any(|part| !part.lineage.is_empty());
        self.writing(|db| {
            batches.iter().try_for_each(|batch| write::batch(db, batch))?;
            if has_marks { forks::merge_recent_marks(db) } else { Ok(()) }
        })
    }

    fn file_offsets(&self, paths: &[String]) -> Result<Vec<Option<FileOffset>>> {
        self.reading(|db| {
            let offset = |path: &String| Ok(read::file(db, path)?.and_then(|(_, offset)| offset));
            paths.iter().map(offset).collect()
        })
    }

    fn files(&self, prefix: &str) -> Result<Vec<(String, FileOffset)>> {
        let sql = "SELECT path, bookmark FROM file WHERE bookmark IS NOT NULL AND substr(path, 1, length(?1)) = ?1";
        all(&self.connection, sql, [prefix], |row| Ok((row.get(0)?, FileOffset(row.get(1)?))))
    }

    fn sessions_of(&self, paths: &[String], others: &[SessionKey]) -> Result<Vec<SessionKey>> {
        let sql = "SELECT DISTINCT session FROM file JOIN chunk ON chunk.file = file.id AND chunk.file != 0 WHERE path = ?";
        self.reading(|db| {
            let mut roots = read::roots(db, others)?;
            for path in paths {
                for session in all(db, sql, [path], first)? {
                    roots.insert(read::root(db, session)?);
                }
            }
            let keys = roots.into_iter().filter_map(|id| read::key_of(db, id).transpose());
            Ok(Vec::from_iter(keys.collect::<Result<BTreeSet<_>>>()?))
        })
    }

    fn placements(&self, sessions: &[SessionKey]) -> Result<Vec<Placement>> {
        self.reading(|db| sessions.iter().map(|session| read::placement(db, session)).collect())
    }

    fn annotate(&mut self, sessions: &[SessionKey], attributes: &UserAttributes) -> Result<()> {
        self.writing(|db| {
            let roots = read::roots(db, sessions)?;
            roots.into_iter().try_for_each(|root| write::annotate(db, root, attributes))
        })
    }

    fn finish(&mut self, sessions: &[SessionKey]) -> Result<()> {
        let sql = "UPDATE session SET finished_through = (SELECT ended_ms FROM summary WHERE session = ?1) WHERE id = ?1";
        self.writing(|db| {
            read::roots(db, sessions)?.iter().try_for_each(|root| run(db, sql, [root]).map(drop))
        })
    }

    fn stale(&self, analysis_version: Digest) -> Result<Vec<SessionKey>> {
        // These are three ranges of the index, whereas `stamp IS NOT ?1` would scan all of it.
        let sql = "SELECT agent, name FROM session WHERE parent IS NULL AND stamp IS NULL
                   UNION ALL SELECT agent, name FROM session WHERE parent IS NULL AND stamp < ?1
                   UNION ALL SELECT agent, name FROM session WHERE parent IS NULL AND stamp > ?1";
        all(&self.connection, sql, [analysis_version.0 as i64], key)
    }

    fn record(&self, session: &SessionKey) -> Result<Option<Record>> {
        self.reading(|db| read::record(db, session))
    }

    fn save_summaries(&mut self, analysis_version: Digest, summaries: &[Summary]) -> Result<()> {
        self.writing(|db| {
            summaries.iter().try_for_each(|Summary { key, revision, session }| {
                write::summary(db, analysis_version, key, *revision, session.as_ref())
            })
        })
    }

    fn summaries(&self, selection: &Selection) -> Result<Vec<Session>> {
        let (condition, values) = filter::condition(selection);
        let sql = format!("{} WHERE {condition}", read::SUMMARIES);
        let mut sessions = all(&self.connection, &sql, params_from_iter(values), read::session)?;
        sessions.sort_unstable_by(|a, b| (a.started_at, &a.key).cmp(&(b.started_at, &b.key)));
        Ok(sessions)
    }

    fn groups_of(&self, sessions: &[SessionKey]) -> Result<Vec<Group>> {
        let sql = "SELECT agent, project FROM summary WHERE session = ?";
        self.reading(|db| {
            let roots = read::roots(db, sessions)?;
            roots.iter().filter_map(|root| one(db, sql, [root], read::group).transpose()).collect()
        })
    }

    fn source_activity(&self) -> Result<Vec<SourceActivity>> {
        read::source_activity(&self.connection)
    }

    fn keys(&self, prefix: &str) -> Result<Vec<SessionKey>> {
        let sql = "SELECT agent, name FROM session WHERE agent IN (SELECT agent FROM summary_group) AND name >= ? AND name < ?
                   AND EXISTS (SELECT 1 FROM summary WHERE session = id)";
        all(&self.connection, sql, [prefix, &format!("{prefix}{}", char::MAX)], key)
    }

    fn prune(&mut self, pruning: Pruning) -> Result<usize> {
        maintenance::prune(self, pruning)
    }

    fn is_writable(&mut self) -> bool {
        let write_nothing =
            |store: &mut Self| store.writing(|db| run(db, "DELETE FROM checkpoint WHERE 0", []));
        self.waiting_up_to(std::time::Duration::from_millis(500), write_nothing).is_ok()
    }

    fn private_copy(&self) -> Result<Option<Box<dyn Store>>> {
        Ok(Some(Box::new(self.in_memory_copy()?)))
    }

    fn remask(&mut self, masks: &Masks) -> Result<()> {
        remask::finish(self, masks)
    }
}

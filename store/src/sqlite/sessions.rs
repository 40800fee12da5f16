//! Implements [`Store`] for SQLite, with one transaction for each call.

use driftgate_model::batch::{Batch, FileOffset, SourceActivity};
use driftgate_model::{Digest, SessionKey};

use super::open::SqliteStore;
use super::query::{all, one, run};
use super::{find, forks, maintenance, read, write};
use crate::{Group, Lookup, Placement, Pruning, Result, Store, Summary, TakeRecord};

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

    fn find(&self, lookup: Lookup<'_>) -> Result<Vec<SessionKey>> {
        self.reading(|db| find::keys(db, lookup))
    }

    fn placements(&self, sessions: &[SessionKey]) -> Result<Vec<Placement>> {
        self.reading(|db| sessions.iter().map(|session| read::placement(db, session)).collect())
    }

    fn finish(&mut self, sessions: &[SessionKey]) -> Result<()> {
        let sql = "UPDATE session SET finished_through = (SELECT ended_ms FROM summary WHERE session = ?1) WHERE id = ?1";
        self.writing(|db| {
            read::roots(db, sessions)?.iter().try_for_each(|root| run(db, sql, [root]).map(drop))
        })
    }

    fn records(&self, sessions: &[SessionKey], take: TakeRecord<'_>) -> Result<()> {
        for session in sessions {
            if let Some(record) = self.reading(|db| read::record(db, session))? {
                take(session, record);
            }
        }
        Ok(())
    }

    fn save_summaries(&mut self, analysis_version: Digest, summaries: &[Summary]) -> Result<()> {
        self.writing(|db| {
            summaries.iter().try_for_each(|Summary { key, revision, session }| {
                write::summary(db, analysis_version, key, *revision, session.as_ref())
            })
        })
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
}

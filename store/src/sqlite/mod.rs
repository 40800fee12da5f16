//! The default store: one SQLite file in WAL mode.

mod browse;
pub(crate) mod export;
mod gate;
mod judging;
mod kinship;
mod open;
mod outcomes;
mod read;
mod remask;
mod sieve;
mod upkeep;
mod write;

use std::path::{Path, PathBuf};

use driftgate_model::batch::{Batch, FileOffset, SourceActivity, UserAttributes};
use driftgate_model::{Digest, Session, SessionKey};
use file_id::{FileId, get_file_id};
use rusqlite::{Connection, TransactionBehavior};

use self::sieve::Sieve;
use crate::{Error, Group, Masks, Placement, Pruning, Record, Result, Selection, Store, Summary};

pub struct SqliteStore {
    connection: Connection,
    /// The file that was opened, and its identity then.
    file: Option<(PathBuf, Option<FileId>)>,
    sieve: Sieve,
}

impl SqliteStore {
    /// Opens the store, and creates it if it does not exist.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            connection: open::file(path)?,
            file: Some((path.to_owned(), get_file_id(path).ok())),
            sieve: Sieve::default(),
        })
    }

    /// Opens the store for facts that cannot be read again, so that a commit survives a power cut.
    pub fn open_durably(path: &Path) -> Result<Self> {
        let store = Self::open(path)?;
        open::sync_commits(&store.connection, true)?;
        Ok(store)
    }

    /// Opens the store for a caller that an agent is waiting on. It gives up on a lock after a second.
    pub fn open_impatiently(path: &Path) -> Result<Self> {
        let mut store = Self::open(path)?;
        open::wait_briefly(&mut store.connection)?;
        // Other writers fold the log back at 1,000 pages, so that the wait for it is mostly theirs.
        store.connection.pragma_update(None, "wal_autocheckpoint", 4000)?;
        Ok(store)
    }

    /// Opens a store of any release to look up halts. That needs no lock, migration or right to write.
    pub fn open_for_halts(path: &Path) -> Result<Self> {
        Ok(Self { connection: open::read_only(path)?, file: None, sieve: Sieve::default() })
    }

    pub fn in_memory() -> Result<Self> {
        Ok(Self { connection: open::in_memory()?, file: None, sieve: Sieve::default() })
    }

    /// Takes the write lock at once. A transaction that upgrades later can fail without waiting.
    fn writing(&mut self, work: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        work(&transaction)?;
        transaction.commit()?;
        // SQLite goes on writing to a file that has been deleted.
        match &self.file {
            Some((path, opened)) if get_file_id(path).ok() != *opened => {
                Err(Error::Gone { path: path.clone() })
            }
            _ => Ok(()),
        }
    }

    /// As `writing`, for work that may add lineage marks.
    fn sifting(&mut self, work: impl FnOnce(&Connection, &mut Sieve) -> Result<()>) -> Result<()> {
        let mut sieve = std::mem::take(&mut self.sieve);
        self.writing(|db| {
            sieve.forget_if_outdated(db)?;
            work(db, &mut sieve)
        })?;
        self.sieve = sieve;
        Ok(())
    }

    /// Runs several queries on one snapshot.
    fn reading<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        work(&*self.connection.unchecked_transaction()?)
    }
}

impl Store for SqliteStore {
    fn write(&mut self, batches: &[Batch]) -> Result<()> {
        self.sifting(|db, sieve| write::batches(db, batches, sieve))
    }

    fn file_offsets(&self, paths: &[String]) -> Result<Vec<Option<FileOffset>>> {
        self.reading(|db| paths.iter().map(|path| read::bookmark(db, path)).collect())
    }

    fn files(&self, prefix: &str) -> Result<Vec<(String, FileOffset)>> {
        let sql = "SELECT path, bookmark FROM file WHERE bookmark IS NOT NULL AND substr(path, 1, length(?1)) = ?1";
        self.reading(|db| {
            read::all(db, sql, [prefix], |row| Ok((row.get(0)?, FileOffset(row.get(1)?))))
        })
    }

    fn sessions_of(&self, paths: &[String], others: &[SessionKey]) -> Result<Vec<SessionKey>> {
        self.reading(|db| read::sessions_of(db, paths, others))
    }

    fn placements(&self, sessions: &[SessionKey]) -> Result<Vec<Placement>> {
        self.reading(|db| sessions.iter().map(|session| read::placement(db, session)).collect())
    }

    fn annotate(&mut self, sessions: &[SessionKey], given: &UserAttributes) -> Result<()> {
        self.writing(|db| {
            read::roots(db, sessions)?
                .into_iter()
                .try_for_each(|root| write::annotate(db, root, given))
        })
    }

    fn finish(&mut self, sessions: &[SessionKey]) -> Result<()> {
        self.writing(|db| {
            read::roots(db, sessions)?.into_iter().try_for_each(|root| write::finish(db, root))
        })
    }

    fn stale(&self, stamp: Digest) -> Result<Vec<SessionKey>> {
        read::stale(&self.connection, stamp)
    }

    fn record(&self, session: &SessionKey) -> Result<Option<Record>> {
        self.reading(|db| read::record(db, session))
    }

    fn save_summaries(&mut self, stamp: Digest, summaries: &[Summary]) -> Result<()> {
        self.writing(|db| {
            summaries.iter().try_for_each(|Summary { key, revision, session }| {
                write::summary(db, stamp, key, *revision, session.as_ref())
            })
        })
    }

    fn summaries(&self, selection: &Selection) -> Result<Vec<Session>> {
        read::summaries(&self.connection, selection)
    }

    fn groups_of(&self, sessions: &[SessionKey]) -> Result<Vec<Group>> {
        self.reading(|db| read::groups_of(db, sessions))
    }

    fn summary(&self, session: &SessionKey) -> Result<Option<Session>> {
        self.reading(|db| read::summary(db, session))
    }

    fn source_activity(&self) -> Result<Vec<SourceActivity>> {
        read::source_activity(&self.connection)
    }

    fn keys(&self, prefix: &str) -> Result<Vec<SessionKey>> {
        read::keys(&self.connection, prefix)
    }

    fn prune(&mut self, pruning: Pruning) -> Result<usize> {
        upkeep::prune(self, pruning)
    }

    fn remask(&mut self, masks: &Masks) -> Result<()> {
        remask::finish(self, masks)
    }
}

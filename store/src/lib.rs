//! Keeps facts, and the summaries derived from them, behind one interface of whole batches.

mod browse;
mod clickhouse;
mod codec;
mod gate;
mod judging;
mod outcomes;
mod remask;
mod scratch;
mod sqlite;

use std::path::PathBuf;

use driftgate_model::batch::{Batch, Chunk, FileOffset, SourceActivity, UserAttributes};
use driftgate_model::{Digest, Session, SessionKey, Time};
use serde::{Deserialize, Serialize};

pub use self::clickhouse::{Address, ClickHouseStore};
pub use browse::{BrowseStore, Costs, Grain, Order, Selection, Slice, Tally};
pub use codec::{pack, unpack};
pub use gate::GateStore;
pub use judging::{Backlog, Collection, Filing, Group, JudgingStore};
pub use outcomes::OutcomeStore;
pub use remask::Masks;
pub use scratch::{QueryError, Scratch};
pub use sqlite::SqliteStore;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open the store at {}: {cause}", path.display())]
    Open { path: PathBuf, cause: String },
    #[error("{} is not a driftgate store; name another file with --db", path.display())]
    Foreign { path: PathBuf },
    #[error(
        "the store at {} was written by a newer driftgate (format {found}; this one reads up to {known}); \
         upgrade driftgate, or name another file with --db",
        path.display()
    )]
    Newer { path: PathBuf, found: usize, known: usize },
    #[error("the store at {} was deleted or replaced while in use; start driftgate again", path.display())]
    Gone { path: PathBuf },
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("the store failed: {0}")]
    Sqlite(rusqlite::Error),
    #[error("the store failed: ClickHouse at {host}: {cause}")]
    ClickHouse { host: String, cause: String },
    #[error("{0}")]
    Refused(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

/// Every method is safe while other processes use the same store. In SQLite each is atomic. In ClickHouse one that
/// fails may have done a part of its work, and to call it again does the rest.
///
/// A key that belongs to a subagent stands for the session at the top of its tree.
pub trait Store: BrowseStore + GateStore + JudgingStore + OutcomeStore + Send {
    /// Appends facts and marks their sessions as changed. Writing a batch again adds nothing.
    fn write(&mut self, batches: &[Batch]) -> Result<()>;

    fn file_offsets(&self, paths: &[String]) -> Result<Vec<Option<FileOffset>>>;

    /// Every file with a bookmark whose path starts with this. A daemon lists none to its clients.
    fn files(&self, prefix: &str) -> Result<Vec<(String, FileOffset)>>;

    /// The sessions that these files hold, together with `others`, each once and in order.
    fn sessions_of(&self, paths: &[String], others: &[SessionKey]) -> Result<Vec<SessionKey>>;

    /// Where each of these sessions belongs so far. One that is not stored has the default.
    fn placements(&self, sessions: &[SessionKey]) -> Result<Vec<Placement>>;

    fn annotate(&mut self, sessions: &[SessionKey], given: &UserAttributes) -> Result<()>;

    /// Takes these sessions as finished, for as long as they do not outgrow their summaries.
    fn finish(&mut self, sessions: &[SessionKey]) -> Result<()>;

    /// The sessions that have changed since they were summarised, or were so under another stamp.
    fn stale(&self, stamp: Digest) -> Result<Vec<SessionKey>>;

    fn record(&self, session: &SessionKey) -> Result<Option<Record>>;

    /// Hands over the record of each of these sessions that has one.
    fn records(&self, sessions: &[SessionKey], take: TakeRecord<'_>) -> Result<()> {
        for session in sessions {
            self.record(session)?.into_iter().for_each(|record| take(session, record));
        }
        Ok(())
    }

    /// A summary whose session has changed since its record was read is saved, but stays stale.
    fn save_summaries(&mut self, stamp: Digest, summaries: &[Summary]) -> Result<()>;

    /// In the order in which the sessions started.
    fn summaries(&self, selection: &Selection) -> Result<Vec<Session>>;

    /// The group of each of these sessions that has a summary.
    fn groups_of(&self, sessions: &[SessionKey]) -> Result<Vec<Group>>;

    fn summary(&self, session: &SessionKey) -> Result<Option<Session>>;

    /// Which agents have been heard from, by which routes, and when.
    fn source_activity(&self) -> Result<Vec<SourceActivity>>;

    /// The keys of the sessions that have a summary, and whose ids start with this.
    fn keys(&self, prefix: &str) -> Result<Vec<SessionKey>>;

    /// Drops the facts of old sessions, and says of how many. One whose summary is stale, or whose kin is newer, stays.
    fn prune(&mut self, pruning: Pruning) -> Result<usize>;

    /// Rewrites what an earlier release stored, unless that has been done. It can be interrupted and called again.
    fn remask(&mut self, masks: &Masks) -> Result<()>;
}

pub type TakeRecord<'a> = &'a mut dyn FnMut(&SessionKey, Record);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Pruning {
    /// The sessions ended before this.
    pub before: Time,
    pub stamp: Digest,
    /// Only count them.
    pub dry_run: bool,
}

/// What decides a stored session's cohort.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub given: UserAttributes,
    /// It may be out of date.
    pub summary: Option<Session>,
}

/// All that a session's summary is made from.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Differs after every change to the session.
    pub revision: i64,
    /// Its own and its subagents', in the order in which they were stored.
    pub chunks: Vec<Chunk>,
    /// The sessions that may share history with it.
    pub kin: Vec<(SessionKey, Vec<Chunk>)>,
    pub given: UserAttributes,
    /// Whether all of its graded outcomes are passes, if it has any.
    pub passed: Option<bool>,
    /// Its summary from when its facts were last pruned.
    pub pruned: Option<Box<Session>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub key: SessionKey,
    /// That of the [`Record`] it was made from.
    pub revision: i64,
    /// `None` for a log that is not worth listing.
    pub session: Option<Session>,
}

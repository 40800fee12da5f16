//! The main interface of a store: writing facts, and reading and saving what is known of sessions.

use driftgate_model::batch::{Batch, Chunk, FileOffset, SourceActivity, UserAttributes};
use driftgate_model::{Digest, Session, SessionKey, Time};

use crate::{BrowseStore, GateStore, Group, JudgingStore, Lookup, OutcomeStore, Result};

/// Everything that a backend provides.
///
/// Every method is safe while other processes use the same store. In SQLite a write is atomic. In
/// ClickHouse a call that fails may have done part of its work, and calling it again does the rest.
///
/// The key of a subagent stands for the root of its session tree.
pub trait Store: BrowseStore + GateStore + JudgingStore + OutcomeStore + Send {
    /// Appends facts, sets projects and labels, and marks the sessions as changed. Labels with other keys
    /// stay. Writing a batch again adds nothing.
    fn write(&mut self, batches: &[Batch]) -> Result<()>;

    /// How far each of these files has been read, or `None` for a file that has not been.
    fn file_offsets(&self, paths: &[String]) -> Result<Vec<Option<FileOffset>>>;

    /// The path and offset of every file that has been read and whose path starts with `prefix`.
    fn files(&self, prefix: &str) -> Result<Vec<(String, FileOffset)>>;

    /// The keys of the sessions that the lookup asks for.
    fn find(&self, lookup: Lookup<'_>) -> Result<Vec<SessionKey>>;

    /// The placement of each of these sessions. A session that is not stored has the default.
    fn placements(&self, sessions: &[SessionKey]) -> Result<Vec<Placement>>;

    /// Marks these sessions as finished. A session that later gets newer events is running again.
    fn finish(&mut self, sessions: &[SessionKey]) -> Result<()>;

    /// Calls `take` with the record of each of these sessions that is stored.
    fn records(&self, sessions: &[SessionKey], take: TakeRecord<'_>) -> Result<()>;

    /// One session's record, or `None` if the session is not stored.
    fn record(&self, session: &SessionKey) -> Result<Option<Record>> {
        let mut found = None;
        self.records(std::slice::from_ref(session), &mut |_, record| found = Some(record))?;
        Ok(found)
    }

    /// Saves summaries. One whose session has changed since its record was read stays stale, and
    /// never replaces a current summary.
    fn save_summaries(&mut self, analysis_version: Digest, summaries: &[Summary]) -> Result<()>;

    /// The group of each of these sessions that has a summary.
    fn groups_of(&self, sessions: &[SessionKey]) -> Result<Vec<Group>>;

    /// A session's summary, which may be stale.
    fn summary(&self, session: &SessionKey) -> Result<Option<Session>> {
        Ok(self.placements(std::slice::from_ref(session))?.pop().and_then(|found| found.summary))
    }

    /// Which agents have been heard from, by which routes, and when.
    fn source_activity(&self) -> Result<Vec<SourceActivity>>;

    /// Deletes the facts of old sessions, keeps their summaries, and returns how many sessions that
    /// was. A session is left alone if its summary is stale or it has a fork that is not old.
    fn prune(&mut self, pruning: Pruning) -> Result<usize>;

    /// Whether a write could begin within half a second. A full disk shows only in the write itself.
    fn is_writable(&mut self) -> bool {
        true
    }

    /// A private copy in memory, for a query that needs summaries which cannot be saved. A backend
    /// that cannot make one returns `None`.
    fn private_copy(&self) -> Result<Option<Box<dyn Store>>> {
        Ok(None)
    }
}

/// The callback of [`Store::records`].
pub type TakeRecord<'a> = &'a mut dyn FnMut(&SessionKey, Record);

/// Which sessions [`Store::prune`] deletes the facts of.
#[derive(Debug, Clone, Copy)]
pub struct Pruning {
    /// Only sessions that ended before this time are pruned.
    pub before: Time,
    /// The current analysis version, by which stale summaries are recognised.
    pub analysis_version: Digest,
    /// Whether to count the sessions without deleting anything.
    pub dry_run: bool,
}

/// What decides a stored session's cohort.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Placement {
    /// The project and labels that the user gave the session.
    pub user_attributes: UserAttributes,
    /// The session's summary, which may be stale.
    pub summary: Option<Session>,
}

/// All that a session's summary is made from.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Record {
    /// A number that differs after every change to the session.
    pub revision: i64,
    /// The facts of the session and its subagents, in the order in which they were stored.
    pub chunks: Vec<Chunk>,
    /// The session's forks and their facts.
    pub forks: Vec<(SessionKey, Vec<Chunk>)>,
    /// The project and labels that the user gave the session.
    pub user_attributes: UserAttributes,
    /// Whether all of the session's graded outcomes are passes, or `None` if it has none.
    pub passed: Option<bool>,
    /// The summary that the session had when its facts were last pruned.
    pub pruned: Option<Box<Session>>,
}

/// A summary to be saved.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    /// The session that it summarises.
    pub key: SessionKey,
    /// The revision of the [`Record`] that it was made from.
    pub revision: i64,
    /// The summary itself, or `None` for a session that is not worth listing.
    pub session: Option<Session>,
}

//! Keeps the runs that a daemon gates in its memory, so that no agent waits for the database.
//!
//! A run's properties are read once. Its events go to a spool on the daemon's disk, which is flushed to
//! the database every second, together with the rules' memory. Only a halt, and the end of one, is stored
//! before its reply. What other processes write is polled for, and no reply rests on a poll that is a
//! second old.

mod cache;
mod flush;
mod spool;

use std::any::Any;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use driftgate_model::SessionKey;
use driftgate_model::batch::{Batch, Chunk, FileOffset};
use driftgate_model::fact::Fact;
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::cache::Cache;
pub use self::flush::GateBuffer;
use self::spool::Spool;
use super::database::Database;
use super::decision::Decision;
use super::property::{Kind, Property};
use super::servers::SHORT_TIMEOUT;
use super::session_tree::{self, SessionTrees};
use super::sql::sql;
use super::{document, record, stale};
use crate::{Record, Result, codec};

/// After this long, one caller polls while the others go on.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// After this long, every caller waits for a poll.
const MAX_POLL_AGE: Duration = Duration::from_millis(900);
/// How late another process's facts or memory may become visible and still be noticed. Halts, parents
/// and labels are rare, so for them the poll looks back as far as any insert can take.
const USUAL_DELAY_S: u64 = 3;
/// How long the gate reuses what it has read of a cohort.
const MEMO_TTL: Duration = Duration::from_secs(2);

/// The kinds of property that the gate needs.
const KINDS: &[Kind] = &[
    Kind::Changed,
    Kind::Parent,
    Kind::Project,
    Kind::Label,
    Kind::Summary,
    Kind::Halt,
    Kind::Memory,
];

/// The runs that one daemon gates.
pub(super) struct Live {
    cache: Mutex<Cache>,
    spool: Mutex<Spool>,
    /// When the last poll that succeeded began.
    polled_at: Mutex<Instant>,
    /// When the first poll since then began.
    unanswered_since: Mutex<Option<Instant>>,
    /// What the last poll found. It is locked during a poll.
    polled: Mutex<HashSet<Written>>,
    memos: Mutex<HashMap<String, Memo>>,
    /// It is locked during a flush.
    flushing: Mutex<()>,
    is_failing: AtomicBool,
}

/// When something was read of a cohort, and the answer.
type Memo = (Instant, Arc<dyn Any + Send + Sync>);

/// A property that another process has written.
#[derive(PartialEq, Eq, Hash, clickhouse::Row, Deserialize)]
struct Written {
    agent: String,
    session_id: String,
    kind: String,
    version: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a property is a halt, or a link to a parent, which may have one.
fn may_lead_to_halt(row: &Property) -> bool {
    let is_halted = || matches!(row.read(), Ok((Some(IgnoredAny), IgnoredAny)));
    row.is(Kind::Parent) || (row.is(Kind::Halt) && is_halted())
}

impl Live {
    fn new(spool: Spool) -> Self {
        Self {
            cache: Mutex::default(),
            spool: Mutex::new(spool),
            polled_at: Mutex::new(Instant::now()),
            unanswered_since: Mutex::default(),
            polled: Mutex::default(),
            memos: Mutex::default(),
            flushing: Mutex::default(),
            is_failing: AtomicBool::new(false),
        }
    }

    pub fn cache(&self) -> MutexGuard<'_, Cache> {
        lock(&self.cache)
    }

    /// The sessions' properties, from memory if they have been read before.
    pub fn trees<'a, 'k>(
        &'a self,
        database: &'a Database,
        sessions: impl IntoIterator<Item = &'k SessionKey>,
    ) -> Result<SessionTrees<'a>> {
        SessionTrees::load_with(Box::new(|ids| self.properties(database, ids)), sessions)
    }

    /// The sessions of any agent that have this id.
    pub fn with_id(&self, database: &Database, id: &str) -> Result<Vec<SessionKey>> {
        let rows = self.properties(database, &[id.to_owned()])?;
        Ok(Vec::from_iter(rows.iter().map(Property::session).collect::<BTreeSet<_>>()))
    }

    /// A halt that is known holds while the database fails or hangs, and cannot say whether it has been lifted.
    fn properties(&self, database: &Database, ids: &[String]) -> Result<Vec<Property>> {
        let known = || self.cache().properties(ids);
        let halted = || Some(known()).filter(|rows| rows.iter().any(may_lead_to_halt));
        if let Some(rows) = self.is_lagging().then(halted).flatten() {
            return Ok(rows);
        }
        let read = self.poll(database).and_then(|()| {
            let unread = self.cache().watch(ids);
            self.refresh(database, &unread)
        });
        let Err(error) = read else { return Ok(known()) };
        // A server that has lost its Keeper still answers, and has the halts that were stored before.
        if halted().is_none() && error.to_string().contains("Code: ") {
            self.cache().watch(ids);
            let rows = database.unchecked_properties(ids, &[Kind::Parent, Kind::Halt]);
            self.cache().absorb(rows.unwrap_or_default());
        }
        halted().ok_or(error)
    }

    /// Whether a poll has failed or is overdue, and none has succeeded since.
    fn is_lagging(&self) -> bool {
        lock(&self.unanswered_since).is_some_and(|began| began.elapsed() > MAX_POLL_AGE)
    }

    /// Reads the sessions with these ids from the database.
    pub fn refresh(&self, database: &Database, ids: &[String]) -> Result<()> {
        if !ids.is_empty() {
            let rows = database.properties(ids, KINDS)?;
            self.cache().note_read(ids, rows);
        }
        Ok(())
    }

    /// Catches up with what other processes have written, unless that has just been done.
    fn poll(&self, database: &Database) -> Result<()> {
        let age = || lock(&self.polled_at).elapsed();
        let mut polled = match self.polled.try_lock() {
            _ if age() < POLL_INTERVAL => return Ok(()),
            Ok(polled) => polled,
            Err(_) if age() < MAX_POLL_AGE => return Ok(()),
            Err(_) => lock(&self.polled),
        };
        let (began, age) = (Instant::now(), age());
        if age < POLL_INTERVAL {
            return Ok(());
        }
        lock(&self.unanswered_since).get_or_insert(began);
        let margin = u64::from(stale::MARGIN_S);
        // After a long pause there is much to look through, and it is quicker to read each run again.
        let is_after_pause = age.as_secs() > margin;
        let since = if is_after_pause { 0 } else { age.as_secs() + 1 };
        let query = sql!(
            "SELECT agent, session_id, kind, version FROM properties
             WHERE stored_at >= now() - ? AND writer != ? AND kind IN ?
               AND (stored_at >= now() - ? OR kind NOT IN ('changed', 'memory', 'summary'))",
            since + margin,
            database.writer,
            KINDS,
            since + USUAL_DELAY_S
        );
        let written = HashSet::from_iter(database.rows_within::<Written>(SHORT_TIMEOUT, &query)?);
        if is_after_pause {
            self.cache().distrust();
        }
        let news = written.difference(&polled);
        let outdated = news.filter_map(|row| {
            let session = SessionKey::new(&row.agent, &row.session_id);
            self.cache().note_written(&session, &row.kind).then_some(session.id)
        });
        self.refresh(database, &Vec::from_iter(outdated))?;
        *polled = written;
        *lock(&self.polled_at) = began;
        *lock(&self.unanswered_since) = None;
        Ok(())
    }

    /// Spools batches and decisions, and applies the batches to what is in memory.
    pub fn write(
        &self,
        database: &Database,
        batches: &[Batch],
        decisions: Vec<Decision>,
    ) -> Result<()> {
        let mut trees = self.trees(database, session_tree::sessions_in(batches))?;
        let mut batches = batches.to_vec();
        for part in batches.iter_mut().flat_map(|batch| &mut batch.parts) {
            if let Some(packed) = part.packed.take() {
                part.facts = codec::unpack(&packed.bytes)?;
            }
        }
        batches.iter().try_for_each(|batch| trees.apply(batch).map(drop))?;
        let root = session_tree::sessions_in(&batches).next().map(|session| trees.root(session).id);
        // The cache is locked first, so that a record has each chunk from the spool or the cache.
        let mut cache = self.cache();
        lock(&self.spool).push(root.as_deref(), &batches, &decisions)?;
        for batch in batches {
            batch.file.iter().for_each(|progress| cache.advance_offset(progress));
            for part in batch.parts {
                cache.append(
                    &trees.root(&part.session),
                    Chunk { source: batch.source, facts: part.facts },
                );
            }
        }
        cache.absorb(trees.changes);
        Ok(())
    }

    pub fn file_offsets(
        &self,
        database: &Database,
        paths: &[String],
    ) -> Result<Vec<Option<FileOffset>>> {
        let unknown = self.cache().unknown_files(paths);
        let stored = document::file_offsets(database, &unknown)?;
        Ok(self.cache().file_offsets(paths, unknown.into_iter().zip(stored)))
    }

    /// A chunk that this daemon has spooled may be given twice. The gate allows for that, as sources overlap.
    pub fn logged_since(
        &self,
        database: &Database,
        root: &SessionKey,
        cursor: &mut i64,
    ) -> Result<Vec<Fact>> {
        let unread = self.cache().take_news(root, *cursor);
        if let Some(mut stored_cursor) = unread {
            let read = record::logged_since(database, root, &mut stored_cursor);
            let facts = read.inspect_err(|_| self.cache().note_news(root))?;
            self.cache().add_logged(root, facts, stored_cursor);
        }
        Ok(self.cache().logged_since(root, cursor))
    }

    /// A session's record, with the facts that are still in the spool.
    pub fn record(&self, database: &Database, session: &SessionKey) -> Result<Option<Record>> {
        let trees = self.trees(database, [session])?;
        let root = trees.root(session);
        let known = self.cache().record(&root);
        let mut record = match known {
            Ok(record) => record,
            Err(changes) => {
                // The spool is read first, so that what is flushed meanwhile is found twice, and not missed.
                let spooled = lock(&self.spool).of_root(&root.id)?;
                let mut record = Record::default();
                record::each(database, std::slice::from_ref(&root), &mut |_, it| record = it)?;
                for Batch { source, parts, .. } in spooled {
                    let own = parts.into_iter().filter(|part| {
                        trees.root(part.part_of.as_ref().unwrap_or(&part.session)) == root
                    });
                    record.chunks.extend(own.map(|part| Chunk { source, facts: part.facts }));
                }
                self.cache().keep_record(&root, &record, changes);
                record
            }
        };
        record.user_attributes = trees.attributes(&root)?;
        Ok((record != Record::default()).then_some(record))
    }

    /// Forgets what has been read of cohorts.
    pub fn forget_memos(&self) {
        lock(&self.memos).clear();
    }

    /// The answer to a question about a cohort, read again only if the last one is old.
    pub fn memo<T: Clone + Send + Sync + 'static>(
        &self,
        question: String,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let known = lock(&self.memos).get(&question).cloned();
        let fresh = known.filter(|(read_at, _)| read_at.elapsed() < MEMO_TTL);
        if let Some(answer) = fresh.as_ref().and_then(|(_, answer)| answer.downcast_ref::<T>()) {
            return Ok(answer.clone());
        }
        let answer = read()?;
        lock(&self.memos).insert(question, (Instant::now(), Arc::new(answer.clone())));
        Ok(answer)
    }
}

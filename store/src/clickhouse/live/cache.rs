//! What a daemon has in memory of the runs that it gates. Nothing here reads or writes the database.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use driftgate_model::SessionKey;
use driftgate_model::batch::{Chunk, FileOffset, FileProgress, Source};
use driftgate_model::fact::Fact;

use super::KINDS;
use crate::Record;
use crate::clickhouse::clock::now_us;
use crate::clickhouse::property::{Kind, Property};
use crate::rules::{self, OffsetChange};

/// A run or file that has been quiet this long is forgotten.
const IDLE: Duration = Duration::from_secs(600);
/// A record is large, and is forgotten sooner.
const RECORD_IDLE: Duration = Duration::from_secs(60);
/// A longer record is not kept. The gate measures such a run only once in dozens of calls.
const MAX_RECORD_FACTS: usize = 2000;
/// After another process has saved a run's memory, each of the run's events goes to the database for this long.
const CONTEST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(in crate::clickhouse) struct Cache {
    /// By id alone, as the database gives the sessions of all agents that have an id together.
    sessions: HashMap<String, Watched>,
    files: HashMap<String, (Option<FileOffset>, Instant)>,
}

/// The sessions with one id.
struct Watched {
    used_at: Instant,
    /// Whether `properties` has what the database has.
    is_read: bool,
    properties: Vec<Property>,
    /// When another process last saved the memory of one of them.
    contested_at: Option<Instant>,
    /// By agent.
    runs: HashMap<String, Run>,
}

/// What is kept for the root of a tree.
#[derive(Default)]
struct Run {
    has_unsaved_memory: bool,
    /// Whether the database may have facts that have not been read.
    has_news: bool,
    /// How far the database's chunks have been read into `logged`.
    stored_cursor: Option<i64>,
    /// Facts from files and OTLP that the gate may not have seen, by when this daemon got them.
    logged: Vec<(i64, Vec<Fact>)>,
    /// The record, and when it was last asked for.
    record: Option<(Record, Instant)>,
    /// Counts the changes to the run's facts.
    changes: u64,
}

impl Watched {
    fn is_contested(&self) -> bool {
        self.contested_at.is_some_and(|then| then.elapsed() < CONTEST)
    }
}

impl Run {
    fn note_news(&mut self) {
        self.has_news = true;
        self.record = None;
        self.changes += 1;
    }
}

impl Cache {
    fn run(&mut self, root: &SessionKey) -> Option<&mut Run> {
        Some(self.sessions.get_mut(&root.id)?.runs.entry(root.agent.clone()).or_default())
    }

    /// Starts to follow these ids, and returns those that must be read from the database.
    pub fn watch(&mut self, ids: &[String]) -> Vec<String> {
        let mut unread = Vec::new();
        for id in ids {
            let watched = self.sessions.entry(id.clone()).or_insert_with(|| Watched {
                used_at: Instant::now(),
                is_read: false,
                properties: Vec::new(),
                contested_at: None,
                runs: HashMap::new(),
            });
            if !watched.is_read || watched.is_contested() {
                unread.push(id.clone());
            }
        }
        unread
    }

    pub fn properties(&mut self, ids: &[String]) -> Vec<Property> {
        let mut rows = Vec::new();
        for id in ids {
            if let Some(watched) = self.sessions.get_mut(id) {
                watched.used_at = Instant::now();
                rows.extend_from_slice(&watched.properties);
            }
        }
        rows
    }

    /// Takes in all that the database has of these ids.
    pub fn note_read(&mut self, ids: &[String], rows: Vec<Property>) {
        for row in rows.iter().filter(|row| row.is(Kind::Changed)) {
            if self.sessions.get(&row.session_id).is_some_and(|it| !it.is_read) {
                self.note_news(&row.session());
            }
        }
        self.absorb(rows);
        for id in ids {
            self.sessions.entry(id.clone()).and_modify(|watched| watched.is_read = true);
        }
    }

    /// Takes in those of the properties that are of followed sessions, and newer than the known ones.
    pub fn absorb(&mut self, rows: Vec<Property>) {
        for row in rows.into_iter().filter(|row| KINDS.iter().any(|kind| row.is(*kind))) {
            let Some(watched) = self.sessions.get_mut(&row.session_id) else { continue };
            match watched.properties.iter_mut().find(|known| known.is_version_of(&row)) {
                Some(known) if known.version < row.version => *known = row,
                Some(_) => {}
                None => watched.properties.push(row),
            }
        }
    }

    /// Notes that another process has written a property, and returns whether its session is followed.
    pub fn note_written(&mut self, session: &SessionKey, kind: &str) -> bool {
        let Some(watched) = self.sessions.get_mut(&session.id) else { return false };
        if kind == Kind::Memory.name() {
            watched.contested_at = Some(Instant::now());
        } else if kind == Kind::Changed.name() {
            self.note_news(session);
        }
        true
    }

    /// Notes that a root's facts have changed in the database.
    pub fn note_news(&mut self, root: &SessionKey) {
        self.run(root).into_iter().for_each(Run::note_news);
    }

    /// Has every session read again before it is used.
    pub fn distrust(&mut self) {
        self.sessions.values_mut().for_each(|watched| watched.is_read = false);
    }

    /// Whether the run's events also reach another daemon, as when the balancer does not keep it on one.
    pub fn is_contested(&self, root: &SessionKey) -> bool {
        self.sessions.get(&root.id).is_some_and(Watched::is_contested)
    }

    /// Keeps a run's memory until the next flush.
    pub fn remember(&mut self, memory: Property) {
        self.note_unsaved(&memory.session());
        self.absorb(vec![memory]);
    }

    pub fn note_unsaved(&mut self, root: &SessionKey) {
        self.run(root).into_iter().for_each(|run| run.has_unsaved_memory = true);
    }

    /// The memories that have changed since the last call.
    pub fn take_unsaved(&mut self) -> Vec<Property> {
        let mut unsaved = Vec::new();
        for Watched { properties, runs, .. } in self.sessions.values_mut() {
            for (agent, run) in runs {
                if std::mem::take(&mut run.has_unsaved_memory) {
                    let own =
                        properties.iter().find(|it| it.is(Kind::Memory) && it.agent == *agent);
                    unsaved.extend(own.cloned());
                }
            }
        }
        unsaved
    }

    /// Adds facts that have been spooled.
    pub fn append(&mut self, root: &SessionKey, chunk: Chunk) {
        let Some(run) = self.run(root) else { return };
        run.changes += 1;
        if chunk.source != Source::Gate {
            run.logged.push((now_us() as i64, chunk.facts.clone()));
        }
        if let Some((record, _)) = &mut run.record {
            record.chunks.push(chunk);
        }
    }

    /// If the database may have facts that have not been read, the cursor to read them from.
    pub fn take_news(&mut self, root: &SessionKey, gate_cursor: i64) -> Option<i64> {
        let run = self.run(root)?;
        let cursor = *run.stored_cursor.get_or_insert(gate_cursor);
        std::mem::take(&mut run.has_news).then_some(cursor)
    }

    pub fn add_logged(&mut self, root: &SessionKey, facts: Vec<Fact>, stored_cursor: i64) {
        if let Some(run) = self.run(root) {
            run.logged.push((now_us() as i64, facts));
            run.stored_cursor = Some(stored_cursor);
        }
    }

    /// Facts are dropped only once a later call's cursor is past them, as this call's may not be saved.
    pub fn logged_since(&mut self, root: &SessionKey, cursor: &mut i64) -> Vec<Fact> {
        let Some(run) = self.run(root) else { return Vec::new() };
        run.logged.retain(|(at, _)| at > cursor);
        *cursor = run.logged.last().map_or(*cursor, |(at, _)| *at);
        run.logged.iter().flat_map(|(_, facts)| facts.clone()).collect()
    }

    /// A root's record, or else the count of its changes, for [`Self::keep_record`].
    pub fn record(&mut self, root: &SessionKey) -> Result<Record, u64> {
        let run = self.run(root).ok_or(0_u64)?;
        let (record, used_at) = run.record.as_mut().ok_or(run.changes)?;
        *used_at = Instant::now();
        Ok(record.clone())
    }

    /// Keeps a record, unless the run has changed while it was read.
    pub fn keep_record(&mut self, root: &SessionKey, record: &Record, changes: u64) {
        if let Some(run) = self.run(root).filter(|run| run.changes == changes && is_short(record)) {
            run.record = Some((record.clone(), Instant::now()));
        }
    }

    pub fn unknown_files(&self, paths: &[String]) -> Vec<String> {
        paths.iter().filter(|path| !self.files.contains_key(*path)).cloned().collect()
    }

    /// The offsets of these files, given the `stored` ones of those that were unknown.
    pub fn file_offsets(
        &mut self,
        paths: &[String],
        stored: impl Iterator<Item = (String, Option<FileOffset>)>,
    ) -> Vec<Option<FileOffset>> {
        for (path, offset) in stored {
            self.files.entry(path).or_insert((offset, Instant::now()));
        }
        paths.iter().map(|path| self.files.get(path)?.0.clone()).collect()
    }

    pub fn advance_offset(&mut self, progress: &FileProgress) {
        if let Some((offset, used_at)) = self.files.get_mut(&progress.path)
            && rules::offset_change(offset.as_ref(), progress) != OffsetChange::Keep
        {
            *offset = Some(progress.to.clone());
            *used_at = Instant::now();
        }
    }

    pub fn forget_idle(&mut self) {
        self.files.retain(|_, (_, used_at)| used_at.elapsed() < IDLE);
        self.sessions.retain(|_, watched| watched.used_at.elapsed() < IDLE);
        for run in self.sessions.values_mut().flat_map(|watched| watched.runs.values_mut()) {
            run.record
                .take_if(|(record, used_at)| used_at.elapsed() > RECORD_IDLE || !is_short(record));
        }
    }
}

fn is_short(record: &Record) -> bool {
    let chunks = record.chunks.iter().chain(record.forks.iter().flat_map(|(_, chunks)| chunks));
    chunks.map(|chunk| chunk.facts.len()).sum::<usize>() <= MAX_RECORD_FACTS
}

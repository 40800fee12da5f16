//! A queue on the daemon's disk for what its gate has answered and the database does not have yet.
//!
//! It is a SQLite file, which one daemon holds locked. A later release must be able to read its rows.

use std::path::Path;
use std::time::Duration;

use driftgate_model::Digest;
use driftgate_model::batch::Batch;
use rusqlite::{Connection, ErrorCode};

use crate::clickhouse::decision::Decision;
use crate::sqlite::create_privately;
use crate::{Error, Result, codec};

const SCHEMA: &str = "
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS spool (id INTEGER PRIMARY KEY, root TEXT, body BLOB NOT NULL) STRICT;
    CREATE INDEX IF NOT EXISTS spool_by_root ON spool (root);
    COMMIT;";

/// The most that one flush takes.
const MAX_BYTES: usize = 8 << 20;

pub(super) struct Spool(Connection);

/// The oldest part of the spool.
#[derive(Default)]
pub(super) struct Front {
    bodies: Vec<Vec<u8>>,
    /// The id of its last row, or 0 if it is empty.
    pub last: i64,
    /// Whether the spool held no more than this.
    pub is_all: bool,
}

impl Front {
    pub fn decode(&self) -> Result<(Vec<Batch>, Vec<Decision>)> {
        let (mut batches, mut decisions) = (Vec::new(), Vec::new());
        for body in &self.bodies {
            let own = decode(body)?;
            batches.extend(own.0);
            decisions.extend(own.1);
        }
        Ok((batches, decisions))
    }
}

impl Spool {
    /// Opens the first of the store's numbered spools in `folder` that no other daemon has, and moves into
    /// it what daemons that are gone have left in the others.
    pub fn open(folder: &Path, store: Digest) -> Result<Self> {
        let path = |number: u32| folder.join(format!("spool-{store}-{number}.db"));
        let mut number = 0;
        let own = loop {
            let found = Self::lock(&path(number))?;
            number += 1;
            if let Some(own) = found {
                break own;
            }
        };
        for other in (number..).map(path).take_while(|path| path.exists()) {
            if let Some(other) = Self::lock(&other)? {
                own.take_over(&other)?;
            }
        }
        Ok(own)
    }

    /// A spool that is lost with the process.
    pub fn in_memory() -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self(connection))
    }

    /// `None` if another process has the file.
    fn lock(path: &Path) -> Result<Option<Self>> {
        let failed = |cause: String| Error::Open { path: path.to_owned(), cause };
        create_privately(path).map_err(|error| failed(error.to_string()))?;
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::ZERO)?;
        match connection.execute_batch(SCHEMA) {
            Ok(()) => Ok(Some(Self(connection))),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
            Err(error) => Err(failed(error.to_string())),
        }
    }

    fn take_over(&self, other: &Self) -> Result<()> {
        let mut all = other.0.prepare("SELECT root, body FROM spool ORDER BY id")?;
        for row in all.query_map([], |row| row.try_into())? {
            let (root, body): (Option<String>, Vec<u8>) = row?;
            self.insert(root.as_deref(), &body)?;
        }
        other.remove_through(i64::MAX)
    }

    /// `root` is the id of the tree that the batches add to.
    pub fn push(
        &self,
        root: Option<&str>,
        batches: &[Batch],
        decisions: &[Decision],
    ) -> Result<()> {
        if batches.is_empty() && decisions.is_empty() {
            return Ok(());
        }
        self.insert(root, &codec::encode(&(batches, decisions))?)
    }

    fn insert(&self, root: Option<&str>, body: &[u8]) -> Result<()> {
        self.0
            .prepare_cached("INSERT INTO spool (root, body) VALUES (?, ?)")?
            .execute((root, body))?;
        Ok(())
    }

    /// The batches that add to the tree whose root has this id.
    pub fn of_root(&self, id: &str) -> Result<Vec<Batch>> {
        let mut query =
            self.0.prepare_cached("SELECT body FROM spool WHERE root = ? ORDER BY id")?;
        let mut batches = Vec::new();
        for body in query.query_map([id], |row| row.get::<_, Vec<u8>>(0))? {
            batches.extend(decode(&body?)?.0);
        }
        Ok(batches)
    }

    pub fn front(&self) -> Result<Front> {
        let mut query = self.0.prepare_cached("SELECT id, body FROM spool ORDER BY id")?;
        let mut front = Front::default();
        let mut bytes = 0;
        for row in query.query_map([], |row| row.try_into())? {
            if bytes > MAX_BYTES {
                return Ok(front);
            }
            let (id, body): (i64, Vec<u8>) = row?;
            bytes += body.len();
            front.bodies.push(body);
            front.last = id;
        }
        Ok(Front { is_all: true, ..front })
    }

    pub fn remove_through(&self, last: i64) -> Result<()> {
        self.0.execute("DELETE FROM spool WHERE id <= ?", [last])?;
        Ok(())
    }
}

fn decode(body: &[u8]) -> Result<(Vec<Batch>, Vec<Decision>)> {
    codec::decode(body)
}

//! Reads the messages that have changed in OpenCode's SQLite database, and never writes to it.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;
use std::time::Duration;

use driftgate_model::batch::FileOffset;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde::{Deserialize, Serialize};

use super::AGENT;
use super::tables::{Layout, Tables};
use crate::emitter::{Emitter, FileSink, Origin, Position};
use crate::file_offset;
use crate::formats::other_agents;
use crate::limits::{self, LimitExceeded};
use crate::piece::{FileVersion, PIECE_BYTES, Piece, PieceReader, ReadError, write_ahead_log};
use crate::skip::{LineFault, SkipReason};

/// How far before the newest row's time to read again. A row is dated before it is committed, so it may appear late.
const OVERLAP_MS: i64 = 2000;
const MAX_UNFINISHED: usize = 64;

/// How far the database has been read. It is stored as a [`FileOffset`].
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Checkpoint {
    seen: Option<FileVersion>,
    v1: Cursor,
    v2: Cursor,
    position: Position,
}

/// How far the messages of one layout have been read.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Cursor {
    /// The rowids and ids of the 1st, 2nd, 4th, 8th… rows from the end. SQLite reuses the rowids of deleted rows, so
    /// every row after the newest landmark that still exists is read, whatever its date.
    landmarks: Vec<(i64, String)>,
    updated_ms: i64,
    /// Messages whose parts may change while their own rows do not.
    unfinished: VecDeque<String>,
}

/// What is left to read of one layout.
struct Backlog {
    layout: Layout,
    /// The update time and id of each message that is still to be read, newest first.
    changed: Vec<(i64, String)>,
    landmarks: Vec<(i64, String)>,
}

pub(crate) struct Database {
    connection: Connection,
    version: FileVersion,
    tables: Tables,
    backlogs: Vec<Backlog>,
    checkpoint: Checkpoint,
}

impl Checkpoint {
    fn cursor(&mut self, layout: Layout) -> &mut Cursor {
        match layout {
            Layout::V1 => &mut self.v1,
            Layout::V2 => &mut self.v2,
        }
    }
}

impl Backlog {
    fn new(layout: Layout, rows: Vec<(i64, String, i64)>, cursor: &Cursor) -> Self {
        let is_there = |(number, id): &&(i64, String)| {
            rows.binary_search_by_key(number, |row| row.0).is_ok_and(|at| rows[at].1 == *id)
        };
        let last_known = cursor.landmarks.iter().find(is_there).map(|(number, _)| *number);
        let steps_back = (0..usize::BITS).map_while(|power| rows.len().checked_sub(1 << power));
        let landmarks = steps_back.map(|at| (rows[at].0, rows[at].1.clone())).collect();
        let since = cursor.updated_ms.saturating_sub(OVERLAP_MS);
        let is_changed = |(number, id, updated): &(i64, String, i64)| {
            Some(*number) > last_known || *updated >= since || cursor.unfinished.contains(id)
        };
        let mut changed: Vec<_> =
            rows.into_iter().filter(is_changed).map(|row| (row.2, row.1)).collect();
        changed.sort_unstable_by(|a, b| b.cmp(a));
        Self { layout, changed, landmarks }
    }
}

impl From<rusqlite::Error> for ReadError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Io(io::Error::other(format!("cannot read the database: {error}")))
    }
}

impl Database {
    pub fn open(
        path: &Path,
        version: FileVersion,
        known: Option<Checkpoint>,
    ) -> Result<Self, ReadError> {
        // Without a write-ahead log, no process has the database open. SQLite would then create side files
        // unless it is opened as immutable.
        let access = if write_ahead_log(path).exists() { "mode=ro" } else { "immutable=1" };
        let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(format!("file:{name}?{access}"), flags)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, limits::LINE_BYTES as i32)?;
        let tables = Tables::of(&connection)?;
        let layouts: Vec<Layout> =
            [Layout::V2, Layout::V1].into_iter().filter(|layout| tables.holds(*layout)).collect();
        let is_named = path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(AGENT));
        if layouts.is_empty() && !is_named {
            return Err(ReadError::UnknownFormat);
        } else if let Some(agent) = other_agents::by_folder(path) {
            return Err(ReadError::Refused(LineFault::other_agent(agent)));
        }

        let mut checkpoint = Checkpoint { seen: None, ..known.unwrap_or_default() };
        checkpoint.position.unread.agent = Some(AGENT.to_owned());
        checkpoint.position.unread.tables(tables.unread(&connection).into_iter());
        let mut backlogs = Vec::new();
        for layout in layouts {
            let rows = tables.messages(&connection, layout)?;
            backlogs.push(Backlog::new(layout, rows, checkpoint.cursor(layout)));
        }
        Ok(Self { connection, version, tables, backlogs, checkpoint })
    }

    /// The next message to read, and when it was changed.
    fn next(&mut self) -> Option<(Layout, i64, String)> {
        loop {
            let backlog = self.backlogs.last_mut()?;
            if let Some((updated, id)) = backlog.changed.pop() {
                return Some((backlog.layout, updated, id));
            }
            let done = self.backlogs.pop()?;
            self.checkpoint.cursor(done.layout).landmarks = done.landmarks;
        }
    }
}

impl PieceReader for Database {
    fn file_offset(&mut self) -> io::Result<FileOffset> {
        file_offset::encode(&self.checkpoint)
    }

    fn read_piece(&mut self, sink: &mut dyn FileSink) -> Result<Piece, ReadError> {
        let mut piece = Piece::EMPTY;
        let origin = Origin { path: None, written: self.version.modified() };
        while piece.bytes < PIECE_BYTES {
            let Some((layout, updated, id)) = self.next() else {
                piece.is_last = true;
                self.checkpoint.seen = Some(self.version);
                break;
            };
            let read = match self.tables.load(&self.connection, layout, &id) {
                Ok(Some(message)) => {
                    piece.lines += message.rows.len() as u64;
                    piece.bytes += message.rows.iter().map(|row| row.len() as u64).sum::<u64>();
                    message.read(&mut Emitter::new(sink, &mut self.checkpoint.position, origin))
                }
                Ok(None) => Ok(true),
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::TooBig) => {
                    Err(LimitExceeded::Line.to_string())
                }
                Err(error) => return Err(error.into()),
            };
            let cursor = self.checkpoint.cursor(layout);
            cursor.unfinished.retain(|other| *other != id);
            match read {
                Ok(true) => {}
                Ok(false) => cursor.unfinished.push_front(id),
                Err(cause) => piece.faults.push(LineFault {
                    line: None,
                    reason: SkipReason::BrokenLine,
                    cause: format!("message {id}: {cause}"),
                }),
            }
            cursor.unfinished.truncate(MAX_UNFINISHED);
            cursor.updated_ms = cursor.updated_ms.max(updated);
        }
        if piece.is_last {
            let warning = self.checkpoint.position.unread.warning(&BTreeMap::new());
            piece.faults.extend(warning.map(LineFault::changed_format));
        }
        Ok(piece)
    }
}

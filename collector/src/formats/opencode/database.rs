//! Reads the messages that have changed in OpenCode's SQLite database, and never writes to it.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::time::Duration;

use driftgate_model::batch::Bookmark;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::wire::{Info, Message, Session, Times};
use super::{enter, read_message};
use crate::emitter::{Emitter, FileSink, Origin, Position};
use crate::file::{PIECE_BYTES, Piece, Pieces, ReadError, Stamp, write_ahead_log};
use crate::limits::{self, Excess};
use crate::skip::{LineFault, SkipReason};
use crate::{json, repair};

/// A row is stamped before it is committed, so one may appear behind the newest that was read.
const OVERLAP_MS: i64 = 2000;
const MOST_UNFINISHED: usize = 64;

/// The content of a [`Bookmark`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Place {
    seen: Option<Stamp>,
    /// Some rows as they were, by number and id. Those after the last that is still there may be new, however old.
    landmarks: Vec<(i64, String)>,
    updated_ms: i64,
    /// Messages whose parts may change while their own rows do not.
    unfinished: VecDeque<String>,
}

pub(crate) struct Database {
    connection: Connection,
    stamp: Stamp,
    /// When each message that is still to be read was changed, and its id, newest first.
    changed: Vec<(i64, String)>,
    landmarks: Vec<(i64, String)>,
    place: Place,
}

impl From<rusqlite::Error> for ReadError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Io(io::Error::other(format!("cannot read the database: {error}")))
    }
}

impl Database {
    pub fn open(path: &Path, stamp: Stamp, known: Option<Place>) -> Result<Self, ReadError> {
        // With no log, nobody has it open. Only as immutable is it then read without side files being made.
        let access = if write_ahead_log(path).exists() { "mode=ro" } else { "immutable=1" };
        let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(format!("file:{name}?{access}"), flags)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, limits::LINE_BYTES as i32)?;
        let sql = "SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name IN ('session', 'message', 'part')";
        if connection.query_row(sql, [], |row| row.get::<_, i64>(0))? != 3 {
            return Err(ReadError::UnknownFormat);
        }

        let place = known.unwrap_or_default();
        let sql = "SELECT rowid, id, coalesce(time_updated, 0) FROM message ORDER BY rowid";
        let rows: Vec<(i64, String, i64)> = connection
            .prepare(sql)?
            .query_map([], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let is_there = |(number, id): &&(i64, String)| {
            rows.binary_search_by_key(number, |row| row.0).is_ok_and(|at| rows[at].1 == *id)
        };
        let last_known = place.landmarks.iter().find(is_there).map(|(number, _)| *number);
        let steps_back = (0..usize::BITS).map_while(|power| rows.len().checked_sub(1 << power));
        let landmarks = steps_back.map(|at| (rows[at].0, rows[at].1.clone())).collect();
        let since = place.updated_ms.saturating_sub(OVERLAP_MS);
        let is_changed = |(number, id, updated): &(i64, String, i64)| {
            Some(*number) > last_known || *updated >= since || place.unfinished.contains(id)
        };
        let mut changed: Vec<_> =
            rows.into_iter().filter(is_changed).map(|row| (row.2, row.1)).collect();
        changed.sort_unstable_by(|a, b| b.cmp(a));
        Ok(Self { connection, stamp, changed, landmarks, place: Place { seen: None, ..place } })
    }

    /// The message's session, and the JSON of the message and then of its parts.
    fn load(&self, id: &str) -> rusqlite::Result<Option<(Session, Vec<Vec<u8>>)>> {
        let sql = "SELECT session.id, parent_id, directory, version, session.time_created, CAST(coalesce(data, '') AS BLOB)
                   FROM message JOIN session ON session.id = session_id WHERE message.id = ?";
        let mut query = self.connection.prepare_cached(sql)?;
        let found = query.query_row([id], |row| row.try_into()).optional()?;
        let Some((session, parent_id, directory, version, created, data)) = found else {
            return Ok(None);
        };
        let sql =
            "SELECT CAST(coalesce(data, '') AS BLOB) FROM part WHERE message_id = ? ORDER BY id";
        let mut query = self.connection.prepare_cached(sql)?;
        let rows = [Ok(data)].into_iter().chain(query.query_map([id], |row| row.get(0))?);
        let time = Times { created, completed: None };
        let session = Session { id: session, parent_id, directory, version, time };
        Ok(Some((session, rows.collect::<Result<_, _>>()?)))
    }

    /// Says whether the message is finished.
    fn read(session: &Session, rows: &[Vec<u8>], out: &mut Emitter<'_>) -> Result<bool, String> {
        let texts: Vec<_> = rows.iter().map(|row| repair::utf8(row)).collect();
        texts.iter().try_for_each(|text| limits::check(text)).map_err(|it| it.to_string())?;
        let describe = |error| json::describe(&error);
        let info: Info<'_> = driftgate_json::from_str(&texts[0]).map_err(describe)?;
        let parts = texts[1..].iter().map(|part| driftgate_json::from_str(part).map_err(describe));
        let message = Message { parts: parts.collect::<Result<_, _>>()?, info };
        enter(session, out);
        read_message(session, &message, out);
        let is_prompt = &*message.info.role == "user" && !message.parts.is_empty();
        Ok(is_prompt || message.info.time.completed.is_some())
    }
}

impl Pieces for Database {
    fn bookmark(&mut self) -> io::Result<Bookmark> {
        Ok(Bookmark(serde_json::to_vec(&self.place)?))
    }

    fn read_piece(&mut self, sink: &mut dyn FileSink) -> Result<Piece, ReadError> {
        let (mut piece, mut position) = (Piece::EMPTY, Position::default());
        let origin = Origin { path: None, written: self.stamp.modified() };
        while piece.bytes < PIECE_BYTES {
            let Some((updated, id)) = self.changed.pop() else {
                (piece.is_last, self.place.seen) = (true, Some(self.stamp));
                self.place.landmarks = std::mem::take(&mut self.landmarks);
                break;
            };
            let read = match self.load(&id) {
                Ok(Some((session, rows))) => {
                    piece.lines += rows.len() as u64;
                    piece.bytes += rows.iter().map(|row| row.len() as u64).sum::<u64>();
                    Self::read(&session, &rows, &mut Emitter::new(sink, &mut position, origin))
                }
                Ok(None) => Ok(true),
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::TooBig) => {
                    Err(Excess::Line.to_string())
                }
                Err(error) => return Err(error.into()),
            };
            self.place.unfinished.retain(|other| *other != id);
            match read {
                Ok(true) => {}
                Ok(false) => self.place.unfinished.push_front(id),
                Err(cause) => piece.faults.push(LineFault {
                    line: None,
                    reason: SkipReason::BrokenLine,
                    cause: format!("message {id}: {cause}"),
                }),
            }
            self.place.unfinished.truncate(MOST_UNFINISHED);
            self.place.updated_ms = self.place.updated_ms.max(updated);
        }
        Ok(piece)
    }
}

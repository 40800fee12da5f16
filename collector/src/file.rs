//! Reads one session file in pieces, starting where the last reader stopped.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::UNIX_EPOCH;

use driftgate_model::batch::{FileOffset, Source};
use driftgate_model::{SessionKey, Time};
use serde::{Deserialize, Serialize};

use crate::bookmark::{decode, is_outdated};
use crate::emitter::FileSink;
use crate::formats::opencode::Database;
use crate::skip::LineFault;
use crate::text_file::TextFile;

/// How much of a file goes into one piece, which bounds both memory and the work lost to a kill.
pub(crate) const PIECE_BYTES: u64 = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a session file of any known format; `driftgate ingest --help` lists them")]
    UnknownFormat,
    /// A fault that hides all of the file, its format too.
    #[error("{}", .0.cause)]
    Refused(LineFault),
}

pub enum Opened {
    /// Nothing has changed since the bookmark.
    Unchanged,
    Changed(SessionFile),
}

pub struct SessionFile(Box<dyn Pieces>);

pub(crate) trait Pieces {
    fn read_piece(&mut self, sink: &mut dyn FileSink) -> Result<Piece, ReadError>;
    fn bookmark(&mut self) -> io::Result<FileOffset>;
}

/// What came of reading one piece.
#[derive(Debug)]
pub struct Piece {
    pub source: Source,
    pub bytes: u64,
    pub lines: u64,
    pub faults: Vec<LineFault>,
    /// What was read from this path before is no longer in it. Only the first piece says so.
    pub was_rewritten: bool,
    /// Where an earlier release read the file, the session that it ended in: what the file gave then is to be replaced.
    /// Only the first piece says so.
    pub corrects: Option<SessionKey>,
    /// Why none of the file is to be stored. Whatever the piece has emitted is void.
    pub refusal: Option<LineFault>,
    pub is_last: bool,
}

impl Piece {
    pub(crate) const EMPTY: Self = Self {
        source: Source::File,
        bytes: 0,
        lines: 0,
        faults: Vec::new(),
        was_rewritten: false,
        corrects: None,
        refusal: None,
        is_last: false,
    };
}

impl SessionFile {
    /// Opens a file after its bookmark if it has only grown since, and otherwise at its start.
    ///
    /// A file that an earlier release read is opened at its start too.
    pub fn open(
        path: &Path,
        bookmark: Option<&FileOffset>,
        from_start: bool,
    ) -> Result<Opened, ReadError> {
        #[derive(Deserialize)]
        struct Seen {
            seen: Option<Stamp>,
        }
        let stamp = Stamp::of(path)?;
        let is_outdated = bookmark.is_some_and(is_outdated);
        let from_start = from_start || is_outdated;
        if !from_start && decode(bookmark).is_some_and(|Seen { seen }| seen == Some(stamp)) {
            return Ok(Opened::Unchanged);
        }
        let (mut file, mut head) = (File::open(path)?, Vec::new());
        file.by_ref().take(16).read_to_end(&mut head)?;
        Ok(Opened::Changed(Self(if head == b"SQLite format 3\0" {
            // To close a handle drops the locks that SQLite holds on the same file.
            drop(file);
            Box::new(Database::open(path, stamp, decode(bookmark).filter(|_| !from_start))?)
        } else {
            Box::new(TextFile::open(path, file, stamp, decode(bookmark), from_start, is_outdated)?)
        })))
    }

    /// Reads from a pipe, which has no bookmark to come back to.
    pub fn stream(bytes: Box<dyn Read + Send>) -> io::Result<Self> {
        Ok(Self(Box::new(TextFile::stream(bytes)?)))
    }

    /// Where to go on from, once the pieces read so far are stored.
    pub fn bookmark(&mut self) -> io::Result<FileOffset> {
        self.0.bookmark()
    }

    pub fn read_piece(&mut self, sink: &mut dyn FileSink) -> Result<Piece, ReadError> {
        self.0.read_piece(sink)
    }
}

/// What changes whenever a file does. Every bookmark keeps one under `seen`, once its file is read to the end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub length: u64,
    modified_ns: u64,
}

impl Stamp {
    fn of(path: &Path) -> io::Result<Self> {
        let modified_ns = |metadata: &Metadata| {
            let since = metadata.modified().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
            since.unwrap_or_default().as_nanos() as u64
        };
        let own = path.metadata()?;
        // A database changes in its write-ahead log first.
        let may_have_log = path.extension().is_none_or(|extension| extension != "jsonl");
        let log = may_have_log.then(|| write_ahead_log(path).metadata().ok()).flatten();
        Ok(Self {
            length: own.len() + log.as_ref().map_or(0, Metadata::len),
            modified_ns: modified_ns(&own).max(log.as_ref().map_or(0, modified_ns)),
        })
    }

    pub fn modified(self) -> Time {
        Time((self.modified_ns / 1_000_000) as i64)
    }
}

pub(crate) fn write_ahead_log(database: &Path) -> std::path::PathBuf {
    let mut log = database.as_os_str().to_owned();
    log.push("-wal");
    log.into()
}

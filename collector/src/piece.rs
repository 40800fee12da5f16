//! What text files and databases share: both are read in pieces of bounded size, each stored with its file offset.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use driftgate_model::batch::{FileOffset, Source};
use driftgate_model::{SessionKey, Time};
use serde::{Deserialize, Serialize};

use crate::emitter::FileSink;
use crate::formats::openhands;
use crate::skip::LineFault;

/// How much of a file goes into one piece, which bounds both memory and the work lost to a kill.
pub(crate) const PIECE_BYTES: u64 = 8 << 20;

/// Why a file could not be read at all.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The system or SQLite could not read it.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// No reader recognises its content.
    #[error("not a session file of any known format; `driftgate ingest --help` lists them")]
    UnknownFormat,
    /// A fault makes the whole file unreadable, such as broken JSON in a file that is one document.
    #[error("{}", .0.cause)]
    Refused(LineFault),
}

/// Reads one kind of file. [`SessionFile`](crate::SessionFile) documents the methods.
pub(crate) trait PieceReader {
    fn read_piece(&mut self, sink: &mut dyn FileSink) -> Result<Piece, ReadError>;
    fn file_offset(&mut self) -> io::Result<FileOffset>;
}

/// The result of reading one piece of a file.
#[derive(Debug)]
pub struct Piece {
    /// What kind of source the file is, such as an agent's own session file or its printed stream.
    pub source: Source,
    /// How many bytes were read, after decompression.
    pub bytes: u64,
    /// How many lines that are not blank, or database rows, were read.
    pub lines: u64,
    /// The lines that were skipped, and warnings about the file's format.
    pub faults: Vec<LineFault>,
    /// The file no longer starts with what was read from it before. Only set on the first piece.
    pub was_rewritten: bool,
    /// If an earlier release read the file, the last session that it found there. The facts stored by that release are
    /// to be replaced. Only set on the first piece.
    pub corrects: Option<SessionKey>,
    /// Why none of the file may be stored. The events that this piece has emitted must be discarded.
    pub refusal: Option<LineFault>,
    /// The end of the file was reached.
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

/// A file's size and modification time, which show whether it has changed. Once the file is read to its end, its
/// checkpoint holds these in the field `seen`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileVersion {
    pub length: u64,
    modified_ns: u64,
}

impl FileVersion {
    pub fn of(path: &Path) -> io::Result<Self> {
        let modified_ns = |metadata: &Metadata| {
            let since = metadata.modified().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
            since.unwrap_or_default().as_nanos() as u64
        };
        let own = path.metadata()?;
        // A database changes in its write-ahead log first.
        let may_have_log = path.extension().is_none_or(|extension| extension != "jsonl");
        let log = may_have_log.then(|| write_ahead_log(path).metadata().ok()).flatten();
        // An OpenHands conversation gains event files while its state file stays the same, so their folder counts too.
        let events = openhands::events_of(path).and_then(|folder| folder.metadata().ok());
        Ok(Self {
            length: own.len() + log.as_ref().map_or(0, Metadata::len),
            modified_ns: log
                .iter()
                .chain(&events)
                .map(modified_ns)
                .fold(modified_ns(&own), u64::max),
        })
    }

    pub fn modified(self) -> Time {
        Time((self.modified_ns / 1_000_000) as i64)
    }
}

pub(crate) fn write_ahead_log(database: &Path) -> PathBuf {
    let mut log = database.as_os_str().to_owned();
    log.push("-wal");
    log.into()
}

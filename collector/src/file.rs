//! Reads one session file in pieces, starting where the last reader stopped.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use driftgate_model::batch::FileOffset;
use serde::Deserialize;

use crate::emitter::FileSink;
use crate::file_offset::{decode, is_outdated};
use crate::formats::opencode::Database;
use crate::piece::{FileVersion, Piece, PieceReader, ReadError};
use crate::text_file::TextFile;

/// The result of opening a session file.
pub enum Opened {
    /// The file has not changed since its offset was stored.
    Unchanged,
    /// The file has something new to read.
    Changed(SessionFile),
}

/// An open session file of any format: JSON text, compressed or not, or OpenCode's database.
pub struct SessionFile(Box<dyn PieceReader>);

impl SessionFile {
    /// Opens a file at its stored `offset` if it has only grown since, and otherwise at its start.
    ///
    /// A file that an earlier release read is opened at its start too.
    pub fn open(
        path: &Path,
        offset: Option<&FileOffset>,
        from_start: bool,
    ) -> Result<Opened, ReadError> {
        #[derive(Deserialize)]
        struct Seen {
            seen: Option<FileVersion>,
        }
        let version = FileVersion::of(path)?;
        let is_outdated = offset.is_some_and(is_outdated);
        let from_start = from_start || is_outdated;
        if !from_start && decode(offset).is_some_and(|Seen { seen }| seen == Some(version)) {
            return Ok(Opened::Unchanged);
        }
        let mut file = File::open(path)?;
        let mut head = Vec::new();
        file.by_ref().take(16).read_to_end(&mut head)?;
        Ok(Opened::Changed(Self(if head == b"SQLite format 3\0" {
            // Closing any handle drops the locks that SQLite holds on the same file, so close this one first.
            drop(file);
            Box::new(Database::open(path, version, decode(offset).filter(|_| !from_start))?)
        } else {
            Box::new(TextFile::open(path, file, version, decode(offset), from_start, is_outdated)?)
        })))
    }

    /// Reads from a pipe, which has no file offset to come back to.
    pub fn stream(bytes: Box<dyn Read + Send>) -> io::Result<Self> {
        Ok(Self(Box::new(TextFile::stream(bytes)?)))
    }

    /// The offset to resume from, once the pieces read so far are stored.
    pub fn file_offset(&mut self) -> io::Result<FileOffset> {
        self.0.file_offset()
    }

    /// Sends the next piece's events to `sink`. Call it again until [`Piece::is_last`].
    pub fn read_piece(&mut self, sink: &mut dyn FileSink) -> Result<Piece, ReadError> {
        self.0.read_piece(sink)
    }
}

//! Reads one session file in pieces, starting where the last reader stopped.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use driftgate_model::Digest;
use driftgate_model::batch::Bookmark;
use driftgate_model::event::Sink;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::emitter::{Emitter, Position};
use crate::formats::{self, Reader};
use crate::lines::{self, Bytes, Lines, MAX_LINE_BYTES};
use crate::repair;
use crate::skip::{LineFault, SkipReason};

/// How much of a file goes into one piece, which bounds both memory and the work lost to a kill.
const PIECE_BYTES: u64 = 8 << 20;
/// How many bytes at each end of what was read must be unchanged for a file to count as grown.
const FINGERPRINT_BYTES: u64 = 4096;
/// How many lines may pass before a file is given up as being of no known format.
const LINES_TO_RECOGNISE: u64 = 200;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a session file (JSON Lines) of {}", formats::NAMES)]
    UnknownFormat,
}

/// The content of a [`Bookmark`]. One that no longer parses only costs reading the file again.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Place {
    /// The file as it was when it was last read to its end.
    seen: Option<FileStamp>,
    /// Of the first `covered` bytes on disk.
    fingerprint: Digest,
    covered: u64,
    offset: u64,
    line_feeds: u64,
    position: Position,
    reader: Option<Reader>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct FileStamp {
    length: u64,
    modified_ns: u64,
}

impl FileStamp {
    fn of(metadata: &Metadata) -> Self {
        let modified =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { length: metadata.len(), modified_ns: modified.unwrap_or_default().as_nanos() as u64 }
    }
}

pub enum Opened {
    /// Nothing has changed since the bookmark.
    Unchanged,
    Changed(Box<SessionFile>),
}

pub struct SessionFile {
    on_disk: Option<OnDisk>,
    /// What was read from this path before is no longer in it.
    pub was_rewritten: bool,
    lines: Lines,
    place: Place,
}

struct OnDisk {
    path: PathBuf,
    /// A second handle, for fingerprints.
    probe: File,
    stamp: FileStamp,
    is_encoded: bool,
}

/// What came of reading one piece.
#[derive(Debug, Default)]
pub struct Piece {
    pub bytes: u64,
    pub lines: u64,
    pub faults: Vec<LineFault>,
    pub is_last: bool,
}

impl SessionFile {
    /// Opens a file after its bookmark if it has only grown since, and otherwise at its start.
    pub fn open(path: &Path, bookmark: Option<&Bookmark>, from_start: bool) -> io::Result<Opened> {
        let stamp = FileStamp::of(&path.metadata()?);
        let known = bookmark.and_then(|mark| serde_json::from_slice::<Place>(&mark.0).ok());
        if !from_start && known.as_ref().is_some_and(|place| place.seen == Some(stamp)) {
            return Ok(Opened::Unchanged);
        }
        let (mut file, mut probe) = (File::open(path)?, File::open(path)?);
        let is_encoded = lines::is_encoded(&read_at(&mut probe, 0, 4)?);
        let was_rewritten = match &known {
            Some(place) => fingerprint(&mut probe, place.covered)? != place.fingerprint,
            None => false,
        };
        // A file that was touched but did not grow may have changed in its middle.
        let has_grown = |place: &Place| place.seen.is_none_or(|then| stamp.length > then.length);
        let place = known
            .filter(|place| !from_start && !is_encoded && !was_rewritten && has_grown(place))
            .unwrap_or_default();
        file.seek(SeekFrom::Start(place.offset))?;
        let bytes: Bytes =
            if is_encoded { lines::decoded(Box::new(file))? } else { Box::new(file) };
        Ok(Opened::Changed(Box::new(Self {
            on_disk: Some(OnDisk { path: path.to_owned(), probe, stamp, is_encoded }),
            was_rewritten,
            lines: Lines::new(bytes),
            place: Place { seen: None, ..place },
        })))
    }

    /// Reads from a pipe, which has no bookmark to come back to.
    pub fn stream(bytes: Box<dyn Read + Send>) -> io::Result<Self> {
        let lines = Lines::new(lines::decoded(bytes)?);
        Ok(Self { on_disk: None, was_rewritten: false, lines, place: Place::default() })
    }

    /// Where to go on from, once the pieces read so far are stored.
    pub fn bookmark(&mut self) -> io::Result<Bookmark> {
        if let Some(file) = &mut self.on_disk {
            self.place.covered =
                if file.is_encoded { file.stamp.length } else { self.place.offset };
            self.place.fingerprint = fingerprint(&mut file.probe, self.place.covered)?;
        }
        Ok(Bookmark(serde_json::to_vec(&self.place)?))
    }

    pub fn read_piece(&mut self, sink: &mut dyn Sink) -> Result<Piece, ReadError> {
        let mut piece = Piece::default();
        while piece.bytes < PIECE_BYTES || self.place.reader.is_none() {
            let number = self.place.line_feeds + 1;
            let line = match self.lines.next() {
                Err(error)
                    if error.kind() == io::ErrorKind::UnexpectedEof
                        && self.place.reader.is_some() =>
                {
                    let cause = "the compressed file is cut short".to_owned();
                    piece.faults.push(LineFault {
                        line: number,
                        reason: SkipReason::UnfinishedLine,
                        cause,
                    });
                    None
                }
                line => line?,
            };
            let Some(line) = line else {
                piece.is_last = true;
                break;
            };
            let text = line.bytes.map(repair::text);
            if !line.terminated && text.as_deref().is_some_and(is_unfinished) {
                let cause = "the last line is not finished".to_owned();
                piece.faults.push(LineFault {
                    line: number,
                    reason: SkipReason::UnfinishedLine,
                    cause,
                });
                piece.is_last = true;
                break;
            }
            match text.as_deref() {
                Some("") => {}
                Some(text) => {
                    piece.lines += 1;
                    if let Err(error) = self.place.read_line(
                        text,
                        sink,
                        self.on_disk.as_ref().map(|file| &*file.path),
                    ) {
                        piece.faults.push(LineFault::broken(number, &error));
                    }
                }
                None => {
                    let cause = format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20);
                    piece.faults.push(LineFault {
                        line: number,
                        reason: SkipReason::LongLine,
                        cause,
                    });
                }
            }
            piece.bytes += line.length;
            self.place.offset += line.length;
            self.place.line_feeds += u64::from(line.terminated);
            if self.place.reader.is_none() && piece.lines >= LINES_TO_RECOGNISE {
                break;
            }
        }
        if piece.is_last {
            self.place.seen = self.on_disk.as_ref().map(|file| file.stamp);
        }
        if self.place.reader.is_none() && piece.lines > 0 {
            return Err(ReadError::UnknownFormat);
        }
        Ok(piece)
    }
}

impl Place {
    fn read_line(
        &mut self,
        line: &str,
        sink: &mut dyn Sink,
        path: Option<&Path>,
    ) -> serde_json::Result<()> {
        let Err(error) = self.read_record(line, sink, path) else { return Ok(()) };
        if !(error.is_syntax() && line.starts_with('{')) {
            return Err(error);
        }
        // Two writers can leave two objects on one line. A syntax error comes before any event.
        serde_json::Deserializer::from_str(line)
            .into_iter::<&RawValue>()
            .try_for_each(|record| self.read_record(record?.get(), sink, path))
    }

    fn read_record(
        &mut self,
        record: &str,
        sink: &mut dyn Sink,
        path: Option<&Path>,
    ) -> serde_json::Result<()> {
        if !record.starts_with('{') {
            return Err(serde::de::Error::custom("not a JSON object"));
        }
        if self.reader.is_none() {
            self.reader = Reader::recognise(&serde_json::from_str(record)?);
        }
        match &mut self.reader {
            Some(reader) => reader.read(record, &mut Emitter::new(sink, &mut self.position, path)),
            None => Ok(()),
        }
    }
}

/// Whether a last line with no line feed is the start of a record that is still being written.
fn is_unfinished(line: &str) -> bool {
    let mut records = serde_json::Deserializer::from_str(line).into_iter::<IgnoredAny>();
    line.starts_with('{') && records.any(|record| record.is_err())
}

fn fingerprint(file: &mut File, offset: u64) -> io::Result<Digest> {
    let length = offset.min(FINGERPRINT_BYTES);
    Ok(Digest::of(read_at(file, 0, length)?).and(read_at(file, offset - length, length)?))
}

fn read_at(file: &mut File, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(offset))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

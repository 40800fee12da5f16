//! Reads a file of JSON, or a pipe, and tracks how far it has been read.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use driftgate_model::batch::{FileOffset, Source};
use driftgate_model::{Digest, SessionKey, Time};
use serde::{Deserialize, Serialize};

use crate::emitter::{Emitter, FileSink, Origin, Position};
use crate::encoding::{self, Bytes};
use crate::formats::other_agents;
use crate::lines::Lines;
use crate::outline::Outline;
use crate::piece::{FileVersion, PIECE_BYTES, Piece, PieceReader, ReadError};
use crate::reader::Reader;
use crate::skip::{LineFault, SkipReason};
use crate::splitter::Splitter;
use crate::{file_offset, repair};

/// How many bytes are hashed at each end of the part already read. If they are unchanged, the file was only appended
/// to.
const FINGERPRINT_BYTES: u64 = 4096;
/// How many records and lines of other text may pass before a file is given up as being of no known format.
const MAX_UNRECOGNISED_LINES: u64 = 1000;
/// How many lines at the start of a file are searched for signs of an agent that is not supported.
const LINES_TO_IDENTIFY: u64 = 16;

/// How far a text file has been read, and the reader's state there. It is stored as a [`FileOffset`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    seen: Option<FileVersion>,
    /// A digest of both ends of the first `covered` bytes on disk.
    fingerprint: Digest,
    covered: u64,
    offset: u64,
    line_feeds: u64,
    position: Position,
    reader: Option<Reader>,
}

pub(crate) struct TextFile {
    on_disk: Option<OnDisk>,
    was_rewritten: bool,
    corrects: Option<SessionKey>,
    lines: Lines,
    splitter: Splitter,
    checkpoint: Checkpoint,
}

struct OnDisk {
    path: PathBuf,
    /// A second handle, for fingerprints.
    probe: File,
    version: FileVersion,
    is_encoded: bool,
}

impl TextFile {
    pub fn open(
        path: &Path,
        mut probe: File,
        version: FileVersion,
        known: Option<Checkpoint>,
        from_start: bool,
        is_outdated: bool,
    ) -> io::Result<Self> {
        let is_encoded = encoding::is_encoded(&read_at(&mut probe, 0, 4)?);
        let was_rewritten = match &known {
            Some(checkpoint) => {
                fingerprint(&mut probe, checkpoint.covered)? != checkpoint.fingerprint
            }
            None => false,
        };
        let corrects = known.as_ref().and_then(|checkpoint| checkpoint.position.session.clone());
        let corrects = corrects.filter(|_| is_outdated && !was_rewritten);
        // A file that was modified but did not grow may have changed in the middle, so it is read from the start.
        let has_grown = |checkpoint: &Checkpoint| {
            checkpoint.seen.is_none_or(|then| version.length > then.length)
        };
        let checkpoint = known
            .filter(|checkpoint| {
                !from_start && !is_encoded && !was_rewritten && has_grown(checkpoint)
            })
            .unwrap_or_default();
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(checkpoint.offset))?;
        let bytes: Bytes =
            if is_encoded { encoding::decoded(Box::new(file))? } else { Box::new(file) };
        let on_disk = Some(OnDisk { path: path.to_owned(), probe, version, is_encoded });
        let checkpoint = Checkpoint { seen: None, ..checkpoint };
        Ok(Self { on_disk, was_rewritten, corrects, ..Self::new(bytes, checkpoint) })
    }

    pub fn stream(bytes: Bytes) -> io::Result<Self> {
        Ok(Self::new(encoding::decoded(bytes)?, Checkpoint::default()))
    }

    fn new(bytes: Bytes, checkpoint: Checkpoint) -> Self {
        let mut splitter = Splitter::default();
        splitter.has_begun = checkpoint.reader.is_some();
        let lines = Lines::new(bytes);
        Self { on_disk: None, was_rewritten: false, corrects: None, lines, splitter, checkpoint }
    }

    /// Reads lines until the piece is full or the file ends. Returns the fault of a file that ends too soon.
    fn fill(
        &mut self,
        piece: &mut Piece,
        sink: &mut dyn FileSink,
    ) -> io::Result<Option<LineFault>> {
        let Self { on_disk, lines, splitter, checkpoint, .. } = self;
        let Checkpoint { offset, line_feeds, position, reader, .. } = checkpoint;
        let origin = || match &*on_disk {
            Some(file) => Origin { path: Some(&file.path), written: file.version.modified() },
            None => Origin { path: None, written: Time::from(jiff::Timestamp::now()) },
        };
        let other_agent = Cell::new(None);
        let is_one_line = Cell::new(false);
        let folder_owner = origin().path.and_then(other_agents::by_folder);
        let mut on_record = |reader: &mut Option<Reader>, line: u64, record: &str| {
            let may_be_lookalike = |reader: &Reader| {
                reader.has_lookalikes()
                    && line <= LINES_TO_IDENTIFY
                    && (folder_owner.is_some() || other_agents::may_be_told(record))
            };
            if reader.as_ref().is_none_or(may_be_lookalike) {
                let outline = Outline::of(record)?;
                if reader.is_none() {
                    *reader = Reader::recognise(&outline);
                }
                if reader.as_ref().is_none_or(Reader::has_lookalikes) {
                    let by_folder = folder_owner.filter(|_| reader.is_some());
                    let found = by_folder.or_else(|| other_agents::by_record(&outline));
                    other_agent.set(other_agent.get().or(found));
                }
            }
            sink.at_line(Some(line).filter(|_| is_one_line.get()));
            let read = |reader: &mut Reader| {
                reader.read(record, &mut Emitter::new(&mut *sink, &mut *position, origin()))
            };
            reader.as_mut().map_or(Ok(()), read)
        };
        let unfinished = |line, cause| LineFault::new(line, SkipReason::UnfinishedLine, cause);
        // The lines of a record count as read only once it is whole.
        let mut bytes_ahead = 0;
        let mut feeds_ahead = 0;
        let mut tries = 0;
        let mut cut = loop {
            let number = *line_feeds + feeds_ahead + 1;
            let line = match lines.next() {
                Ok(Some(line)) => line,
                Ok(None) => break None,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    if reader.is_none() {
                        return Err(error);
                    }
                    break Some(unfinished(number, "the compressed file is cut short"));
                }
                Err(error) => return Err(error),
            };
            let text = line.bytes.map(repair::text);
            if !line.terminated && text.as_deref().is_some_and(|text| splitter.is_cut(text)) {
                break Some(unfinished(number, "the last line is not finished"));
            }
            is_one_line.set(splitter.is_between_records());
            match text.as_deref() {
                Some(text) => {
                    splitter.line(number, text, &mut |record| on_record(reader, number, record))
                }
                None => splitter.long_line(number),
            }
            if other_agent.get().is_some() {
                break None;
            }
            let is_blank = text.as_deref() == Some("");
            piece.lines += u64::from(!is_blank);
            bytes_ahead += line.length;
            feeds_ahead += u64::from(line.terminated);
            if splitter.is_between_records() {
                piece.bytes += bytes_ahead;
                *offset += std::mem::take(&mut bytes_ahead);
                *line_feeds += std::mem::take(&mut feeds_ahead);
                tries += u64::from(!is_blank);
                if splitter.has_given_up() || (reader.is_none() && tries >= MAX_UNRECOGNISED_LINES)
                {
                    break None;
                } else if reader.is_some() && piece.bytes >= PIECE_BYTES {
                    return Ok(None);
                }
            }
        };
        piece.is_last = true;
        is_one_line.set(false);
        if let Some(first_line) = splitter.end(&mut |record| on_record(reader, u64::MAX, record)) {
            cut = Some(unfinished(first_line, "the file ends inside the JSON that starts here"));
        }
        piece.refusal = other_agent.get().map(LineFault::other_agent);
        Ok(cut)
    }
}

impl PieceReader for TextFile {
    fn file_offset(&mut self) -> io::Result<FileOffset> {
        if let Some(file) = &mut self.on_disk {
            self.checkpoint.covered =
                if file.is_encoded { file.version.length } else { self.checkpoint.offset };
            self.checkpoint.fingerprint = fingerprint(&mut file.probe, self.checkpoint.covered)?;
        }
        file_offset::encode(&self.checkpoint)
    }

    fn read_piece(&mut self, sink: &mut dyn FileSink) -> Result<Piece, ReadError> {
        let was_rewritten = std::mem::take(&mut self.was_rewritten);
        let mut piece = Piece { was_rewritten, corrects: self.corrects.take(), ..Piece::EMPTY };
        let changes = self.checkpoint.position.unread.changes();
        let cut = self.fill(&mut piece, sink)?;
        if piece.refusal.is_some() {
            self.checkpoint = Checkpoint::default();
            return Ok(piece);
        }
        if std::mem::take(&mut self.splitter.lost_work) {
            let origin = Origin { path: None, written: Time::UNKNOWN };
            let mut out = Emitter::new(sink, &mut self.checkpoint.position, origin);
            out.unread().lose_work();
            out.report_skipped();
        }
        piece.faults = std::mem::take(&mut self.splitter.faults);
        piece.faults.extend(cut);
        if piece.is_last {
            self.checkpoint.seen = self.on_disk.as_ref().map(|file| file.version);
        }
        if self.checkpoint.reader.is_none() && piece.lines > 0 {
            let hides_all = |fault: &LineFault| {
                fault.reason != SkipReason::BrokenLine || self.splitter.lost_a_document
            };
            let fault = piece.faults.into_iter().find(hides_all);
            return Err(fault.map_or(ReadError::UnknownFormat, ReadError::Refused));
        }
        piece.faults.extend(
            self.checkpoint.position.unread.warning(&changes).map(LineFault::changed_format),
        );
        piece.source = self.checkpoint.reader.as_ref().map_or(Source::File, Reader::source);
        Ok(piece)
    }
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

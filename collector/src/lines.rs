//! Splits a byte stream into lines, whatever its compression and encoding, in bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use flate2::read::MultiGzDecoder;

/// The longest line that is read. The longest seen in real logs is a few megabytes.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 20;
const BUFFER_BYTES: usize = 128 << 10;

pub(crate) type Bytes = Box<dyn Read + Send>;

/// Whether these first bytes of a file mean that [`decoded`] changes its offsets.
pub(crate) fn is_encoded(head: &[u8]) -> bool {
    is_gzip(head) || is_zstd(head) || is_utf16(head)
}

fn is_gzip(head: &[u8]) -> bool {
    head.starts_with(&[0x1f, 0x8b])
}

fn is_zstd(head: &[u8]) -> bool {
    head.starts_with(&[0x28, 0xb5, 0x2f, 0xfd])
}

fn is_utf16(head: &[u8]) -> bool {
    head.starts_with(&[0xff, 0xfe]) || head.starts_with(&[0xfe, 0xff])
}

/// Undoes gzip or zstd, then UTF-16.
pub(crate) fn decoded(bytes: Bytes) -> io::Result<Bytes> {
    let bytes: Bytes = match peek(bytes)? {
        (head, bytes) if is_gzip(&head) => Box::new(MultiGzDecoder::new(bytes)),
        (head, bytes) if is_zstd(&head) => Box::new(zstd::Decoder::new(bytes)?),
        (_, bytes) => bytes,
    };
    Ok(match peek(bytes)? {
        (head, bytes) if is_utf16(&head) => Box::new(DecodeReaderBytes::new(bytes)),
        (_, bytes) => bytes,
    })
}

/// Reads a small text file as editors on any system save it: with a byte order mark, or as UTF-16.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(File::open(path)?)
        .read_to_end(&mut bytes)?;
    String::from_utf8(bytes).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()]
            .split(|byte| *byte == b'\n')
            .count();
        io::Error::new(
            io::ErrorKind::InvalidData,
            format!("line {line} is not UTF-8; save the file as UTF-8"),
        )
    })
}

fn peek(mut bytes: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut head = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

pub(crate) struct Lines {
    reader: BufReader<Bytes>,
    buffer: Vec<u8>,
}

pub(crate) struct Line<'a> {
    /// `None` for a line past [`MAX_LINE_BYTES`].
    pub bytes: Option<&'a [u8]>,
    /// How far the line moves the offset, its line feed included.
    pub length: u64,
    pub terminated: bool,
}

impl Lines {
    pub fn new(bytes: Bytes) -> Self {
        Self { reader: BufReader::with_capacity(BUFFER_BYTES, bytes), buffer: Vec::new() }
    }

    /// Splits on LF only: U+2028 may stand raw inside a JSON string.
    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        self.buffer.clear();
        let (mut length, mut terminated) = (0, false);
        while !terminated {
            let available = match self.reader.fill_buf() {
                Ok([]) => break,
                Ok(available) => available,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            };
            let feed = memchr::memchr(b'\n', available);
            let taken = feed.map_or(available.len(), |at| at + 1);
            terminated = feed.is_some();
            length += taken;
            if length <= MAX_LINE_BYTES {
                self.buffer.extend_from_slice(&available[..taken]);
            }
            self.reader.consume(taken);
        }
        let bytes = (length <= MAX_LINE_BYTES).then(|| {
            let line = self.buffer.as_slice();
            line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii()
        });
        Ok((length > 0).then_some(Line { bytes, length: length as u64, terminated }))
    }
}

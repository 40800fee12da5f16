//! Splits a byte stream into lines, in bounded memory.

use std::io::{self, Read};

use crate::encoding::Bytes;
use crate::limits::LINE_BYTES;

const READ_BYTES: usize = 128 << 10;

pub(crate) struct Lines {
    bytes: Bytes,
    buffer: Vec<u8>,
    /// What has been read and not yet handed out is `buffer[start..end]`.
    start: usize,
    end: usize,
}

pub(crate) struct Line<'a> {
    /// The line, trimmed at its end but with its indentation. `None` if it is longer than [`LINE_BYTES`].
    pub bytes: Option<&'a [u8]>,
    /// How far the line moves the offset, its line feed included.
    pub length: u64,
    pub terminated: bool,
}

impl Lines {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, buffer: vec![0; READ_BYTES], start: 0, end: 0 }
    }

    /// Returns the next line. Only LF ends a line, since U+2028 may appear unescaped inside a JSON string.
    pub fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        let mut searched = 0;
        let mut dropped = 0;
        let terminated = loop {
            let unread = &self.buffer[self.start..self.end];
            if let Some(feed) = memchr::memchr(b'\n', &unread[searched..]) {
                searched += feed + 1;
                break true;
            }
            searched = unread.len();
            if dropped + searched > LINE_BYTES {
                dropped += searched;
                searched = 0;
                self.start = self.end;
            }
            if !self.fill()? {
                break false;
            }
        };
        let line = &self.buffer[self.start..][..searched];
        let length = dropped + searched;
        self.start += searched;
        let bytes = (length <= LINE_BYTES)
            .then(|| line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii_end());
        Ok((length > 0).then_some(Line { bytes, length: length as u64, terminated }))
    }

    /// Reads more bytes into the buffer. Returns false at the end of the input.
    fn fill(&mut self) -> io::Result<bool> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.buffer.len() - self.end < READ_BYTES / 2 {
            self.buffer.resize(self.end + READ_BYTES, 0);
        }
        let room = self.buffer.len().min(self.end + READ_BYTES);
        loop {
            match self.bytes.read(&mut self.buffer[self.end..room]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => {
                    let read = read?;
                    self.end += read;
                    return Ok(read > 0);
                }
            }
        }
    }
}

//! Undoes the compression and the encoding that a file may have.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use flate2::read::MultiGzDecoder;

pub(crate) type Bytes = Box<dyn Read + Send>;

/// Whether a file that starts with `head` is compressed or UTF-16, so that [`decoded`] changes its byte offsets.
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
    head.starts_with(&[0xff, 0xfe])
        || head.starts_with(&[0xfe, 0xff])
        || missing_bom(head).is_some()
}

/// The byte order mark that UTF-16 text would have had, where it has none.
fn missing_bom(head: &[u8]) -> Option<[u8; 2]> {
    match head {
        [1..=127, 0, 1..=127, 0] => Some([0xff, 0xfe]),
        [0, 1..=127, 0, 1..=127] => Some([0xfe, 0xff]),
        _ => None,
    }
}

/// Undoes gzip or zstd, then UTF-16.
pub(crate) fn decoded(bytes: Bytes) -> io::Result<Bytes> {
    let bytes: Bytes = match peek(bytes)? {
        (head, bytes) if is_gzip(&head) => Box::new(MultiGzDecoder::new(bytes)),
        (head, bytes) if is_zstd(&head) => Box::new(zstd::Decoder::new(bytes)?),
        (_, bytes) => bytes,
    };
    let (head, bytes) = peek(bytes)?;
    Ok(match missing_bom(&head) {
        Some(mark) => Box::new(DecodeReaderBytes::new(Cursor::new(mark).chain(bytes))),
        None if is_utf16(&head) => Box::new(DecodeReaderBytes::new(bytes)),
        None => bytes,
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

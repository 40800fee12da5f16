//! Reads the end of a session file, for what a hook's payload leaves out.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::de::DeserializeOwned;

const TAIL_BYTES: u64 = 4 << 20;

/// The records in `tail` that have the shape `T`, the newest first.
pub(super) fn newest_first<T: DeserializeOwned>(tail: &[u8]) -> impl Iterator<Item = T> {
    tail.rsplit(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

/// The file's last bytes, which may start within a line. A pipe or a device gives none.
pub(super) fn tail(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    let mut tail = Vec::new();
    if metadata.is_file() {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(metadata.len().saturating_sub(TAIL_BYTES)))?;
        file.take(TAIL_BYTES).read_to_end(&mut tail)?;
    }
    Ok(tail)
}

//! Fingerprints a project's instruction files, for the agents whose logs do not hold them.

use std::path::Path;
use std::time::UNIX_EPOCH;

use driftgate_model::{Digest, Time};

const NAMES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md"];
const MAX_BYTES: u64 = 1 << 20;

/// The digest of a folder's instruction files, and when the newest was written. `None` if it has none.
///
/// The digest only describes sessions that began after that time.
pub fn in_folder(folder: &str) -> Option<(Digest, Time)> {
    let read = |name: &&str| {
        let path = Some(Path::new(folder).join(name)).filter(|path| path.is_absolute())?;
        let metadata =
            path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
        let written = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some((Digest::of(name).and(std::fs::read(path).ok()?), Time(written.as_millis() as i64)))
    };
    NAMES.iter().filter_map(read).reduce(|a, b| (a.0.and_digest(b.0), a.1.max(b.1)))
}

//! Why a line or a file was not read.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    BrokenLine,
    LongLine,
    UnfinishedLine,
    UnknownFormat,
    UnreadableFile,
}

/// A line that could not be read. It costs nothing but itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LineFault {
    pub line: u64,
    pub reason: SkipReason,
    pub cause: String,
}

impl LineFault {
    pub(crate) fn broken(line: u64, error: &serde_json::Error) -> Self {
        Self { line, reason: SkipReason::BrokenLine, cause: crate::json::describe(error) }
    }
}

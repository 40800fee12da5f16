//! Says why a line or a file was not read.

use serde::Serialize;

/// Why a line or a file was skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    /// The line is not JSON, or its record has an unexpected shape.
    BrokenLine,
    /// The line is longer than the limit.
    LongLine,
    /// The record is past a limit on size or nesting.
    TooLarge,
    /// The file ends inside a record, which may still be being written.
    UnfinishedLine,
    /// No reader recognises the file.
    UnknownFormat,
    /// The file could not be opened or read.
    UnreadableFile,
    /// The log of an agent that is not supported, in a format like that of one which is.
    OtherAgent,
    /// A known agent's file holds tables or types of record that are not read.
    ChangedFormat,
}

/// A line that could not be read. The rest of the file is still read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LineFault {
    /// The line's number, from 1. `None` in a database, and for a fault of the whole file.
    pub line: Option<u64>,
    /// The kind of fault, by which faults are counted.
    pub reason: SkipReason,
    /// What is wrong, for a person. It quotes nothing from the line.
    pub cause: String,
}

impl LineFault {
    pub(crate) fn new(line: u64, reason: SkipReason, cause: impl ToString) -> Self {
        Self { line: Some(line), reason, cause: cause.to_string() }
    }

    pub(crate) fn other_agent(agent: &str) -> Self {
        let cause = format!("written by {agent}, which driftgate does not read");
        Self { line: None, reason: SkipReason::OtherAgent, cause }
    }

    pub(crate) fn changed_format(cause: String) -> Self {
        Self { line: None, reason: SkipReason::ChangedFormat, cause }
    }

    /// The fault for a parse error in JSON that starts on `first_line`.
    pub(crate) fn broken(first_line: u64, error: &serde_json::Error) -> Self {
        let line = first_line + error.line().saturating_sub(1) as u64;
        let place = format!("column {}", error.column());
        Self::new(line, SkipReason::BrokenLine, crate::json::describe_at(error, &place))
    }
}

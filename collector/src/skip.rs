//! Why a line or a file was not read.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    BrokenLine,
    LongLine,
    /// Past a limit on size or nesting.
    TooLarge,
    UnfinishedLine,
    UnknownFormat,
    UnreadableFile,
    /// The log of an agent that is not supported, in a format like that of one which is.
    OtherAgent,
    /// A known agent's file holds tables or types of record that are not read.
    ChangedFormat,
}

/// A line that could not be read. It costs nothing but itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LineFault {
    /// `None` in a database, and for a fault of the whole file.
    pub line: Option<u64>,
    pub reason: SkipReason,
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

    /// For an error in JSON that starts on `first_line`.
    pub(crate) fn broken(first_line: u64, error: &serde_json::Error) -> Self {
        let line = first_line + error.line().saturating_sub(1) as u64;
        let place = format!("column {}", error.column());
        Self::new(line, SkipReason::BrokenLine, crate::json::describe_at(error, &place))
    }
}

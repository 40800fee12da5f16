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
        // serde quotes the offending value, which may be a prompt or a secret.
        let text = error.to_string();
        let text = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
        let cause = match (error.is_data(), text.rsplit_once(", expected ")) {
            (true, Some((_, expected))) => {
                let expected = match expected {
                    "u64" | "i64" => "a whole number",
                    "f64" => "a number",
                    _ if expected.starts_with("struct ") => "an object",
                    other => other,
                };
                format!("expected {expected} at column {}", error.column())
            }
            (true, None) => text.to_owned(),
            (false, _) if error.is_eof() => "the JSON is cut short".to_owned(),
            (false, _) => format!("not JSON: {text} at column {}", error.column()),
        };
        Self { line, reason: SkipReason::BrokenLine, cause }
    }
}

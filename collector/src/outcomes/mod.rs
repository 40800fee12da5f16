//! Reads files of test results: JUnit XML, promptfoo's output, CSV, JSON Lines or a JSON array, detected by content.

pub(crate) mod junit;
mod promptfoo;
mod row;

use driftgate_model::outcome::Outcome;

pub use self::row::passed;
use crate::records::{self, Fault, Place};

/// One test result in the file.
#[derive(Debug)]
pub struct Row {
    /// Where the row is, for error messages.
    pub place: Place,
    /// The result. Its `arm` and `repeat` are empty where the file does not give them.
    pub outcome: Outcome,
    /// The row's columns that have a value but are not known.
    pub unread: Vec<String>,
}

/// Reads every result in the file. The first bad row is an error.
pub fn read(text: &str) -> Result<Vec<Row>, Fault> {
    let items = if records::is_json(text) { records::json(text)? } else { Vec::new() };
    match items.first() {
        Some((_, item)) if promptfoo::recognises(item) => promptfoo::read(&items),
        _ if text.trim_start().starts_with('<') => junit::read(text),
        _ => records::read(text, ["case", "passed"], |place, cells| {
            Ok(Row {
                place,
                outcome: row::outcome(cells)?,
                unread: cells.unknown_columns(&row::COLUMNS),
            })
        }),
    }
}

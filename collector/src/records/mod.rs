//! Reads rows of named cells from CSV or JSON, however a person or a spreadsheet has saved them.

mod cells;
mod table;

use std::fmt;

use serde_json::Value;

pub(crate) use self::cells::Cells;

/// Where something is in a file of records. Numbers start at 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// A line of JSON Lines or XML.
    Line(usize),
    /// The line on which a row of CSV starts.
    Row(usize),
    /// An item of a JSON array, or a test case in JUnit XML.
    Item(usize),
    /// The file as a whole.
    Whole,
}

/// Why a file of records cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{place}{cause}")]
pub struct Fault {
    /// Where the first problem is.
    pub place: Place,
    /// What is wrong, for a person.
    pub cause: String,
}

impl Place {
    pub(crate) fn fault(self, cause: impl ToString) -> Fault {
        Fault { place: self, cause: cause.to_string() }
    }
}

/// Writes the start of a message, such as `row 3: `.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "line {number}: "),
            Self::Row(number) => write!(f, "row {number}: "),
            Self::Item(number) => write!(f, "item {number}: "),
            Self::Whole => Ok(()),
        }
    }
}

/// Reads CSV or JSON, and turns each row into a `T` with `make`. In CSV, the header is the first row that has
/// both `headings`.
pub(crate) fn read<T>(
    text: &str,
    headings: [&str; 2],
    make: impl Fn(Place, &Cells) -> Result<T, String>,
) -> Result<Vec<T>, Fault> {
    let of_json = |(place, item): (Place, Value)| {
        Ok((place, Cells::of_json(&item).map_err(|cause| place.fault(cause))?))
    };
    let rows = match text.trim() {
        "" => Vec::new(),
        _ if is_json(text) => json(text)?.into_iter().map(of_json).collect::<Result<_, _>>()?,
        _ => table::read(text, headings)?,
    };
    rows.iter()
        .map(|(place, cells)| make(*place, cells).map_err(|cause| place.fault(cause)))
        .collect()
}

pub(crate) fn is_json(text: &str) -> bool {
    // A CSV file's title may also begin with `[`, so that alone does not mean JSON.
    text.trim_start().trim_start_matches('[').trim_start().starts_with(['{', ']'])
}

/// JSON lines, or the items of an array, which may be the document's `results`.
pub(crate) fn json(text: &str) -> Result<Vec<(Place, Value)>, Fault> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut items = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    while let Some(value) = values.next() {
        let not_json = |error: serde_json::Error| {
            Place::Line(error.line()).fault(format!(
                "not JSON: {}",
                error.to_string().split(" at line").next().unwrap_or_default()
            ))
        };
        let mut value = value.map_err(not_json)?;
        line += text[counted..values.byte_offset()].matches('\n').count();
        counted = values.byte_offset();
        let list = ["/results/results", "/results", ""]
            .into_iter()
            .find(|pointer| value.pointer(pointer).is_some_and(Value::is_array));
        match list.and_then(|pointer| value.pointer_mut(pointer)?.as_array_mut()) {
            Some(list) => items.extend((1..).map(Place::Item).zip(list.drain(..))),
            None => items.push((Place::Line(line), value)),
        }
    }
    Ok(items)
}

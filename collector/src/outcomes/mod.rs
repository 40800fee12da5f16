//! Reads files of results, each known by its content: JUnit XML, promptfoo's output, CSV, and JSON lines or an array.

mod junit;
mod promptfoo;
mod row;
mod table;

use std::fmt;

use driftgate_model::outcome::Outcome;
use serde_json::Value;

pub use self::row::{from_json, passed};

/// Its arm and its repeat are empty where the file does not give them.
#[derive(Debug)]
pub struct Row {
    pub place: Place,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Line(usize),
    Row(usize),
    Item(usize),
    Whole,
}

#[derive(Debug, thiserror::Error)]
#[error("{place}{cause}")]
pub struct Fault {
    pub place: Place,
    pub cause: String,
}

impl Place {
    fn fault(self, cause: impl ToString) -> Fault {
        Fault { place: self, cause: cause.to_string() }
    }
}

/// As the start of a message.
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

pub fn read(text: &str) -> Result<Vec<Row>, Fault> {
    let rows = match text.trim_start().chars().next() {
        Some('<') => junit::read(text)?,
        Some('{' | '[') => json(text)?,
        Some(_) => table::read(text)?,
        None => Vec::new(),
    };
    if rows.is_empty() { Err(Place::Whole.fault("it holds no result")) } else { Ok(rows) }
}

fn json(text: &str) -> Result<Vec<Row>, Fault> {
    let (mut values, mut items) =
        (serde_json::Deserializer::from_str(text).into_iter::<Value>(), Vec::new());
    let (mut line, mut counted) = (1, 0);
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
    if items.first().is_some_and(|(_, item)| promptfoo::recognises(item)) {
        return promptfoo::read(&items);
    }
    items
        .iter()
        .map(|(place, item)| {
            Ok(Row { place: *place, outcome: from_json(item).map_err(|cause| place.fault(cause))? })
        })
        .collect()
}

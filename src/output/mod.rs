//! Writes results: as tables for people, and as JSON or CSV for programs.

pub mod log;
pub mod sheet;
pub mod style;
pub mod table;
pub mod text;
pub mod verdict;

use std::io::{self, BufWriter, Write};

use anstream::AutoStream;
use anyhow::Result;
use driftgate_api::Number;
use serde::Serialize;
use serde_json::Value;

/// Standard output, with colour only where it is wanted.
///
/// A reader that leaves early, as `head` does, is no error, and must not change `check`'s exit code.
pub struct Stdout(BufWriter<AutoStream<io::Stdout>>);

impl Stdout {
    pub fn new() -> Self {
        Self(BufWriter::new(anstream::stdout()))
    }

    /// For bytes that are not text.
    pub fn raw() -> Self {
        Self(BufWriter::new(AutoStream::always_ansi(io::stdout())))
    }
}

fn unless_closed<T>(result: io::Result<T>, otherwise: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(otherwise),
        other => other,
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

pub fn json(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    Ok(writeln!(out)?)
}

pub fn csv<'a>(
    out: &mut dyn Write,
    header: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Result<()> {
    let mut writer = Csv::new(out, header)?;
    rows.into_iter().try_for_each(|row| writer.row(row))?;
    writer.finish()
}

/// All CSV goes through this, so that no cell is a formula.
pub struct Csv<'w>(csv::Writer<&'w mut dyn Write>);

impl<'w> Csv<'w> {
    pub fn new<'a>(
        out: &'w mut dyn Write,
        header: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self> {
        let mut writer = Self(csv::Writer::from_writer(out));
        writer.row(header).map(|()| writer)
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        Ok(self.0.write_record(cells.into_iter().map(|cell| inert(cell.as_ref())))?)
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

/// A list or an object stays JSON.
pub fn csv_value(value: &Value) -> String {
    if value.is_array() || value.is_object() { value.to_string() } else { csv_cell(value) }
}

/// The columns are fields of the rows' JSON, so that the two cannot disagree.
pub fn csv_of<const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    rows: &[impl Serialize],
) -> Result<()> {
    let rows = rows.iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>()?;
    csv(out, header, rows.iter().map(|row| header.map(|field| csv_cell(&row[field])).into()))
}

/// A JSON value as a CSV cell. A list is joined with `;`, and a file's object becomes its path.
pub fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(csv_cell).collect::<Vec<_>>().join(";"),
        Value::Object(file) => file.get("path").map(csv_cell).unwrap_or_default(),
        other => other.to_string(),
    }
}

/// A CSV cell for a value. An unknown one is empty.
pub fn csv_number(value: Option<f64>) -> String {
    value.map(|value| (Number(value).rounded() + 0.0).to_string()).unwrap_or_default()
}

/// Paths, commands and labels come from agents, and a spreadsheet must not run them as formulas.
fn inert(cell: &str) -> String {
    let cell = text::clean(cell);
    let is_formula =
        cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
    if is_formula { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_cells_are_never_formulas() {
        assert_eq!(
            ["=1+1", "@x", "-rf", "-1.5", "a=b"].map(inert),
            ["'=1+1", "'@x", "'-rf", "-1.5", "a=b"]
        );
    }
}

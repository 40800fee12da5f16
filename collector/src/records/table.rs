//! Reads CSV as people and spreadsheets save it: with any usual delimiter, and with titles above the header.

use super::cells::{Cells, column};
use super::{Fault, Place};

const DELIMITERS: [u8; 4] = *b",;\t|";

pub(super) fn read(text: &str, headings: [&str; 2]) -> Result<Vec<(Place, Cells)>, Fault> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_header = |cells: &[String]| {
        headings.iter().all(|name| cells.iter().any(|cell| column(cell) == *name))
    };
    let with_header = |delimiter: u8| {
        let records = records(&text, delimiter);
        Some((delimiter, records.iter().position(|record| is_header(&record.cells))?, records))
    };
    let (delimiter, at, records) =
        DELIMITERS.into_iter().find_map(with_header).ok_or_else(|| {
            Place::Whole.fault(format!(
                "it is not JSON, and no row of it has the headings `{}`",
                headings.join("` and `")
            ))
        })?;
    let mut header = Vec::new();
    let mut rows = Vec::new();
    for CsvRow { place, cells, is_closed } in &records[at..] {
        if !is_closed {
            return Err(place.fault("a quotation mark is not closed"));
        } else if is_header(cells) {
            header = cells.iter().map(|cell| column(cell)).collect();
            if let Some(twice) = (0..header.len())
                .find(|at| !header[*at].is_empty() && header[..*at].contains(&header[*at]))
            {
                return Err(place.fault(format!("there are two columns named `{}`", header[twice])));
            }
        } else if cells.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(place.fault(format!(
                "it has {} cells, and the heading row {}; is a quotation mark missing?",
                cells.len(),
                header.len()
            )));
        } else if cells.iter().any(|cell| !cell.trim().is_empty()) {
            let cells =
                cells.iter().map(|cell| unguarded(cell)).chain(std::iter::repeat(String::new()));
            rows.push((
                *place,
                Cells {
                    named: header.iter().cloned().zip(cells).collect(),
                    has_decimal_comma: delimiter == b';',
                },
            ));
        }
    }
    Ok(rows)
}

struct CsvRow {
    place: Place,
    cells: Vec<String>,
    /// False if a stray quotation mark has swallowed the rows after this one.
    is_closed: bool,
}

/// Removes the apostrophe that keeps a spreadsheet from running a cell as a formula.
fn unguarded(cell: &str) -> String {
    cell.strip_prefix('\'')
        .filter(|rest| rest.starts_with(['=', '+', '-', '@']))
        .unwrap_or(cell)
        .to_owned()
}

fn records(text: &str, delimiter: u8) -> Vec<CsvRow> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    let record = |record: csv::StringRecord| {
        let (line, byte) = record
            .position()
            .map_or((0, 0), |position| (position.line() as usize, position.byte() as usize));
        // The CSV reader reports the position before any blank lines that it skipped, so those are added.
        let rest = text.get(byte..).unwrap_or_default();
        let blank = rest.len() - rest.trim_start_matches('\n').len();
        let is_closed = record
            .iter()
            .filter(|cell| cell.contains('\n'))
            .all(|cell| rest.contains(&format!("\"{}\"", cell.replace('"', "\"\""))));
        CsvRow {
            place: Place::Row(line + blank),
            cells: record.iter().map(str::to_owned).collect(),
            is_closed,
        }
    };
    // `flatten` drops no errors: a `flexible` CSV reader cannot fail on valid UTF-8.
    reader.records().flatten().map(record).collect()
}

//! CSV, as people and spreadsheets save it.

use super::row::{column, from_cells};
use super::{Fault, Place, Row};

const DELIMITERS: [u8; 4] = *b",;\t|";

pub(super) fn read(text: &str) -> Result<Vec<Row>, Fault> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_header = |cells: &[String]| {
        ["case", "passed"].iter().all(|name| cells.iter().any(|cell| column(cell) == *name))
    };
    let with_header = |delimiter: u8| {
        let records = records(&text, delimiter);
        Some((delimiter, records.iter().position(|(_, cells)| is_header(cells))?, records))
    };
    let (delimiter, at, records) = DELIMITERS.into_iter().find_map(with_header).ok_or_else(|| {
        Place::Whole.fault("it is not JUnit XML or JSON, and no row of it has the headings `case` and `passed`")
    })?;
    let (place, header) =
        (records[at].0, records[at].1.iter().map(|cell| column(cell)).collect::<Vec<_>>());
    if let Some(twice) =
        (0..header.len()).find(|at| !header[*at].is_empty() && header[..*at].contains(&header[*at]))
    {
        return Err(place.fault(format!("there are two columns named `{}`", header[twice])));
    }
    let is_data = |(_, cells): &&(Place, Vec<String>)| {
        !is_header(cells) && cells.iter().any(|cell| !cell.trim().is_empty())
    };
    let row = |(place, cells): &(Place, Vec<String>)| {
        if cells.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(place.fault(format!(
                "it has {} cells, and the heading row {}; is a quotation mark missing?",
                cells.len(),
                header.len()
            )));
        }
        let cells: Vec<(String, String)> =
            header.iter().cloned().zip(cells.iter().cloned()).collect();
        if cells.iter().any(|(_, cell)| {
            cell.lines().skip(1).any(|line| {
                line.bytes().filter(|byte| *byte == delimiter).count() + 1 >= header.len()
            })
        }) {
            return Err(place.fault("a quotation mark is not closed"));
        }
        Ok(Row {
            place: *place,
            outcome: from_cells(&cells, delimiter == b';').map_err(|cause| place.fault(cause))?,
        })
    };
    records[at + 1..].iter().filter(is_data).map(row).collect()
}

fn records(text: &str, delimiter: u8) -> Vec<(Place, Vec<String>)> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    let record = |record: csv::StringRecord| {
        let (line, byte) = record
            .position()
            .map_or((0, 0), |position| (position.line() as usize, position.byte() as usize));
        // The reader's position is before the blank lines that it skipped.
        let blank = text.as_bytes().iter().skip(byte).take_while(|byte| **byte == b'\n').count();
        (Place::Row(line + blank), record.iter().map(str::to_owned).collect())
    };
    // Flexible records of valid text cannot fail.
    reader.records().flatten().map(record).collect()
}

//! Reads an outside reviewer's findings, and any rulings on them, from CSV or JSON.

use driftgate_model::Time;
use driftgate_model::ledger::{Entry, Remark, Says, Source};

use crate::records::{self, Cells, Fault, Place};

/// One finding in the file.
#[derive(Debug)]
pub struct Row {
    /// Where the row is, for error messages.
    pub place: Place,
    /// The finding, as the ledger stores it.
    pub entry: Entry,
    /// A person's ruling on the finding, if the row has one.
    pub ruling: Option<Remark>,
}

/// Reads every row, and dates each `now`. The first bad row, or a file with none, is an error.
pub fn read(text: &str, now: Time) -> Result<Vec<Row>, Fault> {
    let rows = records::read(text, ["rule", "subject"], |place, cells| {
        Ok(Row { place, entry: entry(cells, now)?, ruling: ruling(cells, now)? })
    })?;
    if rows.is_empty() { Err(Place::Whole.fault("it holds no finding")) } else { Ok(rows) }
}

fn entry(cells: &Cells, now: Time) -> Result<Entry, String> {
    let [rule, subject, rubric, author] =
        ["rule", "subject", "rubric", "author"].map(|name| cells.required(name));
    let probability = cells.number("probability", 0.0)?;
    if let Some(above) = probability.filter(|probability| *probability > 1.0) {
        return Err(format!("`probability` is {above}, and must be from 0 to 1"));
    }
    Ok(Entry {
        probability,
        message: cells.text("message")?.unwrap_or_default(),
        cost_usd: cells.number("cost_usd", 0.0)?,
        tasks: Vec::from_iter(cells.text("task")?),
        sessions: Vec::from_iter(cells.text("session_id")?),
        ..Entry::new(Source::Import, &rule?, &subject?, &rubric?, &author?, now)
    })
}

fn ruling(cells: &Cells, now: Time) -> Result<Option<Remark>, String> {
    let remark = |ruling: String| {
        Ok(Remark {
            says: Says::Ruling(ruling.parse()?),
            by: cells.required("ruled_by")?,
            because: cells.required("because")?,
            time: now,
            fixed: false,
        })
    };
    if cells.raw("ruling").is_none() && cells.text("ruled_by")?.is_some() {
        return Err("it has `ruled_by`, but no column `ruling`".to_owned());
    }
    cells
        .text("ruling")?
        .filter(|ruling| !ruling.eq_ignore_ascii_case("open"))
        .map(remark)
        .transpose()
}

//! Makes an outcome of a row's cells.

use driftgate_model::outcome::Outcome;

use crate::records::Cells;

pub(super) const COLUMNS: [&str; 11] = [
    "arm",
    "repeat",
    "case",
    "item",
    "stage",
    "passed",
    "wrong",
    "score",
    "cost_usd",
    "session_id",
    "commit",
];

/// Parses a pass or a failure in any usual spelling, such as `yes` or `0`. `None` means ungraded.
pub fn passed(text: &str) -> Result<Option<bool>, String> {
    match text.trim().to_lowercase().as_str() {
        "" | "null" | "ungraded" | "skip" | "skipped" | "n/a" | "na" => Ok(None),
        "true" | "pass" | "passed" | "yes" | "y" | "1" | "1.0" | "1,0" | "1.00" => Ok(Some(true)),
        "false" | "fail" | "failed" | "no" | "n" | "0" | "0.0" | "0,0" | "0.00" => Ok(Some(false)),
        _ => Err(format!(
            "`{text}` is neither a pass nor a failure; write true, false, or nothing if it is ungraded"
        )),
    }
}

pub(super) fn outcome(cells: &Cells) -> Result<Outcome, String> {
    // A column that is absent gets a default, but an empty cell is an error, as that is more likely a mistake.
    let key = |name: &str| cells.raw(name).map_or(Ok(String::new()), |_| cells.required(name));
    let repeat = key("repeat")?;
    let wrong = cells
        .raw("wrong")
        .and_then(|text| passed(text).ok())
        .map_or_else(|| cells.number("wrong", 0.0), |flag| Ok(flag.map(f64::from)))?;
    Ok(Outcome {
        arm: key("arm")?,
        repeat: repeat.strip_suffix(".0").unwrap_or(&repeat).to_owned(),
        case: cells.required("case")?,
        item: cells.text("item")?,
        stage: cells.text("stage")?,
        passed: passed(
            cells
                .raw("passed")
                .ok_or("it has no `passed`; leave that empty or null if it is ungraded")?,
        )?,
        wrong: wrong.map(|wrong| wrong as u32),
        score: cells.number("score", f64::NEG_INFINITY)?,
        cost_usd: cells.number("cost_usd", 0.0)?,
        session_id: cells.text("session_id")?,
        commit: cells.text("commit")?,
        ..Outcome::default()
    })
}

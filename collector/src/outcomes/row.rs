//! Makes an outcome of named cells, however a person or a spreadsheet has spelt them.

use driftgate_model::outcome::Outcome;
use serde_json::Value;

const LONGEST: usize = 1000;

/// `Cost USD` is `cost_usd`.
pub(super) fn column(heading: &str) -> String {
    heading
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
        .to_lowercase()
}

/// `None` is ungraded.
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

pub fn from_json(item: &Value) -> Result<Outcome, String> {
    let fields = item.as_object().ok_or("it is not an object")?;
    let text = |value: &Value| {
        value
            .as_str()
            .map_or(if value.is_null() { String::new() } else { value.to_string() }, str::to_owned)
    };
    from_cells(
        &fields.iter().map(|(key, value)| (column(key), text(value))).collect::<Vec<_>>(),
        false,
    )
}

/// With `has_decimal_comma`, as in a file with semicolons, `1,250` is a little more than one.
pub(super) fn from_cells(
    cells: &[(String, String)],
    has_decimal_comma: bool,
) -> Result<Outcome, String> {
    let cell =
        |name: &str| cells.iter().find(|(column, _)| column == name).map(|(_, text)| text.trim());
    let text = |name: &str| match cell(name).filter(|text| !text.is_empty()) {
        Some(text) if text.len() > LONGEST => {
            Err(format!("`{name}` is longer than {LONGEST} bytes"))
        }
        text => Ok(text.map(str::to_owned)),
    };
    let number = |name: &str, least: f64| {
        let read = |text: String| {
            let digits = text.trim_matches(['$', '%', ' ']).replace('−', "-");
            let is_decimal = has_decimal_comma
                || digits.starts_with("0,")
                || digits.rsplit_once(',').is_some_and(|(_, end)| end.len() != 3);
            let number = if is_decimal { digits.replace(',', ".") } else { digits }
                .parse::<f64>()
                .ok()
                .map(|number| if text.ends_with('%') { number / 100.0 } else { number });
            number.filter(|number| number.is_finite() && *number >= least).ok_or(format!(
                "`{name}` is `{text}`; write a plain number{}, such as 1250.5",
                if least == 0.0 { " that is not negative" } else { "" }
            ))
        };
        text(name)?.map(read).transpose()
    };
    // Only a column that is not there at all is filled in, as a gap in one is more likely a mistake.
    let key = |name: &str| match text(name)? {
        None if cell(name).is_some() || name == "case" => Err(format!("it has no `{name}`")),
        text => Ok(text.unwrap_or_default()),
    };
    let repeat = key("repeat")?;
    let wrong = cell("wrong")
        .and_then(|text| passed(text).ok())
        .map_or_else(|| number("wrong", 0.0), |flag| Ok(flag.map(f64::from)))?;
    Ok(Outcome {
        arm: key("arm")?,
        repeat: repeat.strip_suffix(".0").unwrap_or(&repeat).to_owned(),
        case: key("case")?,
        item: text("item")?,
        stage: text("stage")?,
        passed: passed(
            cell("passed")
                .ok_or("it has no `passed`; leave that empty or null if it is ungraded")?,
        )?,
        wrong: wrong.map(|wrong| wrong as u32),
        score: number("score", f64::NEG_INFINITY)?,
        cost_usd: number("cost_usd", 0.0)?,
        session_id: text("session_id")?,
        commit: text("commit")?,
        ..Outcome::default()
    })
}

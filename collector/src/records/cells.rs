//! The cells of one row, by the names of their columns.

use serde_json::Value;

const MAX_CELL_BYTES: usize = 4000;

pub(crate) struct Cells {
    pub(super) named: Vec<(String, String)>,
    /// Whether a comma is the decimal mark, as in a file with semicolons, where `1,250` means 1.25.
    pub(super) has_decimal_comma: bool,
}

/// Turns a heading into a column name: `Cost USD` becomes `cost_usd`.
pub(super) fn column(heading: &str) -> String {
    heading
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
        .to_lowercase()
}

impl Cells {
    pub(super) fn of_json(item: &Value) -> Result<Self, String> {
        let cell = |(key, value): (&String, &Value)| match value {
            Value::Null => (column(key), String::new()),
            Value::String(text) => (column(key), text.clone()),
            other => (column(key), other.to_string()),
        };
        let named = item.as_object().ok_or("it is not an object")?.iter().map(cell).collect();
        Ok(Self { named, has_decimal_comma: false })
    }

    /// The cell's text, trimmed. `None` if there is no such column.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.named.iter().find(|(column, _)| column == name).map(|(_, text)| text.trim())
    }

    /// The columns that have a value in this row and are not `known`.
    pub fn unknown_columns(&self, known: &[&str]) -> Vec<String> {
        let filled = self.named.iter().filter(|(_, text)| !text.trim().is_empty());
        let names = filled.map(|(column, _)| column.clone());
        names.filter(|name| !name.is_empty() && !known.contains(&&**name)).collect()
    }

    /// The cell's text. `None` if the column is missing or the cell is empty.
    pub fn text(&self, name: &str) -> Result<Option<String>, String> {
        match self.raw(name).filter(|text| !text.is_empty()) {
            Some(text) if text.len() > MAX_CELL_BYTES => {
                Err(format!("`{name}` is longer than {MAX_CELL_BYTES} bytes"))
            }
            text => Ok(text.map(str::to_owned)),
        }
    }

    pub fn required(&self, name: &str) -> Result<String, String> {
        self.text(name)?.ok_or(format!("it has no `{name}`"))
    }

    pub fn number(&self, name: &str, minimum: f64) -> Result<Option<f64>, String> {
        let read = |text: String| {
            let digits = text.trim_matches(['$', '%', ' ']).replace('−', "-");
            let is_decimal = self.has_decimal_comma
                || digits.starts_with("0,")
                || digits.rsplit_once(',').is_some_and(|(_, end)| end.len() != 3);
            let number = if is_decimal { digits.replace(',', ".") } else { digits }
                .parse::<f64>()
                .ok()
                .map(|number| if text.ends_with('%') { number / 100.0 } else { number });
            number.filter(|number| number.is_finite() && *number >= minimum).ok_or(format!(
                "`{name}` is `{text}`; write a plain number{}, such as 0.75",
                if minimum == 0.0 { " that is not negative" } else { "" }
            ))
        };
        self.text(name)?.map(read).transpose()
    }
}

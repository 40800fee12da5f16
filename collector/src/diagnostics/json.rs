//! Reads the JSON diagnostics of cargo, ruff and ESLint, among whatever else was printed.

use serde_json::Value;

use super::{Diagnostic, Level};

pub(super) fn read(output: &str) -> Vec<Diagnostic> {
    let starts = [0].into_iter().chain(output.match_indices('\n').map(|(at, _)| at + 1));
    let documents = starts.filter(|at| output[*at..].starts_with(['{', '['])).filter_map(|at| {
        serde_json::Deserializer::from_str(&output[at..]).into_iter::<Value>().next()?.ok()
    });
    let items = documents.flat_map(|document| match document {
        Value::Array(items) => items,
        one => vec![one],
    });
    items
        .flat_map(|item| {
            cargo(&item).into_iter().chain(ruff(&item)).chain(eslint(&item)).collect::<Vec<_>>()
        })
        .collect()
}

fn cargo(item: &Value) -> Option<Diagnostic> {
    let inner = Some(&item["message"]).filter(|_| item["reason"] == "compiler-message")?;
    let level = inner["level"]
        .as_str()
        .filter(|level| level.starts_with("error") || *level == "warning")?;
    let span = inner["spans"]
        .as_array()?
        .iter()
        .find(|span| span["is_primary"] == true)
        .unwrap_or(&Value::Null);
    let place = [&span["file_name"], &span["line_start"], &span["column_start"]];
    diagnostic(place, &inner["code"]["code"], &inner["message"], level == "warning")
}

fn ruff(item: &Value) -> Option<Diagnostic> {
    let place = [item.get("filename")?, &item["location"]["row"], &item["location"]["column"]];
    diagnostic(place, &item["code"], &item["message"], item["severity"] == "warning")
}

fn eslint(item: &Value) -> impl Iterator<Item = Diagnostic> {
    let messages = item.get("filePath").and(item["messages"].as_array()).into_iter().flatten();
    messages.filter_map(|it| {
        diagnostic(
            [&item["filePath"], &it["line"], &it["column"]],
            &it["ruleId"],
            &it["message"],
            it["severity"] == 1,
        )
    })
}

fn diagnostic(
    [file, line, column]: [&Value; 3],
    code: &Value,
    message: &Value,
    is_warning: bool,
) -> Option<Diagnostic> {
    let number = |value: &Value| value.as_u64().map(|number| number as u32);
    Some(Diagnostic {
        file: file.as_str().map(str::to_owned),
        line: number(line),
        column: number(column),
        message: code.as_str().map(|code| format!("{code}: ")).unwrap_or_default()
            + message.as_str()?,
        level: if is_warning { Level::Warning } else { Level::Error },
    })
}

//! Turns a [`Selection`] into a condition on the `summary` table.

use driftgate_model::{Labels, Time};
use rusqlite::types::Value;

use crate::Selection;

/// The text of the `labels` column: each `KEY=VALUE` between line breaks, so that `instr` finds it.
pub(super) fn label_lines(labels: &Labels) -> String {
    let lines = labels.iter().map(|(key, value)| label_line(key, value) + "\n");
    format!("\n{}", lines.collect::<String>())
}

fn label_line(key: &str, value: &str) -> String {
    format!("{key}={value}").replace('\n', " ")
}

/// A `FROM` and `WHERE` clause that reads an index, and the values to bind to it.
pub(super) fn from(selection: &Selection) -> (String, Vec<Value>) {
    let (condition, values) = condition(selection);
    let is_of_group = selection.agent.is_some() && selection.project.is_some();
    let is_by_end = is_of_group && selection.active_since.is_some();
    let index = if is_by_end { "summary_by_end" } else { "summary_by_project" };
    (format!("FROM summary INDEXED BY {index} WHERE {condition}"), values)
}

/// The condition alone, and the values to bind to it.
pub(super) fn condition(selection: &Selection) -> (String, Vec<Value>) {
    let mut sql = "true".to_owned();
    let mut values = Vec::new();
    let mut require = |condition: &str, value: Option<Value>| {
        if let Some(value) = value {
            sql += &format!(" AND {condition}");
            values.push(value);
        }
    };
    let time = |time: Time| Value::Integer(time.0);
    require("summary.agent = ?", selection.agent.clone().map(Value::from));
    require("summary.project IS ?", selection.project.clone().map(Value::from));
    require("model GLOB ?", selection.model.as_ref().map(|name| name.replace('[', "[[]").into()));
    require("started_ms >= ?", selection.since.map(time));
    require("started_ms < ?", selection.until.map(time));
    require("ended_ms >= ?", selection.active_since.map(time));
    if selection.min_tool_calls > 0.0 {
        require("tool_calls >= ?", Some(selection.min_tool_calls.into()));
    }
    for (key, value) in &selection.labels {
        require("instr(labels, ?)", Some(format!("\n{}\n", label_line(key, value)).into()));
    }
    for key in &selection.without {
        require("NOT instr(labels, ?)", Some(format!("\n{key}=").into()));
    }
    (sql, values)
}

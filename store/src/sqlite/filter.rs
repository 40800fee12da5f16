//! Turns a [`Selection`] into a condition on the `summary` table.

use driftgate_model::slice::Position;
use driftgate_model::{Labels, Time};
use rusqlite::types::Value;

use crate::{Order, Selection};

/// The text of the `labels` column: each `KEY=VALUE` between line breaks, so that `instr` finds it.
pub(super) fn label_lines(labels: &Labels) -> String {
    let lines = labels.iter().map(|(key, value)| label_line(key, value) + "\n");
    format!("\n{}", lines.collect::<String>())
}

fn label_line(key: &str, value: &str) -> String {
    format!("{key}={value}").replace('\n', " ")
}

/// A `FROM` and `WHERE` clause that reads an index, and the values to bind to it.
pub(super) fn from(selection: &Selection, order: Option<Order>) -> (String, Vec<Value>) {
    let (condition, values) = condition(selection);
    let is_of_group = selection.agent.is_some() && selection.project.is_some();
    let index = match order {
        _ if is_of_group && selection.active_since.is_some() => "summary_by_end",
        _ if is_of_group => "summary_by_project",
        Some(Order::Start) => "summary_by_start",
        None if selection.since.is_some() => "summary_by_start",
        _ => "summary_by_project",
    };
    (format!("FROM summary INDEXED BY {index} WHERE {condition}"), values)
}

/// What a session is sorted by among those that started together.
pub(super) const ID: &str = "(SELECT name FROM session WHERE id = summary.session)";

fn condition(selection: &Selection) -> (String, Vec<Value>) {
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
    for (position, sign) in [(&selection.after, '>'), (&selection.before, '<')] {
        if let Some(Position { started_ms, key }) = position {
            sql += &format!(
                " AND started_ms {sign}= ? AND (started_ms != ? OR (summary.agent, {ID}) {sign} (?, ?))"
            );
            values.extend([
                (*started_ms).into(),
                (*started_ms).into(),
                key.agent.clone().into(),
                key.id.clone().into(),
            ]);
        }
    }
    (sql, values)
}

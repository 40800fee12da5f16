//! Pages of sessions in SQLite.

use driftgate_model::gate::Logged;
use driftgate_model::{Labels, Session, Time};
use rusqlite::params_from_iter;
use rusqlite::types::Value;

use super::SqliteStore;
use super::read::{self, all, first, one};
use crate::{BrowseStore, Costs, Order, Result, Selection, Slice, codec};

impl BrowseStore for SqliteStore {
    fn select(
        &self,
        selection: &Selection,
        Slice { order, is_ascending, skip, take }: Slice,
    ) -> Result<Vec<Session>> {
        let column = match order {
            Order::Start => "started_ms",
            Order::Duration => "ended_ms - started_ms",
            Order::ToolCalls => "tool_calls",
            Order::ErrorRate => "error_rate",
            Order::Cost => "cost_usd",
            Order::Model => "model",
            Order::Project => "project",
        };
        let way = match (order, is_ascending) {
            (Order::Start, true) => "ASC",
            (_, true) => "ASC NULLS LAST",
            (_, false) => "DESC",
        };
        let (from, values) = from(selection);
        let sql = format!(
            "SELECT session {from} ORDER BY {column} {way}, started_ms DESC, session DESC LIMIT ? OFFSET ?"
        );
        let values = values.into_iter().chain(
            [take, skip].map(|number| Value::Integer(number.try_into().unwrap_or(i64::MAX))),
        );
        self.reading(|db| {
            let ids: Vec<i64> = all(db, &sql, params_from_iter(values), first)?;
            let sql = format!("{} WHERE session.id = ?", read::SUMMARIES);
            ids.iter().filter_map(|id| one(db, &sql, [id], read::session).transpose()).collect()
        })
    }

    fn count(&self, selection: &Selection) -> Result<usize> {
        let (from, values) = from(selection);
        let count: Option<i64> = one(
            &self.connection,
            &format!("SELECT count(*) {from}"),
            params_from_iter(values),
            first,
        )?;
        Ok(count.unwrap_or(0) as usize)
    }

    fn costs(&self, selection: &Selection) -> Result<Vec<Costs>> {
        let (from, values) = from(selection);
        all(
            &self.connection,
            &format!("SELECT started_ms, cost_usd, is_cost_low {from} AND started_ms != 0"),
            params_from_iter(values),
            |row| {
                let (start, cost, is_lower_bound): (_, Option<f64>, _) = row.try_into()?;
                let (usd, unpriced) = (cost.unwrap_or(0.0), cost.is_none().into());
                Ok(Costs { start: Time(start), usd, sessions: 1, unpriced, is_lower_bound })
            },
        )
    }

    fn latest_decisions(&self, most: usize) -> Result<Vec<Logged>> {
        let sql = "SELECT agent, name, entry FROM decision JOIN session ON session.id = decision.session ORDER BY decision.id DESC LIMIT ?";
        all(&self.connection, sql, [most as i64], |row| {
            Ok((read::key(row)?, codec::decode(read::blob(row, 2)?)?))
        })
    }
}

pub(super) fn lines(labels: &Labels) -> String {
    labels.iter().fold("\n".to_owned(), |all, (key, value)| all + &line(key, value)[1..])
}

fn line(key: &str, value: &str) -> String {
    format!("\n{}\n", format!("{key}={value}").replace('\n', " "))
}

fn from(selection: &Selection) -> (String, Vec<Value>) {
    let (condition, values) = condition(selection);
    (format!("FROM summary INDEXED BY summary_by_project WHERE {condition}"), values)
}

pub(super) fn condition(selection: &Selection) -> (String, Vec<Value>) {
    let Selection {
        agent,
        project,
        model,
        labels,
        without,
        since,
        until,
        active_since,
        min_tool_calls,
    } = selection.clone();
    let time = |time: Time| Value::Integer(time.0);
    let given = [
        ("summary.agent = ?", agent.map(Value::from)),
        ("summary.project IS ?", project.map(Value::from)),
        ("model GLOB ?", model.map(|model| model.replace('[', "[[]").into())),
        ("started_ms >= ?", since.map(time)),
        ("started_ms < ?", until.map(time)),
        ("ended_ms >= ?", active_since.map(time)),
        ("tool_calls >= ?", (min_tool_calls > 0.0).then(|| min_tool_calls.into())),
    ];
    let given = given.into_iter().filter_map(|(condition, value)| Some((condition, value?)));
    let labelled = labels.iter().map(|(key, value)| ("instr(labels, ?)", line(key, value).into()));
    let unlabelled = without.iter().map(|key| ("NOT instr(labels, ?)", format!("\n{key}=").into()));
    let (conditions, values): (Vec<&str>, _) = given.chain(labelled).chain(unlabelled).unzip();
    ([&["true"], &conditions[..]].concat().join(" AND "), values)
}

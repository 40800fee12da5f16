//! Implements [`BrowseStore`] for SQLite.

use driftgate_model::{Session, Time};
use rusqlite::types::Value;
use rusqlite::{Connection, params, params_from_iter};

use super::filter::{ID, from};
use super::open::SqliteStore;
use super::query::{Id, all, first, one};
use super::read;
use crate::{BrowseStore, Costs, Order, Result, Selection, Slice};

impl BrowseStore for SqliteStore {
    fn select(&self, selection: &Selection, slice: Slice) -> Result<Vec<Session>> {
        self.reading(|db| {
            let ids = page(db, selection, slice)?;
            ids.into_iter().filter_map(|id| read::summary(db, id).transpose()).collect()
        })
    }

    fn count(&self, selection: &Selection) -> Result<usize> {
        let Selection { agent, project, .. } = selection.clone();
        let count: Option<i64> =
            if *selection == (Selection { agent, project, ..Selection::default() }) {
                let sql = "SELECT coalesce(sum(sessions), 0) FROM summary_group
                       WHERE (?1 IS NULL OR agent = ?1) AND (?2 IS NULL OR project = ?2)";
                let project =
                    selection.project.as_ref().map(|name| name.as_deref().unwrap_or_default());
                one(&self.connection, sql, params![selection.agent, project], first)?
            } else {
                let (from, values) = from(selection, None);
                one(
                    &self.connection,
                    &format!("SELECT count(*) {from}"),
                    params_from_iter(values),
                    first,
                )?
            };
        Ok(count.unwrap_or(0) as usize)
    }

    fn costs(&self, selection: &Selection) -> Result<Vec<Costs>> {
        let (from, values) = from(selection, None);
        let sql = format!("SELECT started_ms, cost_usd, is_cost_low {from}");
        all(&self.connection, &sql, params_from_iter(values), |row| {
            let (start, cost, is_lower_bound): (_, Option<f64>, _) = row.try_into()?;
            let usd = cost.unwrap_or(0.0);
            let unpriced = usize::from(cost.is_none());
            Ok(Costs { start: Time(start), usd, sessions: 1, unpriced, is_lower_bound })
        })
    }

    fn models(&self) -> Result<Vec<String>> {
        let (from, values) = from(&Selection::default(), None);
        let sql = format!("SELECT DISTINCT model {from} AND model IS NOT NULL ORDER BY model");
        all(&self.connection, &sql, params_from_iter(values), first)
    }
}

/// The row id of each session on a page.
fn page(db: &Connection, selection: &Selection, slice: Slice) -> Result<Vec<Id>> {
    let Slice { order, is_ascending, skip, take } = slice;
    let direction = if is_ascending { "ASC" } else { "DESC" };
    let by = |column| format!("{column} {direction} NULLS LAST, started_ms DESC, session DESC");
    let terms = match order {
        Order::Start => format!("started_ms {direction}, agent {direction}, {ID} {direction}"),
        Order::Duration => by("ended_ms - started_ms"),
        Order::ToolCalls => by("tool_calls"),
        Order::ErrorRate => by("error_rate"),
        Order::Cost => by("cost_usd"),
        Order::Model => by("model"),
        Order::Project => by("project"),
    };
    let (from, mut values) = from(selection, Some(order));
    let sql = format!("SELECT session {from} ORDER BY {terms} LIMIT ? OFFSET ?");
    values.extend([take, skip].map(|n| Value::Integer(n.try_into().unwrap_or(i64::MAX))));
    all(db, &sql, params_from_iter(values), first)
}

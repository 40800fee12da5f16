//! Implements [`BrowseStore`] for SQLite.

use driftgate_model::gate::Logged;
use driftgate_model::{Session, Time};
use rusqlite::params_from_iter;
use rusqlite::types::Value;

use super::filter::from;
use super::open::SqliteStore;
use super::query::{all, first, one};
use super::read;
use crate::{BrowseStore, Costs, Order, Result, Selection, Slice};

impl BrowseStore for SqliteStore {
    fn select(&self, selection: &Selection, slice: Slice) -> Result<Vec<Session>> {
        let Slice { order, is_ascending, skip, take } = slice;
        let column = match order {
            Order::Start => "started_ms",
            Order::Duration => "ended_ms - started_ms",
            Order::ToolCalls => "tool_calls",
            Order::ErrorRate => "error_rate",
            Order::Cost => "cost_usd",
            Order::Model => "model",
            Order::Project => "project",
        };
        let direction = match (order, is_ascending) {
            (Order::Start, true) => "ASC",
            (_, true) => "ASC NULLS LAST",
            (_, false) => "DESC",
        };
        let (from, mut values) = from(selection);
        let sql = format!(
            "SELECT session {from} ORDER BY {column} {direction}, started_ms DESC, session DESC LIMIT ? OFFSET ?"
        );
        values.extend([take, skip].map(|n| Value::Integer(n.try_into().unwrap_or(i64::MAX))));
        self.reading(|db| {
            let ids = all(db, &sql, params_from_iter(values), first)?;
            ids.into_iter().filter_map(|id| read::summary(db, id).transpose()).collect()
        })
    }

    fn count(&self, selection: &Selection) -> Result<usize> {
        let (from, values) = from(selection);
        let sql = format!("SELECT count(*) {from}");
        let count: Option<i64> = one(&self.connection, &sql, params_from_iter(values), first)?;
        Ok(count.unwrap_or(0) as usize)
    }

    fn costs(&self, selection: &Selection) -> Result<Vec<Costs>> {
        let (from, values) = from(selection);
        let sql = format!("SELECT started_ms, cost_usd, is_cost_low {from}");
        all(&self.connection, &sql, params_from_iter(values), |row| {
            let (start, cost, is_lower_bound): (_, Option<f64>, _) = row.try_into()?;
            let usd = cost.unwrap_or(0.0);
            let unpriced = usize::from(cost.is_none());
            Ok(Costs { start: Time(start), usd, sessions: 1, unpriced, is_lower_bound })
        })
    }

    fn models(&self) -> Result<Vec<String>> {
        let (from, values) = from(&Selection::default());
        let sql = format!("SELECT DISTINCT model {from} AND model IS NOT NULL ORDER BY model");
        all(&self.connection, &sql, params_from_iter(values), first)
    }

    fn latest_decisions(&self, limit: usize) -> Result<Vec<Logged>> {
        let sql = format!("{} ORDER BY decision.id DESC LIMIT ?", read::DECISIONS);
        all(&self.connection, &sql, [limit as i64], read::decision)
    }
}

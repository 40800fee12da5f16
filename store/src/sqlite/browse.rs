//! Implements [`BrowseStore`] for SQLite.

use std::cmp::Reverse;

use driftgate_model::{Session, Time};
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::filter::from;
use super::open::SqliteStore;
use super::query::{Id, all, first, one, pair};
use super::read;
use crate::{BrowseStore, Costs, Group, Order, Result, Selection, Slice};

impl BrowseStore for SqliteStore {
    fn select(&self, selection: &Selection, slice: Slice) -> Result<Vec<Session>> {
        self.reading(|db| {
            let ids = match slice.order {
                Order::Start => page_by_start(db, selection, slice)?,
                _ => page(db, selection, slice)?.into_iter().map(|(_, id)| id).collect(),
            };
            ids.into_iter().filter_map(|id| read::summary(db, id).transpose()).collect()
        })
    }

    fn count(&self, selection: &Selection) -> Result<usize> {
        let Selection { agent, project, .. } = selection.clone();
        if *selection == (Selection { agent, project, ..Selection::default() }) {
            return Ok(read::groups(&self.connection, selection)?
                .iter()
                .map(|(_, count)| count)
                .sum());
        }
        let (from, values) = from(selection);
        let sql = format!("SELECT count(*) {from}");
        let count: Option<i64> = one(&self.connection, &sql, params_from_iter(values), first)?;
        Ok(count.unwrap_or(0) as usize)
    }

    fn costs(&self, selection: &Selection) -> Result<Vec<Costs>> {
        self.reading(|db| {
            let mut costs = Vec::new();
            for own in split_by_group(db, selection)? {
                let (from, values) = from(&own);
                let sql = format!("SELECT started_ms, cost_usd, is_cost_low {from}");
                costs.extend(all(db, &sql, params_from_iter(values), |row| {
                    let (start, cost, is_lower_bound): (_, Option<f64>, _) = row.try_into()?;
                    let usd = cost.unwrap_or(0.0);
                    let unpriced = usize::from(cost.is_none());
                    Ok(Costs { start: Time(start), usd, sessions: 1, unpriced, is_lower_bound })
                })?);
            }
            Ok(costs)
        })
    }

    fn models(&self) -> Result<Vec<String>> {
        let (from, values) = from(&Selection::default());
        let sql = format!("SELECT DISTINCT model {from} AND model IS NOT NULL ORDER BY model");
        all(&self.connection, &sql, params_from_iter(values), first)
    }
}

/// One selection for each group. The indexes are in order of time only within a group, so these read
/// a few rows each where one query would read every session.
fn split_by_group(db: &Connection, selection: &Selection) -> Result<Vec<Selection>> {
    let narrow = |(Group { agent, project }, _)| Selection {
        agent: Some(agent),
        project: Some(project),
        ..selection.clone()
    };
    Ok(read::groups(db, selection)?.into_iter().map(narrow).collect())
}

/// Merges the groups' first pages.
fn page_by_start(db: &Connection, selection: &Selection, slice: Slice) -> Result<Vec<Id>> {
    let from_first = Slice { skip: 0, take: slice.skip.saturating_add(slice.take), ..slice };
    let mut rows = Vec::new();
    for own in split_by_group(db, selection)? {
        rows.extend(page(db, &own, from_first)?);
    }
    if slice.is_ascending {
        rows.sort_unstable_by_key(|&(started_ms, id)| (started_ms, Reverse(id)));
    } else {
        rows.sort_unstable_by_key(|&row| Reverse(row));
    }
    Ok(rows.into_iter().skip(slice.skip).take(slice.take).map(|(_, id)| id).collect())
}

/// The start and the row id of each session on a page.
fn page(db: &Connection, selection: &Selection, slice: Slice) -> Result<Vec<(i64, Id)>> {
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
        "SELECT started_ms, session {from} ORDER BY {column} {direction}, started_ms DESC, session DESC LIMIT ? OFFSET ?"
    );
    values.extend([take, skip].map(|n| Value::Integer(n.try_into().unwrap_or(i64::MAX))));
    all(db, &sql, params_from_iter(values), pair)
}

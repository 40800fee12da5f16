//! Implements [`BrowseStore`] for ClickHouse, which filters, sorts and adds up the sessions itself.

use std::time::Duration;

use driftgate_model::slice::Position;
use driftgate_model::{Session, SessionKey, Time};
use serde::Deserialize;

use super::database::Database;
use super::handle::ClickHouseStore;
use super::property::Kind;
use super::session_tree::SessionTrees;
use super::sql::{Sql, sql};
use crate::{
    BrowseStore, Costs, Error, Grain, Order, Result, Selection, Slice, Tally, codec, rules,
};

const MAX_TRIES: u64 = 8;

#[derive(clickhouse::Row, Deserialize)]
struct Sums {
    _period: i64,
    key: Option<String>,
    task: Option<String>,
    metric: String,
    first_ms: i64,
    sessions: u64,
    terms: [f64; 6],
}

#[derive(clickhouse::Row, Deserialize)]
struct Listed {
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

/// The selected summaries in the order in which they started.
pub(super) fn listed(database: &Database, selection: &Selection) -> Result<Vec<Session>> {
    let rows: Vec<Listed> = database.rows(&sql!("SELECT body ?", from(selection)))?;
    let sessions = rows.iter().map(|row| codec::decode(&row.body));
    Ok(rules::in_start_order(sessions.collect::<Result<_>>()?))
}

impl BrowseStore for ClickHouseStore {
    fn select(&self, selection: &Selection, slice: Slice) -> Result<Vec<Session>> {
        let Slice { order, is_ascending, skip, take } = slice;
        let column = match order {
            Order::Start => sql!("started_ms"),
            Order::Duration => sql!("ended_ms - started_ms"),
            Order::ToolCalls => sql!("tool_calls"),
            Order::ErrorRate => sql!("error_rate"),
            Order::Cost => sql!("cost_usd"),
            Order::Model => sql!("model"),
            Order::Project => sql!("nullIf(project, '')"),
        };
        let direction = if is_ascending { sql!("ASC") } else { sql!("DESC") };
        let ties = match order {
            Order::Start => sql!("agent ?, session_id ?", direction, direction),
            _ => sql!("started_ms DESC, session_id DESC"),
        };
        let [skip, take] = [skip, take].map(|rows| rows.min(u32::MAX as usize));
        let query = sql!(
            "SELECT agent, session_id, started_ms ? ORDER BY ? ? NULLS LAST, ? LIMIT ?, ?",
            from(selection),
            column,
            direction,
            ties,
            skip,
            take
        );
        // The bodies are large, so they are fetched by id once the page is known. A session that has moved
        // in between would end a walk through the pages early, so the page is then read again.
        let mut tries = 0;
        loop {
            let page: Vec<(String, String, i64)> = self.database.rows(&query)?;
            let keys = Vec::from_iter(page.iter().map(|(agent, id, _)| SessionKey::new(agent, id)));
            let trees = SessionTrees::load(&self.database, &keys, &[Kind::Summary])?;
            let own = keys.iter().map(|key| trees.read::<Option<Session>>(key, Kind::Summary));
            let sessions: Vec<Session> =
                own.filter_map(|it| it.map(Option::flatten).transpose()).collect::<Result<_>>()?;
            let is_as_listed =
                sessions.iter().map(|it| it.started_at.0).eq(page.iter().map(|it| it.2));
            tries += 1;
            if is_as_listed || order != Order::Start {
                return Ok(sessions);
            } else if tries == MAX_TRIES {
                return Err(Error::Refused("the sessions keep changing; try again".to_owned()));
            }
            std::thread::sleep(Duration::from_millis(50 * tries));
        }
    }

    fn count(&self, selection: &Selection) -> Result<usize> {
        let query = sql!("SELECT count() ?", from(selection));
        let counts: Vec<u64> =
            self.memo(|| query.text().to_owned(), || self.database.rows(&query))?;
        Ok(counts.iter().sum::<u64>() as usize)
    }

    fn costs(&self, selection: &Selection) -> Result<Vec<Costs>> {
        let rows: Vec<(i64, f64, u64, u64, bool)> = self.database.rows(&sql!(
            "SELECT min(started_ms), sum(ifNull(cost_usd, 0.0)), count(), countIf(isNull(cost_usd)), max(is_cost_low) ?
             GROUP BY intDiv(started_ms, ?)",
            from(selection),
            Grain::PERIOD_MS
        ))?;
        let costs = |(start, usd, sessions, unpriced, is_lower_bound)| Costs {
            start: Time(start),
            usd,
            sessions: sessions as usize,
            unpriced: unpriced as usize,
            is_lower_bound,
        };
        Ok(rows.into_iter().map(costs).collect())
    }

    fn models(&self) -> Result<Vec<String>> {
        let from = from(&Selection::default());
        self.database.rows(&sql!(
            "SELECT DISTINCT assumeNotNull(model) AS name ? AND isNotNull(model) ORDER BY name",
            from
        ))
    }

    fn tally(&self, selection: &Selection, grain: &Grain) -> Result<Option<Vec<Tally>>> {
        let label = |key: &str| sql!("nullIf(label_values[indexOf(label_keys, ?)], '')", key);
        let key = match grain {
            Grain::Time => sql!("''"),
            Grain::Agent => sql!("agent"),
            Grain::Model => sql!("model"),
            Grain::Version => sql!("agent_version"),
            Grain::Project => sql!("nullIf(project, '')"),
            Grain::Label(key) => label(key),
        };
        let rows: Vec<Sums> = self.database.rows(&sql!(
            "SELECT period, grouped, task, metric, min(started_ms), count(), sum(amount), sum(per),
                    toFloat64(countIf(bitAnd(flag, 1) > 0)), toFloat64(countIf(bitAnd(flag, 2) > 0)),
                    toFloat64(countIf(bitAnd(flag, 4) > 0)), toFloat64(countIf(bitAnd(flag, 8) > 0))
             FROM (SELECT toInt64(intDiv(started_ms, ?)) AS period, toNullable(?) AS grouped, ? AS task,
                          started_ms, names, amounts, pers, flags ?)
             ARRAY JOIN names AS metric, amounts AS amount, pers AS per, flags AS flag
             GROUP BY period, grouped, task, metric",
            if *grain == Grain::Time { Grain::PERIOD_MS } else { i64::MAX },
            key,
            label(driftgate_model::outcome::TASK_LABEL),
            from(selection)
        ))?;
        let tallies = rows.into_iter().map(
            |Sums { key, task, metric, first_ms, sessions, terms, .. }| Tally {
                key,
                task,
                metric,
                first: Time(first_ms),
                sessions: sessions as usize,
                terms,
            },
        );
        Ok(Some(tallies.collect()))
    }
}

/// The `FROM` and `WHERE` clauses for a selection.
pub(super) fn from(selection: &Selection) -> Sql {
    let Selection { agent, project, model, since, until, active_since, .. } = selection;
    let mut conditions = Vec::new();
    conditions.extend(agent.as_ref().map(|agent| sql!("agent = ?", agent)));
    conditions.extend(project.as_ref().map(|it| sql!("project = ?", it.as_deref().unwrap_or(""))));
    if let Some(model) = model {
        conditions.push(sql!("isNotNull(model) AND ifNull(model, '') LIKE ?", pattern(model)));
    }
    conditions.extend(since.map(|time| sql!("started_ms >= ?", time.0)));
    conditions.extend(until.map(|time| sql!("started_ms < ?", time.0)));
    conditions.extend(active_since.map(|time| sql!("ended_ms >= ?", time.0)));
    for (position, sign) in [(&selection.after, sql!(">")), (&selection.before, sql!("<"))] {
        let Some(Position { started_ms, key }) = position else { continue };
        let by_id = sql!("agent = ? AND session_id ? ?", key.agent, sign, key.id);
        let by_key = sql!("agent ? ? OR (?)", sign, key.agent, by_id);
        conditions.push(sql!("started_ms ?= ?", sign, started_ms));
        conditions.push(sql!("(started_ms ? ? OR ?)", sign, started_ms, by_key));
    }
    if selection.min_tool_calls > 0.0 {
        conditions.push(sql!("ifNull(tool_calls, 0.0) >= ?", selection.min_tool_calls));
    }
    for (key, value) in &selection.labels {
        conditions.push(sql!("label_values[indexOf(label_keys, ?)] = ?", key, value));
    }
    conditions.extend(selection.without.iter().map(|key| sql!("NOT has(label_keys, ?)", key)));
    let listed = sql!("FROM summaries FINAL WHERE is_listed");
    conditions.iter().fold(listed, |from, condition| sql!("? AND ?", from, condition))
}

/// Turns a pattern with `*` and `?` into one for `LIKE`.
fn pattern(name: &str) -> String {
    let plain = name.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
    plain.replace('*', "%").replace('?', "_")
}

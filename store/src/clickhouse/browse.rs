//! Implements [`BrowseStore`] for ClickHouse, where each shard filters, sorts and adds up its own
//! sessions.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use driftgate_model::{Session, SessionKey, Time};
use serde::Deserialize;

use super::cluster::Cluster;
use super::open::ClickHouseStore;
use super::sql::{Sql, sql};
use super::summary;
use crate::{BrowseStore, Costs, Grain, Order, Result, Selection, Slice, Tally, codec, rules};

/// What a session is sorted by, so that the shards' pages can be merged.
#[derive(clickhouse::Row, Deserialize)]
struct Rank {
    number: Option<f64>,
    text: Option<String>,
    started_ms: i64,
    id: String,
    agent: String,
}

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
    digest: i64,
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

/// The selected summaries in the order in which they started, and the digest of each.
pub(super) fn listed(cluster: &Cluster, selection: &Selection) -> Result<(Vec<Session>, Vec<i64>)> {
    let rows: Vec<Listed> = cluster.gather(&sql!("SELECT digest, body ?", from(selection)))?;
    let rows = rows.into_iter().map(|Listed { digest, body }| Ok((codec::decode(&body)?, digest)));
    Ok(rules::in_start_order(rows.collect::<Result<_>>()?))
}

impl BrowseStore for ClickHouseStore {
    fn select(&self, selection: &Selection, slice: Slice) -> Result<Vec<Session>> {
        let Slice { order, is_ascending, skip, take } = slice;
        let (number, text) = match order {
            Order::Start => (sql!("started_ms"), sql!("''")),
            Order::Duration => (sql!("ended_ms - started_ms"), sql!("''")),
            Order::ToolCalls => (sql!("tool_calls"), sql!("''")),
            Order::ErrorRate => (sql!("error_rate"), sql!("''")),
            Order::Cost => (sql!("cost_usd"), sql!("''")),
            Order::Model => (sql!("0"), sql!("model")),
            Order::Project => (sql!("0"), sql!("nullIf(project, '')")),
        };
        let direction = if is_ascending { sql!("ASC NULLS LAST") } else { sql!("DESC NULLS LAST") };
        let mut ranks: Vec<Rank> = self.cluster.gather(&sql!(
            "SELECT toNullable(toFloat64(?)) AS number, toNullable(?) AS text, started_ms, id, agent ?
             ORDER BY number ?, text ?, started_ms DESC, id DESC LIMIT ?",
            number,
            text,
            from(selection),
            direction,
            direction,
            skip.saturating_add(take).min(u32::MAX as usize)
        ))?;
        ranks.sort_by(|a, b| {
            compare(&a.number, &b.number, is_ascending)
                .then_with(|| compare(&a.text, &b.text, is_ascending))
                .then_with(|| (b.started_ms, &b.id).cmp(&(a.started_ms, &a.id)))
        });
        let page = ranks.into_iter().skip(skip).take(take);
        let keys: Vec<_> = page.map(|Rank { agent, id, .. }| SessionKey { agent, id }).collect();
        summary::load(&self.cluster, &keys)
    }

    fn count(&self, selection: &Selection) -> Result<usize> {
        let counts: Vec<u64> = self.cluster.gather(&sql!("SELECT count() ?", from(selection)))?;
        Ok(counts.iter().sum::<u64>() as usize)
    }

    fn costs(&self, selection: &Selection) -> Result<Vec<Costs>> {
        let rows: Vec<(i64, f64, u64, u64, bool)> = self.cluster.gather(&sql!(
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
        let rows: Vec<(Option<String>, u64)> =
            self.cluster.gather(&sql!("SELECT model, count() ? GROUP BY model", from))?;
        let models: BTreeSet<String> = rows.into_iter().filter_map(|(model, _)| model).collect();
        Ok(Vec::from_iter(models))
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
        let rows: Vec<Sums> = self.cluster.gather(&sql!(
            "SELECT period, grouped, task, metric, min(started_ms), count(), sum(amount), sum(per),
                    toFloat64(countIf(bitAnd(flag, 1) > 0)), toFloat64(countIf(bitAnd(flag, 2) > 0)),
                    toFloat64(countIf(bitAnd(flag, 4) > 0)), toFloat64(countIf(bitAnd(flag, 8) > 0))
             FROM (SELECT toInt64(intDiv(started_ms, ?)) AS period, toNullable(?) AS grouped, ? AS task,
                          started_ms, metrics, amounts, pers, flags ?)
             ARRAY JOIN metrics AS metric, amounts AS amount, pers AS per, flags AS flag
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

/// Orders two values so that an unknown one comes last in either direction.
fn compare<T: PartialOrd>(a: &Option<T>, b: &Option<T>, is_ascending: bool) -> Ordering {
    let order = if is_ascending { a.partial_cmp(b) } else { b.partial_cmp(a) };
    a.is_none().cmp(&b.is_none()).then(order.unwrap_or(Ordering::Equal))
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
    if selection.min_tool_calls > 0.0 {
        conditions.push(sql!("ifNull(tool_calls, 0.0) >= ?", selection.min_tool_calls));
    }
    for (key, value) in &selection.labels {
        conditions.push(sql!("label_values[indexOf(label_keys, ?)] = ?", key, value));
    }
    conditions.extend(selection.without.iter().map(|key| sql!("NOT has(label_keys, ?)", key)));
    let listed = sql!("FROM summary FINAL WHERE is_listed");
    conditions.iter().fold(listed, |from, condition| sql!("? AND ?", from, condition))
}

/// Turns a pattern with `*` and `?` into one for `LIKE`.
fn pattern(name: &str) -> String {
    let plain = name.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
    plain.replace('*', "%").replace('?', "_")
}

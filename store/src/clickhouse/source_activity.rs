//! Records when each agent was heard from, to the second.

use driftgate_model::Time;
use driftgate_model::batch::SourceActivity;
use serde::{Deserialize, Serialize};

use super::cluster::Cluster;
use super::shard::TableRow;
use super::sql::sql;
use crate::Result;

/// One second's counts. The table adds up the rows for the same agent, route and second.
#[derive(clickhouse::Row, Serialize, Deserialize)]
struct ActivityRow {
    agent: String,
    route: String,
    second: i64,
    records: u64,
    used: u64,
    /// Not zero if `used` is known.
    counted: u64,
    /// Never zero, as the table drops a row that is all zeros.
    seen: u64,
}

impl TableRow for ActivityRow {
    const TABLE: &'static str = "sighting";
}

/// Stores two rows for each activity: an empty one at its start, and its counts at its end.
pub(super) fn add<'a>(
    cluster: &Cluster,
    seen: impl Iterator<Item = &'a SourceActivity>,
) -> Result<()> {
    let rows = |activity: &SourceActivity| {
        let row = |time: Time, share: u64| ActivityRow {
            agent: activity.agent.clone(),
            route: activity.route.clone(),
            second: time.0.div_euclid(1000),
            records: share * activity.records,
            used: share * activity.used.unwrap_or(0),
            counted: activity.used.is_some().into(),
            seen: 1,
        };
        [row(activity.first_seen_at, 0), row(activity.last_seen_at, 1)]
    };
    cluster.insert(seen.flat_map(rows).collect())
}

pub(super) fn all(cluster: &Cluster) -> Result<Vec<SourceActivity>> {
    let rows: Vec<(String, String, i64, i64, u64, u64, u64)> = cluster.first().rows(sql!(
        "SELECT agent, route, min(second), max(second), sum(records), sum(used), sum(counted)
         FROM sighting GROUP BY agent, route ORDER BY agent, route"
    ))?;
    let activity = rows.into_iter().map(|(agent, route, first, last, records, used, counted)| {
        let [first_seen_at, last_seen_at] = [first, last].map(|second| Time(second * 1000));
        let used = (counted > 0).then_some(used);
        SourceActivity { agent, route, first_seen_at, last_seen_at, records, used }
    });
    Ok(activity.collect())
}

//! When each agent was heard from, to the second.

use driftgate_model::Time;
use driftgate_model::batch::SourceActivity;
use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, Row};
use super::sql::sql;
use crate::Result;

#[derive(clickhouse::Row, Serialize, Deserialize)]
struct Second {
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

impl Row for Second {
    const TABLE: &'static str = "sighting";
}

pub(super) fn add<'a>(
    cluster: &Cluster,
    seen: impl Iterator<Item = &'a SourceActivity>,
) -> Result<()> {
    let rows = |sighting: &SourceActivity| {
        let row = |time: Time, share: u64| Second {
            agent: sighting.agent.clone(),
            route: sighting.route.clone(),
            second: time.0.div_euclid(1000),
            records: share * sighting.records,
            used: share * sighting.used.unwrap_or(0),
            counted: sighting.used.is_some().into(),
            seen: 1,
        };
        [row(sighting.first_seen_at, 0), row(sighting.last_seen_at, 1)]
    };
    cluster.insert(seen.flat_map(rows).collect())
}

pub(super) fn all(cluster: &Cluster) -> Result<Vec<SourceActivity>> {
    let rows: Vec<(String, String, i64, i64, u64, u64, u64)> = cluster.first().rows(sql!(
        "SELECT agent, route, min(second), max(second), sum(records), sum(used), sum(counted)
         FROM sighting GROUP BY agent, route ORDER BY agent, route"
    ))?;
    let sighting =
        |(agent, route, first, last, records, used, counted): (_, _, i64, i64, _, _, u64)| {
            SourceActivity {
                agent,
                route,
                first_seen_at: Time(first * 1000),
                last_seen_at: Time(last * 1000),
                records,
                used: (counted > 0).then_some(used),
            }
        };
    Ok(rows.into_iter().map(sighting).collect())
}

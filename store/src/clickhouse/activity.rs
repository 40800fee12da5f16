//! Records when each agent was heard from. These counts are the one thing that waits for no quorum.

use std::collections::BTreeMap;

use driftgate_model::Time;
use driftgate_model::batch::SourceActivity;

use super::database::Database;
use super::sql::sql;
use crate::Result;

pub(super) fn add<'a>(
    database: &Database,
    seen: impl Iterator<Item = &'a SourceActivity>,
) -> Result<()> {
    let mut by_route: BTreeMap<_, Vec<&SourceActivity>> = BTreeMap::new();
    seen.for_each(|it| by_route.entry((&it.agent, &it.route)).or_default().push(it));
    let selects = by_route.into_iter().map(|((agent, route), all)| {
        sql!(
            "SELECT ?, ?, minState(toInt64(?)), maxState(toInt64(?)), sumState(toUInt64(?)) AS records,
                    sumState(toUInt64(?)) AS used, maxState(toUInt8(?))",
            sql!("? AS agent", agent),
            sql!("? AS route", route),
            all.iter().map(|it| it.first_seen_at.0).min().unwrap_or(0),
            all.iter().map(|it| it.last_seen_at.0).max().unwrap_or(0),
            all.iter().map(|it| it.records).sum::<u64>(),
            all.iter().filter_map(|it| it.used).sum::<u64>(),
            u8::from(all.iter().any(|it| it.used.is_some()))
        )
    });
    match selects.reduce(|all, next| sql!("? UNION ALL ?", all, next)) {
        Some(rows) => database.run(&sql!("INSERT INTO activity ?", rows)),
        None => Ok(()),
    }
}

/// An agent, a route, the first and last millisecond, the records, those used, and whether that is known.
pub(super) type Totals = (String, String, i64, i64, u64, u64, bool);

pub(super) fn all(database: &Database) -> Result<Vec<SourceActivity>> {
    let rows = database.rows(&sql!(
        "SELECT agent, route, minMerge(first_ms), maxMerge(last_ms), sumMerge(records), sumMerge(used), maxMerge(has_used)
         FROM activity GROUP BY agent, route ORDER BY agent, route"
    ))?;
    Ok(rows.into_iter().map(of_totals).collect())
}

pub(super) fn of_totals(
    (agent, route, first, last, records, used, has_used): Totals,
) -> SourceActivity {
    let used = has_used.then_some(used);
    SourceActivity {
        agent,
        route,
        first_seen_at: Time(first),
        last_seen_at: Time(last),
        records,
        used,
    }
}

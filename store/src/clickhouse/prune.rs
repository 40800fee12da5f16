//! Prunes old sessions in two steps: a [`Kind::Pruned`] property hides their facts at once, and the disk is
//! freed when the month in which the facts were stored is dropped.

use std::collections::HashMap;

use driftgate_model::{SessionKey, Time};

use super::database::Database;
use super::events;
use super::marks::Mark;
use super::property::{Kind, Memory, Property};
use super::record::pruned_through;
use super::session_tree::{self, SessionTrees};
use super::sql::{Sql, sql};
use super::{chunk, schema, summary};
use crate::{Pruning, Result};

const SESSIONS_PER_STEP: usize = 500;

pub(super) fn prune(database: &Database, pruning: Pruning) -> Result<usize> {
    // A session that has not changed since it was pruned is passed over.
    let old = session_tree::keys(database.rows(&sql!(
        "SELECT agent, session_id FROM properties
         WHERE kind IN ('changed', 'child', 'pruned') AND session_id IN
             (SELECT session_id FROM summaries FINAL WHERE is_listed AND ended_ms > 0 AND ended_ms < ?)
         GROUP BY session_id, agent HAVING maxIf(stored_at, kind != 'pruned') + 60 > maxIf(stored_at, kind = 'pruned')
         ORDER BY session_id",
        pruning.before.0
    ))?);
    let mut pruned = 0;
    for sessions in old.chunks(SESSIONS_PER_STEP) {
        let (count, rows) = plan(database, sessions, pruning)?;
        pruned += count;
        if !pruning.dry_run {
            database.insert_properties(rows)?;
        }
    }
    if !pruning.dry_run {
        drop_old_months(database, pruning.before)?;
    }
    Ok(pruned)
}

/// How many of these sessions can be pruned, and the properties that prune them.
fn plan(
    database: &Database,
    sessions: &[SessionKey],
    pruning: Pruning,
) -> Result<(usize, Vec<Property>)> {
    let mut linked = SessionTrees::load(database, sessions, &[Kind::Child])?;
    let members = linked.members_by_root(sessions.iter().cloned())?;
    let last = last_chunks(database, members.values().flatten())?;
    // The revisions are read last, so that a summary which is current covers all the chunks above.
    let kinds = [&[Kind::Summary, Kind::Pruned, Kind::Memory], Kind::IN_REVISION].concat();
    let mut trees = SessionTrees::load(database, members.values().flatten(), &kinds)?;
    let forks =
        sessions.iter().map(|key| trees.linked(key, Kind::Fork)).collect::<Result<Vec<_>>>()?;
    trees.extend(forks.iter().flatten())?;

    let mut count = 0;
    for (root, forks) in sessions.iter().zip(&forks) {
        let mut latest = Time::UNKNOWN;
        for other in forks.iter().chain([root]) {
            latest = trees.summary(other)?.map_or(latest, |it| it.ended_at.max(latest));
        }
        let through = |member| last.get(member).copied().unwrap_or(0);
        let mut has_facts = false;
        for member in &members[root] {
            has_facts |= through(member) > pruned_through(&trees, member)?;
        }
        let is_due = has_facts
            && latest < pruning.before
            && summary::is_current(&trees, root, pruning.analysis_version);
        let Some(summary) = trees.summary(root)?.filter(|it| is_due && it.key == *root) else {
            continue;
        };
        for member in &members[root] {
            let kept = (member == root).then_some(&summary);
            trees.set(member, Kind::Pruned, "", (through(member), kept))?;
        }
        if trees.one(root, Kind::Memory).is_some() {
            trees.set(root, Kind::Memory, "", Memory::default())?;
        }
        count += 1;
    }
    Ok((count, trees.changes))
}

/// The version of each session's newest chunk.
fn last_chunks<'a>(
    database: &Database,
    sessions: impl Iterator<Item = &'a SessionKey>,
) -> Result<HashMap<SessionKey, u64>> {
    let rows: Vec<(String, String, u64)> =
        database.sharded().look_up(sessions.map(|it| it.id.as_str()), |ids| {
            sql!("SELECT agent, session_id, max(version) FROM chunks WHERE session_id IN ? GROUP BY session_id, agent", ids)
        })?;
    Ok(rows.into_iter().map(|(agent, id, last)| (SessionKey { agent, id }, last)).collect())
}

/// Drops each month that ended before `before`, and at least a day ago, so that nothing is still being
/// inserted into it. What is still wanted of it is first inserted again, and so moves to the present month.
fn drop_old_months(database: &Database, before: Time) -> Result<()> {
    let months: Vec<u32> = database.sharded().rows(&sql!(
        "SELECT DISTINCT toYYYYMM(stored_on) FROM chunks
         WHERE stored_on < toStartOfMonth(least(toDate(toDateTime(?)), yesterday()))",
        (before.0 / 1000).clamp(86_400, u32::MAX.into())
    ))?;
    if !months.is_empty() && !database.can_drop_partitions {
        tracing::warn!(
            "with over two replicas of a shard, it takes ClickHouse 20.10 to free the disk"
        );
        return Ok(());
    }
    for month in months {
        let in_month = sql!("toYYYYMM(stored_on) = ?", month);
        let wanted = wanted_sessions(database, &in_month)?;
        for sessions in wanted.chunks(SESSIONS_PER_STEP) {
            events::insert(database, chunk::fetch(database, sessions, in_month.clone())?)?;
            let ids = Vec::from_iter(sessions.iter().map(|session| &session.id));
            database.insert::<Mark>(&database.sharded().rows(&sql!(
                "SELECT topic, mark, session_id, agent, detail, version FROM marks
                 WHERE topic <= 2 AND ? AND session_id IN ?",
                in_month,
                &ids[..]
            ))?)?;
        }
        schema::drop_partition(database, "marks", month)?;
        schema::drop_partition(database, "chunks", month)?;
    }
    Ok(())
}

/// The sessions that have a chunk in the month which is not pruned.
fn wanted_sessions(database: &Database, in_month: &Sql) -> Result<Vec<SessionKey>> {
    let rows: Vec<(String, String, u64)> = database.sharded().rows(&sql!(
        "SELECT agent, session_id, max(version) FROM chunks WHERE ? GROUP BY session_id, agent ORDER BY session_id",
        in_month
    ))?;
    let mut wanted = Vec::new();
    for rows in rows.chunks(SESSIONS_PER_STEP) {
        let sessions = Vec::from_iter(rows.iter().map(|(agent, id, _)| SessionKey::new(agent, id)));
        let trees = SessionTrees::load(database, &sessions, &[Kind::Pruned])?;
        for (session, (.., last)) in sessions.iter().zip(rows) {
            if *last > pruned_through(&trees, session)? {
                wanted.push(session.clone());
            }
        }
    }
    Ok(wanted)
}

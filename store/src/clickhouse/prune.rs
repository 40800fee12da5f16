//! Prunes old sessions in two steps: a [`Kind::Pruned`] row hides their facts at once, and a
//! deletion then frees the disk.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::Duration;

use driftgate_model::{SessionKey, Time};
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::clock::now_us;
use super::cluster::Cluster;
use super::index::Topic;
use super::row::{Kind, VersionedRow};
use super::session_tree::SessionTrees;
use super::shard::{Shard, TableRow, wait};
use super::sql::sql;
use super::{stale, summary};
use crate::{Pruning, Result};

const SESSIONS_PER_STEP: usize = 2000;
const DROPPED: &[Kind] = &[Kind::Touch, Kind::LoggedChunk, Kind::GateChunk];

/// A session whose rows one prune deletes. `sweep` is that prune's timestamp.
#[derive(clickhouse::Row, Serialize, Deserialize)]
struct PrunedSession {
    sweep: u64,
    id: String,
    agent: String,
}

impl TableRow for PrunedSession {
    const TABLE: &'static str = "pruning";
}

pub(super) fn prune(cluster: &Cluster, pruning: Pruning) -> Result<usize> {
    // Only rows up to this second on each shard's clock are deleted. The sleep ensures that rows
    // which arrive during the prune have a later time.
    let clocks: Vec<u32> = cluster.gather(&sql!("SELECT toUInt32(now())"))?;
    sleep(Duration::from_secs(1));
    let old: Vec<(String, String)> = cluster.gather(&sql!(
        "SELECT DISTINCT agent, id FROM note WHERE kind IN ? AND (id, agent) IN
         (SELECT id, agent FROM summary FINAL WHERE is_listed AND ended_ms > 0 AND ended_ms < ?) ORDER BY id",
        DROPPED,
        pruning.before.0
    ))?;
    let old: Vec<_> = old.into_iter().map(|(agent, id)| SessionKey { agent, id }).collect();
    let sweep = now_us();
    let mut pruned = 0;
    for sessions in old.chunks(SESSIONS_PER_STEP) {
        let (rows, members) = plan(cluster, sessions, pruning)?;
        pruned += rows.len();
        if !pruning.dry_run {
            cluster.insert(rows)?;
            let selected = |SessionKey { agent, id }| PrunedSession { sweep, id, agent };
            let rows: Vec<PrunedSession> = members.into_iter().map(selected).collect();
            // Every shard gets the whole list, because a session's index entries can be on any
            // shard.
            cluster.shards.iter().try_for_each(|shard| wait(shard.insert(&rows)))?;
        }
    }
    if pruned > 0 && !pruning.dry_run {
        for (shard, clock) in cluster.shards.iter().zip(clocks) {
            delete(shard, &cluster.address, sweep, clock)?;
        }
    }
    Ok(pruned)
}

/// A [`Kind::Pruned`] row for each of these sessions that can be pruned, and all members of their
/// trees.
fn plan(
    cluster: &Cluster,
    sessions: &[SessionKey],
    pruning: Pruning,
) -> Result<(Vec<VersionedRow>, Vec<SessionKey>)> {
    let kinds = [Kind::Child, Kind::Fork, Kind::Pruned, Kind::Summary];
    let mut trees = SessionTrees::load(cluster, sessions, &kinds)?;
    let forks =
        sessions.iter().map(|key| trees.linked(key, Kind::Fork)).collect::<Result<Vec<_>>>()?;
    trees.extend(forks.iter().flatten())?;
    let by_root = trees.members_by_root(sessions.iter().cloned())?;
    let ids = by_root.values().flatten().map(|member| member.id.as_str());
    let rows: Vec<(String, String, u64)> = cluster.by_id(ids, |ids| {
        sql!("SELECT agent, id, min(version) FROM note WHERE kind IN ? AND id IN ? GROUP BY id, agent", Kind::CHUNKS, ids)
    })?;
    let last: HashMap<SessionKey, u64> =
        rows.into_iter().map(|(agent, id, version)| (SessionKey { agent, id }, !version)).collect();
    // The revisions are read last, so that a summary which is current covers all the chunks above.
    let current = stale::current_shares(cluster, sessions.iter(), pruning.analysis_version)?;

    let mut rows = Vec::new();
    let mut members = Vec::new();
    for (key, forks) in sessions.iter().zip(&forks) {
        let mut latest = Time::UNKNOWN;
        for other in forks.iter().chain([key]) {
            latest = summary::of(&trees, other)?.map_or(latest, |it| it.ended_at.max(latest));
        }
        let is_current = trees.of(key, Kind::Summary).any(|row| row.revision_share == current[key]);
        if !is_current || latest >= pruning.before {
            continue;
        }
        let Some(session) = summary::of(&trees, key)? else { continue };
        let Some(tree) = by_root.get(key) else { continue };
        let last_chunk = tree.iter().filter_map(|member| last.get(member)).max();
        let Some(through) = last_chunk else { continue };
        let version = trees.next_version(key, Kind::Pruned);
        rows.push(VersionedRow::single(key, Kind::Pruned, version, (through, session))?);
        members.extend(tree.iter().cloned());
    }
    Ok((rows, members))
}

fn delete(shard: &Shard, address: &Address, sweep: u64, clock: u32) -> Result<()> {
    let selected = sql!(
        "(id, agent) IN (SELECT id, agent FROM ?.pruning WHERE sweep = ?)",
        address.identifier(),
        sweep
    );
    shard.run(&sql!(
        "ALTER TABLE note DELETE WHERE (kind IN ? OR kind = ?) AND at <= toDateTime(?) AND ?",
        DROPPED,
        Kind::Memory,
        clock,
        selected
    ))?;
    let lineage = [Topic::Lineage as u8, Topic::SoughtLineage as u8];
    shard.run(&sql!("ALTER TABLE mark DELETE WHERE kind IN ? AND ?", &lineage[..], selected))?;
    await_deletions(shard, address)
}

/// Waits for the shard's `ALTER TABLE … DELETE` statements, which run in the background.
pub(super) fn await_deletions(shard: &Shard, address: &Address) -> Result<()> {
    for polls in 0..3600 {
        let query = sql!(
            "SELECT mutation_id FROM system.mutations WHERE database = ? AND NOT is_done",
            address.database
        );
        if shard.rows::<String>(query)?.is_empty() {
            return Ok(());
        }
        sleep(Duration::from_millis(if polls < 20 { 100 } else { 1000 }));
    }
    Err(shard.error("it is still deleting after an hour; system.mutations shows how far it is"))
}

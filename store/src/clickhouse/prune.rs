//! Drops the events of old sessions: at once for readers, by a note, and then from the disk.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::Duration;

use driftgate_model::{Digest, SessionKey, Time};
use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, Row, Shard, after, place_of, tick, wait};
use super::family::Family;
use super::mark::Topic;
use super::note::{Kind, Note};
use super::sql::sql;
use super::{Address, stale, summary};
use crate::{Error, Pruning, Result};

const SESSIONS_PER_STEP: usize = 2000;
const DROPPED: &[Kind] = &[Kind::Touch, Kind::Logged, Kind::Told];

#[derive(clickhouse::Row, Serialize, Deserialize)]
struct Doomed {
    sweep: u64,
    id: String,
    agent: String,
}

impl Row for Doomed {
    const TABLE: &'static str = "pruning";
}

pub(super) fn prune(cluster: &Cluster, address: &Address, pruning: Pruning) -> Result<usize> {
    // What arrives from the next second on is not deleted.
    let clocks: Vec<u32> = cluster.gather(&sql!("SELECT toUInt32(now())"))?;
    sleep(Duration::from_secs(1));
    let old: Vec<(String, String)> = cluster.gather(&sql!(
        "SELECT DISTINCT agent, id FROM note WHERE kind IN ? AND (id, agent) IN
         (SELECT id, agent FROM summary FINAL WHERE is_listed AND ended_ms > 0 AND ended_ms < ?) ORDER BY id",
        DROPPED,
        pruning.before.0
    ))?;
    let old: Vec<SessionKey> =
        old.into_iter().map(|(agent, id)| SessionKey { agent, id }).collect();
    let (sweep, mut pruned) = (tick(), 0);
    for sessions in old.chunks(SESSIONS_PER_STEP) {
        let (notes, members) = plan(cluster, sessions, pruning)?;
        pruned += notes.len();
        if !pruning.dry_run {
            cluster.insert(notes)?;
            let rows: Vec<Doomed> = members
                .into_iter()
                .map(|SessionKey { agent, id }| Doomed { sweep, id, agent })
                .collect();
            // A session's marks are on any shard.
            cluster.shards.iter().try_for_each(|shard| wait(shard.insert(&rows)))?;
        }
    }
    if pruned > 0 && !pruning.dry_run {
        for (shard, clock) in cluster.shards.iter().zip(clocks) {
            delete(shard, address, sweep, clock)?;
        }
    }
    Ok(pruned)
}

/// A note for each session that can be pruned, and all members of their trees.
fn plan(
    cluster: &Cluster,
    sessions: &[SessionKey],
    Pruning { before, stamp, .. }: Pruning,
) -> Result<(Vec<Note>, Vec<SessionKey>)> {
    let kinds = [Kind::Child, Kind::Kin, Kind::Pruned, Kind::Summary];
    let mut family = Family::load(cluster, sessions, &kinds)?;
    let kin =
        sessions.iter().map(|key| family.named(key, Kind::Kin)).collect::<Result<Vec<_>>>()?;
    family.extend(kin.iter().flatten())?;
    let trees = family.trees(sessions.iter().cloned())?;
    let rows: Vec<(String, String, u64)> = cluster.look_up(
        trees.values().flatten().map(|member| member.id.as_str()),
        |id| place_of(id),
        |ids| sql!("SELECT agent, id, min(version) FROM note WHERE kind IN ? AND id IN ? GROUP BY id, agent", Kind::CHUNKS, ids),
    )?;
    let last: HashMap<SessionKey, u64> =
        rows.into_iter().map(|(agent, id, version)| (SessionKey { agent, id }, !version)).collect();
    // Read last, so that a summary which is current covers all of those chunks.
    let revisions = stale::revisions(cluster, sessions.iter())?;

    let (mut notes, mut members) = (Vec::new(), Vec::new());
    for (key, kin) in sessions.iter().zip(&kin) {
        let current = stale::weight(revisions.get(key).copied().unwrap_or(0), stamp);
        let mut latest = Time::UNKNOWN;
        for other in kin.iter().chain([key]) {
            latest = summary::of(&family, other)?.map_or(latest, |it| it.ended_at.max(latest));
        }
        let is_current = family.of(key, Kind::Summary).any(|note| note.weight == current);
        let (Some(session), Some(tree), true) =
            (summary::of(&family, key)?, trees.get(key), is_current && latest < before)
        else {
            continue;
        };
        let Some(through) = tree.iter().filter_map(|member| last.get(member)).max() else {
            continue;
        };
        let version = after(family.one(key, Kind::Pruned).map(|note| note.version));
        notes.push(Note::new(key, Kind::Pruned, Digest::default(), version, &(through, session))?);
        members.extend(tree.iter().cloned());
    }
    Ok((notes, members))
}

fn delete(shard: &Shard, address: &Address, sweep: u64, clock: u32) -> Result<()> {
    let doomed = sql!(
        "(id, agent) IN (SELECT id, agent FROM ?.pruning WHERE sweep = ?)",
        address.identifier(),
        sweep
    );
    shard.run(&sql!(
        "ALTER TABLE note DELETE WHERE (kind IN ? OR kind = ?) AND at <= toDateTime(?) AND ?",
        DROPPED,
        Kind::Memory,
        clock,
        doomed
    ))?;
    let lineage = [Topic::Had as u8, Topic::Sought as u8];
    shard.run(&sql!("ALTER TABLE mark DELETE WHERE kind IN ? AND ?", &lineage[..], doomed))?;
    await_deletions(shard, address)
}

pub(super) fn await_deletions(shard: &Shard, address: &Address) -> Result<()> {
    for waited_s in 0..3600 {
        let query = sql!(
            "SELECT mutation_id FROM system.mutations WHERE database = ? AND NOT is_done",
            address.database
        );
        if shard.rows::<String>(query)?.is_empty() {
            return Ok(());
        }
        sleep(Duration::from_millis(if waited_s < 20 { 100 } else { 1000 }));
    }
    let cause =
        "it is still deleting after an hour; system.mutations shows how far it is".to_owned();
    Err(Error::ClickHouse { host: shard.host.clone(), cause })
}

//! Finds the sessions whose summaries are behind, among those that have had a note lately.
//!
//! A summary's weight is the negative of its stamp and its session's revision. So a session is current exactly if
//! the weights of all its notes and the stamp add up to zero.

use std::collections::HashMap;

use driftgate_model::{Digest, SessionKey};
use futures_util::future::try_join_all;

use super::cluster::{Cluster, INSERT_TIME, Shard, place_of, wait};
use super::document::Document;
use super::note::Kind;
use super::sql::sql;
use crate::Result;

/// On each shard and for each stamp: the time on that shard's clock before which no note is waiting.
const SWEEPS: &str = ".sweeps";
/// A note has the time at which its insert began, and can be seen only once that has ended.
const MARGIN_S: u32 = 2 * INSERT_TIME.as_secs() as u32;

pub(super) fn weight(revision: u64, stamp: Digest) -> u64 {
    revision.wrapping_add(stamp.0).wrapping_neg()
}

pub(super) fn sessions(cluster: &Cluster, stamp: Digest) -> Result<Vec<SessionKey>> {
    let found = wait(try_join_all(cluster.shards.iter().map(|shard| on(shard, stamp))))?;
    Ok(found.concat())
}

async fn on(shard: &Shard, stamp: Digest) -> Result<Vec<SessionKey>> {
    let key = stamp.to_string();
    let query = sql!(
        "SELECT toUInt32(max(version)), toUInt32(now()) FROM
         (SELECT version FROM document WHERE shelf = ? AND key = ? UNION ALL SELECT toUInt64(0) AS version)",
        SWEEPS,
        key
    );
    let (swept, now): (u32, u32) = shard.fetch(query).await?.pop().unwrap_or_default();
    // A subagent is behind for as long as it has a summary of its own.
    let query = sql!(
        "SELECT agent, id, toUInt32(max(latest)) FROM (
             SELECT kind, id, agent, argMax(weight, version) AS counted, argMax(at, version) AS latest FROM note
             WHERE kind IN ? AND id IN (SELECT id FROM note WHERE at >= toDateTime(?)) GROUP BY kind, id, agent, key
         ) GROUP BY id, agent
         HAVING if(countIf(kind = ?) > 0, sumIf(counted, kind = ?) != 0, sum(counted) != ?) ORDER BY id, agent",
        Kind::ALL,
        swept,
        Kind::Parent,
        Kind::Summary,
        stamp.0.wrapping_neg()
    );
    let rows: Vec<(String, String, u32)> = shard.fetch(query).await?;
    let through = rows.iter().map(|(.., at)| *at).fold(now.saturating_sub(MARGIN_S), u32::min);
    if through > swept + MARGIN_S {
        let sweep =
            Document { shelf: SWEEPS.to_owned(), key, version: through.into(), body: vec![0] };
        // It only saves time.
        let _ = shard.insert(&[sweep]).await;
    }
    Ok(rows.into_iter().map(|(agent, id, _)| SessionKey { agent, id }).collect())
}

pub(super) fn revisions<'a>(
    cluster: &Cluster,
    sessions: impl Iterator<Item = &'a SessionKey>,
) -> Result<HashMap<SessionKey, u64>> {
    let rows: Vec<(String, String, u64)> = cluster.look_up(
        sessions.map(|session| session.id.as_str()),
        |id| place_of(id),
        |ids| {
            sql!(
                "SELECT agent, id, sum(counted) FROM (
                     SELECT id, agent, argMax(weight, version) AS counted FROM note
                     PREWHERE kind IN ? AND id IN ? GROUP BY kind, id, agent, key
                 ) GROUP BY id, agent",
                Kind::WEIGHTY,
                ids
            )
        },
    )?;
    Ok(rows.into_iter().map(|(agent, id, sum)| (SessionKey { agent, id }, sum)).collect())
}

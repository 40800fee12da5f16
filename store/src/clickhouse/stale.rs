//! Finds the sessions whose summaries are stale, among those that have had a row written lately.
//!
//! A summary's row has the share `-(revision + analysis version)`. So the summary is current
//! exactly when the shares of all the session's rows and the analysis version add up to zero. With
//! revision 5 and analysis version 2 the share is -7; a new chunk with share 3 makes the total 3,
//! which is stale.

use std::collections::HashMap;

use driftgate_model::{Digest, SessionKey};
use futures_util::future::try_join_all;

use super::cluster::Cluster;
use super::document::Document;
use super::row::Kind;
use super::shard::{INSERT_TIMEOUT, Shard, wait};
use super::sql::sql;
use crate::Result;

/// The collection that holds, on each shard and for each analysis version, a time on that shard's
/// clock before which every row has been summarised. A search starts from there.
const SWEEPS: &str = ".sweeps";
/// How far that time stays behind the clock. A row has the time at which its insert began, but is
/// visible only once the insert has ended.
const MARGIN_S: u32 = 2 * INSERT_TIMEOUT.as_secs() as u32;

/// The share of a summary that was made of this revision.
pub(super) fn summary_share(revision: u64, analysis_version: Digest) -> u64 {
    revision.wrapping_add(analysis_version.0).wrapping_neg()
}

pub(super) fn sessions(cluster: &Cluster, analysis_version: Digest) -> Result<Vec<SessionKey>> {
    let found = wait(try_join_all(cluster.shards.iter().map(|shard| on(shard, analysis_version))))?;
    Ok(found.concat())
}

async fn on(shard: &Shard, analysis_version: Digest) -> Result<Vec<SessionKey>> {
    let key = analysis_version.to_string();
    let query = sql!(
        "SELECT toUInt32(max(version)), toUInt32(now()) FROM
         (SELECT version FROM document WHERE shelf = ? AND key = ? UNION ALL SELECT toUInt64(0) AS version)",
        SWEEPS,
        key
    );
    let (swept, now): (u32, u32) = shard.fetch(query).await?.pop().unwrap_or_default();
    // A subagent counts as stale for as long as it still has a summary of its own.
    let query = sql!(
        "SELECT agent, id, toUInt32(max(latest)) FROM (
             SELECT kind, id, agent, argMax(weight, version) AS counted, argMax(at, version) AS latest FROM note
             WHERE kind IN ? AND id IN (SELECT id FROM note WHERE at >= toDateTime(?)) GROUP BY kind, id, agent, key
         ) GROUP BY id, agent
         HAVING if(countIf(kind = ?) > 0, sumIf(counted, kind = ?) != 0, sum(counted) != ?) ORDER BY id, agent",
        Kind::all().as_slice(),
        swept,
        Kind::Parent,
        Kind::Summary,
        analysis_version.0.wrapping_neg()
    );
    let rows: Vec<(String, String, u32)> = shard.fetch(query).await?;
    let through = rows.iter().map(|(.., at)| *at).fold(now.saturating_sub(MARGIN_S), u32::min);
    if through > swept + MARGIN_S {
        let sweep =
            Document { collection: SWEEPS.to_owned(), key, version: through.into(), body: vec![0] };
        // This only shortens later searches, so a failure can be ignored.
        let _ = shard.insert(&[sweep]).await;
    }
    Ok(rows.into_iter().map(|(agent, id, _)| SessionKey { agent, id }).collect())
}

/// For each of these sessions, the share that its summary has if it is current.
pub(super) fn current_shares<'a>(
    cluster: &Cluster,
    sessions: impl Iterator<Item = &'a SessionKey>,
    analysis_version: Digest,
) -> Result<HashMap<SessionKey, u64>> {
    // A session that has no rows has revision 0.
    let mut revisions: HashMap<_, _> = sessions.map(|key| (key.clone(), 0)).collect();
    let rows = cluster.by_id(revisions.keys().map(|key| &*key.id), |ids| {
        sql!(
            "SELECT agent, id, sum(counted) FROM (
                 SELECT id, agent, argMax(weight, version) AS counted FROM note
                 PREWHERE kind IN ? AND id IN ? GROUP BY kind, id, agent, key
             ) GROUP BY id, agent",
            Kind::IN_REVISION,
            ids
        )
    })?;
    revisions.extend(rows.into_iter().map(|(agent, id, sum)| (SessionKey { agent, id }, sum)));
    let share = |(key, revision)| (key, summary_share(revision, analysis_version));
    Ok(revisions.into_iter().map(share).collect())
}

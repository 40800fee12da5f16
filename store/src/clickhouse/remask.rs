//! Masks the secrets that an earlier release stored in ClickHouse.
//!
//! Each row that changes is inserted again under the same key and version, and the old one is then
//! deleted by the hash of its body. So nothing is ever missing, and the work can be repeated.

use driftgate_model::Time;
use driftgate_model::gate::Halt;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::cluster::Cluster;
use super::document::{self, Document};
use super::gate::Decision;
use super::outcomes::OutcomeRow;
use super::prune;
use super::row::{Chunk, Kind, VersionedRow};
use super::shard::{TableRow, wait};
use super::sql::{Sql, sql};
use crate::{Masks, Result, codec};

/// The collection and key of the document that says the work is done.
const DONE: (&str, &str) = (".upgrades", "remasking");
const KINDS: &[Kind] = &[Kind::Halt, Kind::Memory, Kind::LoggedChunk, Kind::GateChunk];
const SESSIONS_PER_STEP: usize = 200;
/// Each table, and its column that may hold a command.
const BODIES: [(&str, &str); 4] =
    [("note", "body"), ("decision", "entry"), ("document", "body"), ("outcome", "document")];

#[derive(clickhouse::Row, Serialize, Deserialize)]
struct Unmasked {
    hash: u64,
}

impl TableRow for Unmasked {
    const TABLE: &'static str = "unmasked";
}

pub(super) fn finish(cluster: &Cluster, masks: &Masks) -> Result<()> {
    if !document::get(cluster, DONE.0, [DONE.1])?.is_empty() {
        return Ok(());
    }
    if mask_session_rows(cluster, masks)? + mask_first_shard(cluster, masks)? > 0 {
        delete_unmasked(cluster)?;
    }
    document::put(cluster, vec![(DONE.0, DONE.1, b"true".to_vec())])
}

/// Masks the tables that are not sharded, and returns how many rows changed.
fn mask_first_shard(cluster: &Cluster, masks: &Masks) -> Result<usize> {
    let shard = cluster.first();
    let rows =
        shard.rows(sql!("SELECT tick, id, agent, entry, cityHash64(entry) FROM decision"))?;
    let mask = |row: &Decision| masks.decision(&row.entry);
    let decisions = replace(cluster, rows, mask, |row| &mut row.entry)?;
    let rows = shard.rows(sql!(
        "SELECT shelf, key, version, body, cityHash64(body) FROM document WHERE shelf NOT LIKE '.%'"
    ))?;
    let mask = |row: &Document| masks.document(&row.body);
    let documents = replace(cluster, rows, mask, |row| &mut row.body)?;
    let rows = shard.rows(sql!(
        "SELECT key, version, first, arm, session_id, passed, document, cityHash64(document) FROM outcome"
    ))?;
    let mask = |row: &OutcomeRow| masks.document(&row.document);
    let outcomes = replace(cluster, rows, mask, |row| &mut row.document)?;
    Ok(decisions + documents + outcomes)
}

fn mask_session_rows(cluster: &Cluster, masks: &Masks) -> Result<usize> {
    let ids: Vec<String> =
        cluster.gather(&sql!("SELECT DISTINCT id FROM note WHERE kind IN ?", KINDS))?;
    let mut replaced = 0;
    for ids in ids.chunks(SESSIONS_PER_STEP) {
        let rows = cluster.by_id(ids.iter().map(String::as_str), |ids| {
            sql!(
                "SELECT kind, id, agent, key, version, weight, body, cityHash64(body) FROM note
                 PREWHERE kind IN ? AND id IN ? WHERE body != ''",
                KINDS,
                ids
            )
        })?;
        replaced += replace(cluster, rows, |row| masked_body(row, masks), |row| &mut row.body)?;
    }
    Ok(replaced)
}

fn masked_body(row: &VersionedRow, masks: &Masks) -> Result<Vec<u8>> {
    if row.is(Kind::Halt) {
        let (mut halt, resumed_at): (Option<Halt>, Option<Time>) = row.read()?;
        if let Some(halt) = &mut halt {
            masks.reasons(&mut halt.reasons);
        }
        codec::encode(&(halt, resumed_at))
    } else if row.is(Kind::Memory) {
        codec::encode(Bytes::new(&(masks.memory)(&row.read::<ByteBuf>()?)))
    } else {
        let chunk: Chunk = row.read()?;
        codec::encode(&Chunk { facts: masks.facts(&chunk.facts, chunk.source)?, ..chunk })
    }
}

/// Inserts again the rows whose `body` is changed by `mask`, records their old hashes, and returns
/// how many there were.
fn replace<T: TableRow>(
    cluster: &Cluster,
    rows: Vec<(T, u64)>,
    mask: impl Fn(&T) -> Result<Vec<u8>>,
    body: fn(&mut T) -> &mut Vec<u8>,
) -> Result<usize> {
    let mut masked = Vec::new();
    let mut hashes = Vec::new();
    for (mut row, hash) in rows {
        let new = mask(&row)?;
        if new != *body(&mut row) {
            *body(&mut row) = new;
            masked.push(row);
            hashes.push(Unmasked { hash });
        }
    }
    if !hashes.is_empty() {
        cluster.insert(masked)?;
        cluster.shards.iter().try_for_each(|shard| wait(shard.insert(&hashes)))?;
    }
    Ok(hashes.len())
}

fn delete_unmasked(cluster: &Cluster) -> Result<()> {
    for shard in &cluster.shards {
        for (table, body) in BODIES {
            shard.run(&sql!(
                "ALTER TABLE ? DELETE WHERE cityHash64(?) IN (SELECT hash FROM ?.unmasked)",
                Sql::of(table, &[]),
                Sql::of(body, &[]),
                cluster.address.identifier()
            ))?;
        }
        prune::await_deletions(shard, &cluster.address)?;
        shard.run(&sql!("TRUNCATE TABLE unmasked"))?;
    }
    Ok(())
}

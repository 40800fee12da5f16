//! Implements [`GateStore`] for ClickHouse.

use std::sync::{Mutex, MutexGuard, PoisonError};

use driftgate_model::SessionKey;
use driftgate_model::batch::Batch;
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, GateState, Logged};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::clock::now_us;
use super::cluster::{Cluster, shard_key_of};
use super::open::ClickHouseStore;
use super::row::{Kind, VersionedRow};
use super::session_tree::{self, SessionTrees};
use super::shard::TableRow;
use super::sql::{Sql, sql};
use super::write::Writer;
use super::{gate_state, record};
use crate::{GateStore, Result, codec};

/// A decision may be stored this long after a later one, because of a slow insert or a slow clock.
const MAX_DELAY_US: u64 = 300_000_000;

/// The locks of [`GateStore::take_turn`]. Sessions share them by the hash of their id.
static SESSION_LOCKS: [Mutex<()>; 1024] = [const { Mutex::new(()) }; 1024];

#[derive(clickhouse::Row, Serialize, Deserialize)]
pub(super) struct Decision {
    #[serde(rename = "tick")]
    pub timestamp: u64,
    pub id: String,
    pub agent: String,
    #[serde(with = "serde_bytes")]
    pub entry: Vec<u8>,
}

impl TableRow for Decision {
    const TABLE: &'static str = "decision";
}

/// The decisions that the clause `which` selects, each with its timestamp and its session's root.
fn decisions(cluster: &Cluster, which: Sql) -> Result<Vec<(u64, Logged)>> {
    let rows: Vec<Decision> =
        cluster.first().rows(sql!("SELECT tick, id, agent, entry FROM decision FINAL ?", which))?;
    let keys: Vec<_> = rows.iter().map(|row| SessionKey::new(&row.agent, &row.id)).collect();
    let trees = SessionTrees::load(cluster, &keys, &[])?;
    let logged = |(row, key): (&Decision, _)| {
        Ok((row.timestamp, (trees.root(key), codec::decode(&row.entry)?)))
    };
    rows.iter().zip(&keys).map(logged).collect()
}

impl GateStore for ClickHouseStore {
    fn take_turn(&self, root: &SessionKey) -> Option<MutexGuard<'static, ()>> {
        let turn = &SESSION_LOCKS[shard_key_of(&root.id) as usize % SESSION_LOCKS.len()];
        Some(turn.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn gate_state(&self, session: &SessionKey) -> Result<(SessionKey, GateState)> {
        let trees = SessionTrees::load(&self.cluster, [session], &[Kind::Halt, Kind::Memory])?;
        let root = trees.root(session);
        gate_state::read(&trees, &root).map(|state| (root, state))
    }

    fn save_gate_state(
        &mut self,
        session: &SessionKey,
        state: &GateState,
        batch: Option<&Batch>,
        entries: &[Entry],
    ) -> Result<bool> {
        let batches = batch.map(std::slice::from_ref).unwrap_or_default();
        let mut writer = Writer::begin(&self.cluster, batches, [session], &[Kind::Memory])?;
        let root = writer.trees.root(session);
        let stored = gate_state::read(&writer.trees, &root)?;
        if stored.revision != state.revision {
            return Ok(false);
        }
        if state.halt != stored.halt || state.resumed_at != stored.resumed_at {
            writer.put(gate_state::halt_row(&writer.trees, &root, state)?)?;
        }
        // In a race, memory that led to a decision wins over memory that did not.
        let old = writer.trees.one(&root, Kind::Memory);
        let version = gate_state::save_version(old, !entries.is_empty());
        writer.put(VersionedRow::single(
            &root,
            Kind::Memory,
            version,
            Bytes::new(&state.memory),
        )?)?;
        let row = |entry: &Entry| {
            let SessionKey { agent, id } = root.clone();
            Ok(Decision { timestamp: now_us(), id, agent, entry: codec::encode(entry)? })
        };
        // The decisions are stored first, so that no run is halted without a record of why.
        self.cluster.insert(entries.iter().map(row).collect::<Result<_>>()?)?;
        writer.commit().map(|()| true)
    }

    fn logged_since(&self, session: &SessionKey, cursor: &mut i64) -> Result<Vec<Fact>> {
        let tree = session_tree::tree(&self.cluster, session)?;
        let after = *cursor as u64;
        // A chunk's version is its timestamp inverted, so a newer chunk has a lower version.
        let ids = tree.iter().map(|key| &*key.id);
        let mut rows: Vec<VersionedRow> = self.cluster.by_id(ids, |ids| {
            let own = sql!("FROM note PREWHERE kind = ? AND id IN ?", Kind::LoggedChunk, ids);
            let newer =
                sql!("SELECT key ? GROUP BY id, agent, key HAVING max(version) < ?", own, !after);
            sql!(
                "SELECT kind, id, agent, key, version, weight, body ? AND key IN (?)
                 ORDER BY version DESC LIMIT 1 BY id, agent, key",
                own,
                newer
            )
        })?;
        rows.retain(|row| tree.contains(&row.session()));
        *cursor = rows.iter().map(VersionedRow::timestamp).fold(after, u64::max) as i64;
        let chunks = record::in_order(rows.iter(), after)?;
        Ok(chunks.into_iter().flat_map(|chunk| chunk.facts).collect())
    }

    fn decisions(&self, session: Option<&SessionKey>, limit: usize) -> Result<Vec<Logged>> {
        let tree = session.map(|session| session_tree::tree(&self.cluster, session)).transpose()?;
        let ids: Vec<&str> = tree.iter().flatten().map(|key| &*key.id).collect();
        let which = if tree.is_some() { sql!("id IN ?", &ids[..]) } else { sql!("1") };
        let limit = limit.min(u32::MAX as usize);
        let newest = sql!("WHERE ? ORDER BY tick DESC LIMIT ?", which, limit);
        let found = decisions(&self.cluster, newest)?;
        let is_own = |(root, _): &Logged| tree.as_ref().is_none_or(|tree| tree.contains(root));
        Ok(found.into_iter().rev().map(|(_, logged)| logged).filter(is_own).collect())
    }

    fn decisions_since(&self, cursor: &mut i64) -> Result<Vec<Logged>> {
        let found = decisions(&self.cluster, sql!("WHERE tick > ? ORDER BY tick", *cursor))?;
        let settled = found.iter().map(|(at, _)| *at).rfind(|at| at + MAX_DELAY_US < now_us());
        *cursor = settled.map_or(*cursor, |at| at as i64);
        Ok(found.into_iter().map(|(_, logged)| logged).collect())
    }
}

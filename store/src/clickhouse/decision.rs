//! The rows of `decisions`, in the order in which the gate decided.

use driftgate_model::SessionKey;
use driftgate_model::gate::{Entry, Logged};
use serde::{Deserialize, Serialize};

use super::clock::now_us;
use super::database::{Database, TableRow};
use super::session_tree::{self, SessionTrees};
use super::sql::{Sql, sql};
use crate::{Result, codec};

/// A halt may be stored this long after a later decision, because of a slow insert or a slow clock.
const MAX_DELAY_US: u64 = 300_000_000;

#[derive(clickhouse::Row, Serialize, Deserialize)]
pub(super) struct Decision {
    pub timestamp: u64,
    pub session_id: String,
    pub agent: String,
    #[serde(with = "serde_bytes")]
    pub entry: Vec<u8>,
}

impl TableRow for Decision {
    const TABLE: &'static str = "decisions";
}

/// The rows for decisions that have just been made on a root.
pub(super) fn rows(root: &SessionKey, entries: &[Entry]) -> Result<Vec<Decision>> {
    let row = |entry: &Entry| {
        let SessionKey { agent, id: session_id } = root.clone();
        Ok(Decision { timestamp: now_us(), session_id, agent, entry: codec::encode(entry)? })
    };
    entries.iter().map(row).collect()
}

/// The decisions that the clause `which` selects, each with its timestamp and its session's root.
fn select(database: &Database, which: Sql) -> Result<Vec<(i64, Logged)>> {
    let query = sql!("SELECT timestamp, session_id, agent, entry FROM decisions FINAL ?", which);
    let rows: Vec<Decision> = database.rows(&query)?;
    let keys: Vec<_> =
        rows.iter().map(|row| SessionKey::new(&row.agent, &row.session_id)).collect();
    let trees = SessionTrees::load(database, &keys, &[])?;
    let logged = |(row, key): (&Decision, _)| {
        Ok((row.timestamp as i64, (trees.root(key), codec::decode(&row.entry)?)))
    };
    rows.iter().zip(&keys).map(logged).collect()
}

pub(super) fn newest(
    database: &Database,
    session: Option<&SessionKey>,
    before: Option<i64>,
    limit: usize,
) -> Result<Vec<(i64, Logged)>> {
    let tree = session.map(|session| session_tree::tree(database, session)).transpose()?;
    let ids: Vec<&str> = tree.iter().flatten().map(|key| &*key.id).collect();
    let whose = if tree.is_some() { sql!("session_id IN ?", &ids[..]) } else { sql!("1") };
    let which = sql!(
        "WHERE ? AND timestamp < ? ORDER BY timestamp DESC LIMIT ?",
        whose,
        before.unwrap_or(i64::MAX).max(0),
        limit.min(u32::MAX as usize)
    );
    let mut found = select(database, which)?;
    found.retain(|(_, (root, _))| tree.as_ref().is_none_or(|tree| tree.contains(root)));
    found.reverse();
    Ok(found)
}

pub(super) fn since(database: &Database, cursor: &mut i64) -> Result<Vec<Logged>> {
    let found = select(database, sql!("WHERE timestamp > ? ORDER BY timestamp", *cursor))?;
    let settled = found.iter().map(|(at, _)| *at).rfind(|at| *at as u64 + MAX_DELAY_US < now_us());
    *cursor = settled.unwrap_or(*cursor);
    Ok(found.into_iter().map(|(_, logged)| logged).collect())
}

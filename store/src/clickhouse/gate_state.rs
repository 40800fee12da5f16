//! Keeps a session's gate state as two rows: its halt, and the rules' working memory.
//!
//! ClickHouse cannot compare and write in one step. Calls within one process take turns, but two
//! processes may both save over one revision, and then only one's memory is kept. The halt is a row
//! of its own that is written only when it changes, so that such a race cannot lose a halt.

use driftgate_model::SessionKey;
use driftgate_model::gate::GateState;
use serde_bytes::ByteBuf;

use super::row::{Kind, VersionedRow};
use super::session_tree::SessionTrees;
use crate::Result;

/// A row's version is twice its count of saves, plus 1 if it should win a race with another save.
pub(super) fn save_version(stored: Option<&VersionedRow>, wins_race: bool) -> u64 {
    2 * (saves(stored) + 1) + u64::from(wins_race)
}

fn saves(row: Option<&VersionedRow>) -> u64 {
    row.map_or(0, |row| row.version / 2)
}

pub(super) fn read(trees: &SessionTrees<'_>, session: &SessionKey) -> Result<GateState> {
    let [halt, memory] = [Kind::Halt, Kind::Memory].map(|kind| trees.one(session, kind));
    let revision = (saves(halt) + saves(memory)) as i64;
    let (halt, resumed_at) = trees.read(session, Kind::Halt)?.unwrap_or_default();
    let memory = trees.read::<ByteBuf>(session, Kind::Memory)?.unwrap_or_default().into_vec();
    Ok(GateState { revision, halt, resumed_at, memory })
}

/// In a race, a row that halts the session wins over one that resumes it.
pub(super) fn halt_row(
    trees: &SessionTrees<'_>,
    root: &SessionKey,
    state: &GateState,
) -> Result<VersionedRow> {
    let version = save_version(trees.one(root, Kind::Halt), state.halt.is_some());
    VersionedRow::single(root, Kind::Halt, version, (&state.halt, state.resumed_at))
}

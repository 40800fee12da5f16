//! Holds and decisions in ClickHouse.
//!
//! Nothing here can compare and write in one step. A process's own calls on a session take turns, but two
//! processes may both save over one revision, and then only one's memory is kept. So the halt is a note apart, which
//! is written only when it changes: no such race can lose a halt, a decision or a fact.

use std::sync::{Mutex, MutexGuard, PoisonError};

use driftgate_model::batch::Batch;
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, GateState, Halt, Logged, RUN_LABEL};
use driftgate_model::{Digest, SessionKey, Time};
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::cluster::{Cluster, Row, place_of, tick};
use super::family::{self, Family};
use super::mark::{self, Topic};
use super::note::{Kind, Note};
use super::sql::{Sql, sql};
use super::write::Writing;
use super::{ClickHouseStore, record};
use crate::{BrowseStore, GateStore, Result, Selection, codec};

/// A decision may be stored this long after a later one, through a slow insert or a clock that is behind.
const LATEST_US: u64 = 300_000_000;

static TURNS: [Mutex<()>; 1024] = [const { Mutex::new(()) }; 1024];

#[derive(clickhouse::Row, Serialize, Deserialize)]
pub(super) struct Decision {
    pub tick: u64,
    pub id: String,
    pub agent: String,
    #[serde(with = "serde_bytes")]
    pub entry: Vec<u8>,
}

impl Row for Decision {
    const TABLE: &'static str = "decision";
}

/// A version is twice a count of saves. Its last bit settles a race for the note that matters more.
fn next_version(stored: Option<&Note>, matters: bool) -> u64 {
    2 * (saves(stored) + 1) + u64::from(matters)
}

fn saves(note: Option<&Note>) -> u64 {
    note.map_or(0, |note| note.version / 2)
}

fn hold_of(family: &Family<'_>, session: &SessionKey) -> Result<GateState> {
    let [halt, memory] = [Kind::Halt, Kind::Memory].map(|kind| family.one(session, kind));
    let revision = (saves(halt) + saves(memory)) as i64;
    let (halt, resumed_at) = halt.map(Note::read).transpose()?.unwrap_or_default();
    let memory = memory.map(Note::read::<ByteBuf>).transpose()?.unwrap_or_default().into_vec();
    Ok(GateState { revision, halt, resumed_at, memory })
}

fn halt_note(
    family: &Family<'_>,
    root: &SessionKey,
    body: (&Option<Halt>, Option<Time>),
) -> Result<Note> {
    let version = next_version(family.one(root, Kind::Halt), body.0.is_some());
    Note::new(root, Kind::Halt, Digest::default(), version, &body)
}

/// A halt stays with a session that turns out to be part of another.
pub(super) fn handed_over(
    family: &Family<'_>,
    child: &SessionKey,
    root: &SessionKey,
) -> Result<Option<Note>> {
    let (halt, own) = (hold_of(family, child)?.halt, hold_of(family, root)?);
    let is_news = halt.is_some() && own.halt.is_none();
    is_news.then(|| halt_note(family, root, (&halt, own.resumed_at))).transpose()
}

/// Each with its tick, and under the root of its session.
pub(super) fn decisions(cluster: &Cluster, which: Sql) -> Result<Vec<(u64, Logged)>> {
    let rows: Vec<Decision> =
        cluster.first().rows(sql!("SELECT tick, id, agent, entry FROM decision FINAL ?", which))?;
    let keys: Vec<SessionKey> =
        rows.iter().map(|row| SessionKey::new(&row.agent, &row.id)).collect();
    let family = Family::load(cluster, &keys, &[])?;
    let logged =
        |(row, key): (&Decision, _)| Ok((row.tick, (family.root(key), codec::decode(&row.entry)?)));
    rows.iter().zip(&keys).map(logged).collect()
}

impl GateStore for ClickHouseStore {
    fn take_turn(&self, root: &SessionKey) -> Option<MutexGuard<'static, ()>> {
        let turn = &TURNS[place_of(&root.id) as usize % TURNS.len()];
        Some(turn.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn gate_state(&self, session: &SessionKey) -> Result<(SessionKey, GateState)> {
        let family = Family::load(&self.cluster, [session], &[Kind::Halt, Kind::Memory])?;
        let root = family.root(session);
        hold_of(&family, &root).map(|hold| (root, hold))
    }

    fn save_gate_state(
        &mut self,
        session: &SessionKey,
        hold: &GateState,
        batch: Option<&Batch>,
        entries: &[Entry],
    ) -> Result<bool> {
        let (batches, sessions) = (batch.map_or(&[][..], std::slice::from_ref), [session.clone()]);
        let mut writing = Writing::begin(&self.cluster, batches, &sessions, &[Kind::Memory])?;
        let root = writing.family.root(session);
        let stored = hold_of(&writing.family, &root)?;
        if stored.revision != hold.revision {
            return Ok(false);
        }
        let standing = (&hold.halt, hold.resumed_at);
        if standing != (&stored.halt, stored.resumed_at) {
            writing.note(halt_note(&writing.family, &root, standing)?)?;
        }
        let version = next_version(writing.family.one(&root, Kind::Memory), !entries.is_empty());
        let memory = Bytes::new(&hold.memory);
        writing.note(Note::new(&root, Kind::Memory, Digest::default(), version, &memory)?)?;
        let row = |entry: &Entry| {
            let SessionKey { agent, id } = root.clone();
            Ok(Decision { tick: tick(), id, agent, entry: codec::encode(entry)? })
        };
        // First, so that no run is halted without a record of why.
        self.cluster.insert(entries.iter().map(row).collect::<Result<_>>()?)?;
        writing.commit().map(|()| true)
    }

    fn logged_since(&self, session: &SessionKey, cursor: &mut i64) -> Result<Vec<Fact>> {
        let (tree, after) = (family::tree(&self.cluster, session)?, *cursor as u64);
        let mut notes: Vec<Note> = self.cluster.look_up(
            tree.iter().map(|member| member.id.as_str()),
            |id| place_of(id),
            |ids| {
                let own = sql!("FROM note PREWHERE kind = ? AND id IN ?", Kind::Logged, ids);
                sql!(
                    "SELECT kind, id, agent, key, version, weight, body ?
                     AND key IN (SELECT key ? GROUP BY id, agent, key HAVING max(version) < ?)
                     ORDER BY version DESC LIMIT 1 BY id, agent, key",
                    own,
                    own,
                    !after
                )
            },
        )?;
        notes.retain(|note| tree.contains(&note.session()));
        *cursor = notes.iter().map(Note::tick).fold(after, u64::max) as i64;
        let chunks = record::in_order(notes.iter(), after)?;
        Ok(chunks.into_iter().flat_map(|chunk| chunk.facts).collect())
    }

    fn decisions(&self, session: Option<&SessionKey>) -> Result<Vec<Logged>> {
        let tree = session.map(|session| family::tree(&self.cluster, session)).transpose()?;
        let ids: Option<Vec<&str>> =
            tree.as_ref().map(|it| it.iter().map(|key| &*key.id).collect());
        let which = ids.map_or(sql!("1"), |ids| sql!("id IN ?", &ids[..]));
        let found = decisions(&self.cluster, sql!("WHERE ? ORDER BY tick", which))?;
        let is_own = |(root, _): &Logged| tree.as_ref().is_none_or(|tree| tree.contains(root));
        Ok(found.into_iter().map(|(_, logged)| logged).filter(is_own).collect())
    }

    fn decisions_since(&self, cursor: &mut i64) -> Result<Vec<Logged>> {
        let found = decisions(&self.cluster, sql!("WHERE tick > ? ORDER BY tick", *cursor))?;
        let settled = found.iter().map(|(at, _)| *at).rfind(|at| at + LATEST_US < tick());
        *cursor = settled.map_or(*cursor, |at| at as i64);
        Ok(found.into_iter().map(|(_, logged)| logged).collect())
    }

    fn with_id(&self, id: &str) -> Result<Vec<SessionKey>> {
        let agents: Vec<String> = self.cluster.look_up(
            [id],
            |id| place_of(id),
            |_| {
                sql!(
                    "SELECT DISTINCT agent FROM note WHERE kind IN ? AND id = ? ORDER BY agent",
                    Kind::ALL,
                    id
                )
            },
        )?;
        Ok(agents.into_iter().map(|agent| SessionKey::new(agent, id)).collect())
    }

    fn of_run(&self, run_id: &str) -> Result<Vec<SessionKey>> {
        let marks = mark::find(&self.cluster, Topic::Run, [Digest::of(run_id).0])?;
        let keys: Vec<SessionKey> = marks.iter().map(mark::Mark::session).collect();
        let (family, mut own) =
            (Family::load(&self.cluster, &keys, &[Kind::UserAttributes])?, Vec::new());
        for key in keys.into_iter().filter(|key| family.is_root(key)) {
            let is_own = family.given(&key)?.labels.get(RUN_LABEL).is_some_and(|id| id == run_id);
            own.extend(is_own.then_some(key));
        }
        Ok(own)
    }

    /// The daemons see to these. Most are running, and every new session's first call would summarise them again.
    fn newest_changed(&self, _: &str, _: usize) -> Result<Vec<SessionKey>> {
        Ok(Vec::new())
    }

    fn session_count(&self, project: Option<&str>, everywhere: bool) -> Result<u64> {
        let project = (!everywhere).then(|| project.map(str::to_owned));
        Ok(self.count(&Selection { project, ..Selection::default() })? as u64)
    }
}

//! The reads that several parts of the SQLite backend share.

use std::collections::BTreeSet;

use driftgate_model::batch::{Chunk, FileOffset, SourceActivity, UserAttributes};
use driftgate_model::gate::{GateState, Logged};
use driftgate_model::{Session, SessionKey, Time};
use rusqlite::{Connection, Row};

use super::query::{Id, all, decoded, first, key, one, pair, source};
use crate::{Group, Placement, Record, Result, codec};

/// The start of a query whose rows [`session`] decodes.
pub(super) const SUMMARIES: &str = "SELECT body, finished_through >= ended_ms FROM summary JOIN session ON session.id = summary.session";

/// Decodes a summary, which also counts as finished if it has not grown since `Store::finish`.
pub(super) fn session(row: &Row<'_>) -> Result<Session> {
    let mut session: Session = decoded(row, 0)?;
    session.finished |= row.get::<_, Option<bool>>(1)? == Some(true);
    Ok(session)
}

pub(super) fn group(row: &Row<'_>) -> Result<Group> {
    Ok(Group { agent: row.get(0)?, project: row.get(1)? })
}

/// Every decision with its session. [`decision`] decodes the rows.
pub(super) const DECISIONS: &str = "SELECT agent, name, entry, decision.id FROM decision JOIN session ON session.id = decision.session";

pub(super) fn decision(row: &Row<'_>) -> Result<(Id, Logged)> {
    Ok((row.get(3)?, (key(row)?, decoded(row, 2)?)))
}

pub(super) fn id(db: &Connection, key: &SessionKey) -> Result<Option<Id>> {
    one(db, "SELECT id FROM session WHERE agent = ? AND name = ?", [&key.agent, &key.id], first)
}

/// The root of a session's tree.
pub(super) fn root(db: &Connection, mut session: Id) -> Result<Id> {
    let sql = "SELECT parent FROM session WHERE id = ?";
    while let Some(parent) = one(db, sql, [session], first)?.flatten() {
        session = parent;
    }
    Ok(session)
}

/// The root of the session with this key, if that session is stored.
pub(super) fn root_of(db: &Connection, key: &SessionKey) -> Result<Option<Id>> {
    id(db, key)?.map(|id| root(db, id)).transpose()
}

pub(super) fn roots(db: &Connection, keys: &[SessionKey]) -> Result<BTreeSet<Id>> {
    keys.iter().filter_map(|key| root_of(db, key).transpose()).collect()
}

pub(super) fn key_of(db: &Connection, session: Id) -> Result<Option<SessionKey>> {
    one(db, "SELECT agent, name FROM session WHERE id = ?", [session], key)
}

pub(super) fn forks(db: &Connection, session: Id) -> Result<Vec<Id>> {
    all(db, "SELECT other FROM kin WHERE session = ?", [session], first)
}

pub(super) fn source_activity(db: &Connection) -> Result<Vec<SourceActivity>> {
    let sql =
        "SELECT agent, route, first_ms, last_ms, records, used FROM sighting ORDER BY agent, route";
    all(db, sql, [], |row| {
        Ok(SourceActivity {
            agent: row.get(0)?,
            route: row.get(1)?,
            first_seen_at: Time(row.get(2)?),
            last_seen_at: Time(row.get(3)?),
            records: row.get::<_, i64>(4)? as u64,
            used: row.get::<_, Option<i64>>(5)?.map(|used| used as u64),
        })
    })
}

/// A file's row id and its stored offset, if the file is known.
pub(super) fn file(db: &Connection, path: &str) -> Result<Option<(Id, Option<FileOffset>)>> {
    let found = one(db, "SELECT id, bookmark FROM file WHERE path = ?", [path], pair)?;
    Ok(found.map(|(id, offset): (_, Option<_>)| (id, offset.map(FileOffset))))
}

pub(super) fn gate_state(db: &Connection, session: Id) -> Result<Option<GateState>> {
    let sql = "SELECT revision, halt, forgiven_through, memory FROM hold WHERE session = ?";
    one(db, sql, [session], |row| {
        let (revision, halt, resumed_ms, memory): (_, Option<Vec<u8>>, Option<_>, _) =
            row.try_into()?;
        let halt = halt.as_deref().map(codec::decode).transpose()?;
        Ok(GateState {
            revision,
            halt,
            resumed_at: resumed_ms.map(Time),
            memory,
            may_lack_events: false,
        })
    })
}

pub(super) fn record(db: &Connection, session: &SessionKey) -> Result<Option<Record>> {
    let Some(id) = root_of(db, session)? else { return Ok(None) };
    let sql = "SELECT revision, (SELECT min(passed) FROM outcome WHERE session_id = name) FROM session WHERE id = ?";
    let Some((revision, passed)) = one(db, sql, [id], pair)? else { return Ok(None) };
    let sql = "SELECT agent, name, id FROM kin JOIN session ON id = other WHERE session = ? AND parent IS NULL";
    let forks = all(db, sql, [id], |row| Ok((key(row)?, chunks(db, row.get(2)?)?)))?;
    let user_attributes = attributes(db, id)?;
    let pruned = pruned(db, id)?.map(Box::new);
    Ok(Some(Record { revision, chunks: chunks(db, id)?, forks, user_attributes, passed, pruned }))
}

pub(super) fn attributes(db: &Connection, session: Id) -> Result<UserAttributes> {
    let project = one(db, "SELECT project FROM session WHERE id = ?", [session], first)?.flatten();
    let labels = all(db, "SELECT key, value FROM label WHERE session = ?", [session], pair)?;
    Ok(UserAttributes { project, labels: labels.into_iter().collect() })
}

pub(super) fn summary(db: &Connection, root: Id) -> Result<Option<Session>> {
    one(db, &format!("{SUMMARIES} WHERE session.id = ?"), [root], session)
}

pub(super) fn placement(db: &Connection, key: &SessionKey) -> Result<Placement> {
    let Some(root) = root_of(db, key)? else { return Ok(Placement::default()) };
    Ok(Placement { user_attributes: attributes(db, root)?, summary: summary(db, root)? })
}

/// The summary that a session had when its facts were pruned.
pub(super) fn pruned(db: &Connection, session: Id) -> Result<Option<Session>> {
    one(db, "SELECT body FROM pruned WHERE session = ?", [session], |row| decoded(row, 0))
}

/// A session and all of its subagents, at any depth.
pub(super) fn tree(db: &Connection, root: Id) -> Result<Vec<Id>> {
    let mut tree = vec![root];
    let mut visited = 0;
    while let Some(&session) = tree.get(visited) {
        tree.extend(all::<Id>(db, "SELECT id FROM session WHERE parent = ?", [session], first)?);
        visited += 1;
    }
    Ok(tree)
}

/// The chunks of a whole session tree, in the order in which they were stored.
fn chunks(db: &Connection, root: Id) -> Result<Vec<Chunk>> {
    let sql = "SELECT id, source, facts FROM chunk WHERE session = ? AND length(facts) > 0";
    let mut chunks: Vec<(Id, Chunk)> = Vec::new();
    for session in tree(db, root)? {
        chunks.extend(all(db, sql, [session], |row| {
            Ok((row.get(0)?, Chunk { source: source(row, 1)?, facts: decoded(row, 2)? }))
        })?);
    }
    chunks.sort_by_key(|(id, _)| *id);
    Ok(chunks.into_iter().map(|(_, chunk)| chunk).collect())
}

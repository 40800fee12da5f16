//! The queries that read the store.

use std::collections::BTreeSet;

use driftgate_model::batch::{Chunk, FileOffset, Source, SourceActivity, UserAttributes};
use driftgate_model::{Digest, Session, SessionKey, Time};
use rusqlite::{Connection, Params, Row};

use crate::{Error, Group, Placement, Record, Result, Selection, codec};

/// A row id, which never leaves this store.
pub(super) type Id = i64;

pub(super) const SUMMARIES: &str = "SELECT body, finished_through >= ended_ms FROM summary JOIN session ON session.id = summary.session";

pub(super) fn all<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl Fn(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

pub(super) fn one<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl Fn(&Row<'_>) -> Result<T>,
) -> Result<Option<T>> {
    Ok(all(db, sql, params, read)?.pop())
}

pub(super) fn first<T: rusqlite::types::FromSql>(row: &Row<'_>) -> Result<T> {
    Ok(row.get(0)?)
}

pub(super) fn key(row: &Row<'_>) -> Result<SessionKey> {
    Ok(SessionKey { agent: row.get(0)?, id: row.get(1)? })
}

pub(super) fn blob<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8]> {
    row.get_ref(column)?.as_blob().map_err(|error| Error::Damaged(error.to_string()))
}

pub(super) fn session(row: &Row<'_>) -> Result<Session> {
    let session: Session = codec::decode(blob(row, 0)?)?;
    Ok(Session {
        finished: session.finished || row.get::<_, Option<bool>>(1)? == Some(true),
        ..session
    })
}

pub(super) fn id(db: &Connection, key: &SessionKey) -> Result<Option<Id>> {
    one(db, "SELECT id FROM session WHERE agent = ? AND name = ?", [&key.agent, &key.id], first)
}

/// The session at the top of a tree of subagents.
pub(super) fn root(db: &Connection, mut session: Id) -> Result<Id> {
    while let Some(parent) =
        one(db, "SELECT parent FROM session WHERE id = ?", [session], first)?.flatten()
    {
        session = parent;
    }
    Ok(session)
}

pub(super) fn roots(db: &Connection, keys: &[SessionKey]) -> Result<BTreeSet<Id>> {
    keys.iter().filter_map(|key| id(db, key).transpose()).map(|id| root(db, id?)).collect()
}

pub(super) fn kin(db: &Connection, session: Id) -> Result<Vec<Id>> {
    all(db, "SELECT other FROM kin WHERE session = ?", [session], first)
}

pub(super) fn source_activity(db: &Connection) -> Result<Vec<SourceActivity>> {
    all(
        db,
        "SELECT agent, route, first_ms, last_ms, records, used FROM sighting ORDER BY agent, route",
        [],
        |row| {
            let (agent, route, first_ms, last_ms, records, used): (_, _, _, _, i64, Option<i64>) =
                row.try_into()?;
            let (first_seen_at, last_seen_at) = (Time(first_ms), Time(last_ms));
            Ok(SourceActivity {
                agent,
                route,
                first_seen_at,
                last_seen_at,
                records: records as u64,
                used: used.map(|used| used as u64),
            })
        },
    )
}

pub(super) fn bookmark(db: &Connection, path: &str) -> Result<Option<FileOffset>> {
    Ok(one(db, "SELECT bookmark FROM file WHERE path = ?", [path], first)?
        .flatten()
        .map(FileOffset))
}

pub(super) fn sessions_of(
    db: &Connection,
    paths: &[String],
    others: &[SessionKey],
) -> Result<Vec<SessionKey>> {
    let mut roots = roots(db, others)?;
    for path in paths {
        let sql = "SELECT DISTINCT session FROM file JOIN chunk ON chunk.file = file.id AND chunk.file != 0 WHERE path = ?";
        for session in all(db, sql, [path], first)? {
            roots.insert(root(db, session)?);
        }
    }
    let keys = roots.into_iter().filter_map(|id| {
        one(db, "SELECT agent, name FROM session WHERE id = ?", [id], key).transpose()
    });
    Ok(keys.collect::<Result<BTreeSet<_>>>()?.into_iter().collect())
}

pub(super) fn stale(db: &Connection, stamp: Digest) -> Result<Vec<SessionKey>> {
    // Three ranges of the index, where `IS NOT` would read all of it.
    let sql = "SELECT agent, name FROM session WHERE parent IS NULL AND stamp IS NULL
               UNION ALL SELECT agent, name FROM session WHERE parent IS NULL AND stamp < ?1
               UNION ALL SELECT agent, name FROM session WHERE parent IS NULL AND stamp > ?1";
    all(db, sql, [stamp.0 as i64], key)
}

pub(super) fn record(db: &Connection, session: &SessionKey) -> Result<Option<Record>> {
    let Some(id) = id(db, session)? else { return Ok(None) };
    let id = root(db, id)?;
    let (revision, passed) = db
        .prepare_cached("SELECT revision, (SELECT min(passed) FROM outcome WHERE session_id = name) FROM session WHERE id = ?")?
        .query_row([id], |row| row.try_into())?;
    let sql = "SELECT agent, name, id FROM kin JOIN session ON id = other WHERE session = ? AND parent IS NULL";
    let kin = all(db, sql, [id], |row| Ok((key(row)?, chunks(db, row.get(2)?)?)))?;
    let given = given(db, id)?;
    let pruned = pruned(db, id)?.map(Box::new);
    Ok(Some(Record { revision, chunks: chunks(db, id)?, kin, given, passed, pruned }))
}

fn given(db: &Connection, session: Id) -> Result<UserAttributes> {
    let project = one(db, "SELECT project FROM session WHERE id = ?", [session], first)?.flatten();
    let labels = all(db, "SELECT key, value FROM label WHERE session = ?", [session], |row| {
        Ok(<(String, String)>::try_from(row)?)
    })?;
    Ok(UserAttributes { project, labels: labels.into_iter().collect() })
}

pub(super) fn placement(db: &Connection, key: &SessionKey) -> Result<Placement> {
    let Some(id) = id(db, key)? else { return Ok(Placement::default()) };
    let id = root(db, id)?;
    let summary = one(db, &format!("{SUMMARIES} WHERE session.id = ?"), [id], session)?;
    Ok(Placement { given: given(db, id)?, summary })
}

pub(super) fn pruned(db: &Connection, session: Id) -> Result<Option<Session>> {
    one(db, "SELECT body FROM pruned WHERE session = ?", [session], |row| {
        codec::decode(blob(row, 0)?)
    })
}

pub(super) fn source(row: &Row<'_>, column: usize) -> Result<Source> {
    let name: String = row.get(column)?;
    Source::named(&name).ok_or_else(|| Error::Damaged(format!("unknown source {name}")))
}

/// A session and all that are part of it.
pub(super) fn tree(db: &Connection, root: Id) -> Result<Vec<Id>> {
    let (mut tree, mut visited) = (vec![root], 0);
    while let Some(&session) = tree.get(visited) {
        tree.extend(all::<Id>(db, "SELECT id FROM session WHERE parent = ?", [session], first)?);
        visited += 1;
    }
    Ok(tree)
}

fn chunks(db: &Connection, root: Id) -> Result<Vec<Chunk>> {
    let mut chunks: Vec<(Id, Chunk)> = Vec::new();
    for session in tree(db, root)? {
        chunks.extend(all(
            db,
            "SELECT id, source, facts FROM chunk WHERE session = ? AND length(facts) > 0",
            [session],
            |row| {
                let source = source(row, 1)?;
                Ok((row.get(0)?, Chunk { source, facts: codec::decode(blob(row, 2)?)? }))
            },
        )?);
    }
    chunks.sort_by_key(|(id, _)| *id);
    Ok(chunks.into_iter().map(|(_, chunk)| chunk).collect())
}

pub(super) fn summaries(db: &Connection, selection: &Selection) -> Result<Vec<Session>> {
    let (condition, values) = super::browse::condition(selection);
    let sql = format!("{SUMMARIES} WHERE {condition}");
    let mut sessions = all(db, &sql, rusqlite::params_from_iter(values), session)?;
    sessions.sort_unstable_by(|a, b| (a.started_at, &a.key).cmp(&(b.started_at, &b.key)));
    Ok(sessions)
}

pub(super) fn groups_of(db: &Connection, keys: &[SessionKey]) -> Result<Vec<Group>> {
    let sql = "SELECT session.agent, summary.project FROM summary JOIN session ON id = session WHERE id = ?";
    let group = |row: &Row<'_>| Ok(Group { agent: row.get(0)?, project: row.get(1)? });
    roots(db, keys)?.into_iter().filter_map(|id| one(db, sql, [id], group).transpose()).collect()
}

pub(super) fn summary(db: &Connection, key: &SessionKey) -> Result<Option<Session>> {
    let Some(id) = id(db, key)? else { return Ok(None) };
    one(db, &format!("{SUMMARIES} WHERE session.id = ?"), [root(db, id)?], session)
}

pub(super) fn keys(db: &Connection, prefix: &str) -> Result<Vec<SessionKey>> {
    let sql = "SELECT agent, name FROM session WHERE agent IN (SELECT agent FROM summary_group) AND name >= ? AND name < ?
               AND EXISTS (SELECT 1 FROM summary WHERE session = id)";
    all(db, sql, [prefix, &format!("{prefix}{}", char::MAX)], key)
}

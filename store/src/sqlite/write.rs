//! The statements that change the store. Each function runs inside its caller's transaction.

use std::collections::HashSet;

use driftgate_model::batch::{Batch, FileProgress, Part, SourceActivity, UserAttributes};
use driftgate_model::fact::Fact;
use driftgate_model::{Basis, Digest, Session, SessionKey};
use rusqlite::{Connection, Params, params};

use super::read::{self, Id};
use super::{Sieve, gate, kinship};
use crate::{Result, codec};

const NO_FILE: Id = 0;

pub(super) fn run(db: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    Ok(db.prepare_cached(sql)?.execute(params)?)
}

pub(super) fn batches(db: &Connection, batches: &[Batch], sieve: &mut Sieve) -> Result<()> {
    batches.iter().try_for_each(|each| batch(db, each, sieve))?;
    let has_marks = batches.iter().flat_map(|it| &it.parts).any(|part| !part.lineage.is_empty());
    if has_marks { kinship::file_recent_marks(db, sieve) } else { Ok(()) }
}

pub(super) fn batch(db: &Connection, batch: &Batch, sieve: &mut Sieve) -> Result<()> {
    let file =
        batch.file.as_ref().map_or(Ok(NO_FILE), |progress| advance(db, progress, &batch.parts))?;
    if let Some(SourceActivity { agent, route, first_seen_at, last_seen_at, records, used }) =
        &batch.sighting
    {
        let sql = "INSERT INTO sighting (agent, route, first_ms, last_ms, records, used) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                   ON CONFLICT DO UPDATE SET last_ms = max(last_ms, ?4), records = records + ?5, used = used + ?6";
        run(
            db,
            sql,
            params![
                agent,
                route,
                first_seen_at.0,
                last_seen_at.0,
                *records as i64,
                used.map(|used| used as i64)
            ],
        )?;
    }
    for part in &batch.parts {
        let known = read::id(db, &part.session)?;
        let session = known.map_or_else(|| intern(db, &part.session), Ok)?;
        let mut changed = false;
        if let Some(parent) = &part.part_of {
            changed |= adopt(db, session, intern(db, parent)?, part.moves)?;
        }
        if part.replaces && file != NO_FILE {
            changed |=
                run(db, "DELETE FROM chunk WHERE session = ? AND file = ?", [session, file])? > 0;
        }
        if part.packed.is_some() || !part.facts.is_empty() {
            let facts = codec::packed(part)?;
            let sql = "INSERT OR IGNORE INTO chunk (session, file, digest, source, facts) VALUES (?, ?, ?, ?, ?)";
            changed |= run(
                db,
                sql,
                params![session, file, Digest::of(&facts).0 as i64, batch.source.name(), facts],
            )? > 0;
        }
        let root = read::root(db, session)?;
        changed |= kinship::relate(db, root, &part.lineage, changed, sieve)?;
        annotate(db, root, &part.given.clone().under(&batch.given))?;
        if changed {
            mark_changed(db, root)?;
            read::kin(db, root)?.into_iter().try_for_each(|other| mark_changed(db, other))?;
        }
        if known.is_none() && root == session {
            keep_summary_if_alone(db, session, part)?;
        }
    }
    Ok(())
}

/// For a session that is new. It can then have nothing else but kin, or an outcome that came before it.
fn keep_summary_if_alone(db: &Connection, id: Id, part: &Part) -> Result<()> {
    let Some((stamp, session)) = part.packed.as_ref().and_then(|it| it.alone.as_ref()) else {
        return Ok(());
    };
    let sql = "SELECT revision FROM session WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM kin WHERE session = ?1)
               AND NOT EXISTS (SELECT 1 FROM outcome WHERE session_id = name)";
    let revision = read::one(db, sql, [id], read::first)?;
    revision
        .map_or(Ok(()), |revision| summary(db, *stamp, &part.session, revision, session.as_deref()))
}

/// Moves a file's bookmark, unless another process has done so since this reader started from it.
fn advance(db: &Connection, progress: &FileProgress, parts: &[Part]) -> Result<Id> {
    let sql = "INSERT INTO file (path, bookmark) VALUES (?1, iif(?2 IS NULL, ?3, NULL))
               ON CONFLICT (path) DO UPDATE SET bookmark = iif(bookmark IS ?2, ?3, bookmark)";
    let from = progress.from.as_ref().map(|bookmark| &bookmark.0);
    run(db, sql, params![progress.path, from, progress.to.0])?;
    // RETURNING would set up a temporary table each time, which costs more than this query.
    let (file, has_moved): (Id, bool) = db
        .prepare_cached("SELECT id, bookmark IS ?2 FROM file WHERE path = ?1")?
        .query_row(params![progress.path, progress.to.0], |row| row.try_into())?;
    if progress.was_rewritten && has_moved {
        parts.iter().try_for_each(|part| drop_repeated(db, file, part))?;
        run(db, "UPDATE OR REPLACE chunk SET file = 0 WHERE file = ? AND file != 0", [file])?;
    }
    Ok(file)
}

/// Some agents write a session's whole file again at every step. Each version would else be kept.
fn drop_repeated(db: &Connection, file: Id, part: &Part) -> Result<()> {
    let Some(session) = read::id(db, &part.session)? else { return Ok(()) };
    let facts: Vec<Fact> = codec::decode(&codec::packed(part)?)?;
    let ids: HashSet<Digest> = facts.iter().map(|fact| fact.id).collect();
    let mut query = db.prepare_cached(
        "SELECT id, facts FROM chunk WHERE session = ? AND file = ? AND length(facts) > 0",
    )?;
    let chunks = query.query_map([session, file], |row| row.try_into())?;
    for (chunk, facts) in chunks.collect::<rusqlite::Result<Vec<(Id, Vec<u8>)>>>()? {
        if codec::decode::<Vec<Fact>>(&facts)?.iter().all(|fact| ids.contains(&fact.id)) {
            run(db, "DELETE FROM chunk WHERE id = ?", [chunk])?;
        }
    }
    Ok(())
}

pub(super) fn intern(db: &Connection, key: &SessionKey) -> Result<Id> {
    if let Some(id) = read::id(db, key)? {
        return Ok(id);
    }
    run(db, "INSERT INTO session (agent, name) VALUES (?, ?)", [&key.agent, &key.id])?;
    Ok(db.last_insert_rowid())
}

/// Makes a session part of another, unless that would close a circle, or it has a parent and does not move.
fn adopt(db: &Connection, child: Id, parent: Id, moves: bool) -> Result<bool> {
    let (root, former_root) = (read::root(db, parent)?, read::root(db, child)?);
    if root == former_root || (former_root != child && !moves) {
        return Ok(false);
    }
    mark_changed(db, former_root)?;
    run(db, "UPDATE session SET parent = ? WHERE id = ?", [parent, child])?;
    run(db, "DELETE FROM summary WHERE session = ?", [child])?;
    let sql = "UPDATE session SET project = (SELECT project FROM session WHERE id = ?2) WHERE id = ?1 AND project IS NULL";
    run(db, sql, [root, child])?;
    let sql = "INSERT OR IGNORE INTO label (session, key, value) SELECT ?, key, value FROM label WHERE session = ?";
    run(db, sql, [root, child])?;
    gate::hand_over(db, child, root)?;
    for other in read::kin(db, child)? {
        kinship::join(db, root, other)?;
    }
    Ok(true)
}

pub(super) fn annotate(db: &Connection, session: Id, given: &UserAttributes) -> Result<()> {
    let mut changes = 0;
    if let Some(project) = &given.project {
        changes += run(
            db,
            "UPDATE session SET project = ?1 WHERE id = ?2 AND project IS NOT ?1",
            params![project, session],
        )?;
    }
    for (key, value) in &given.labels {
        let sql = "INSERT INTO label (session, key, value) VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET value = ?3 WHERE value != ?3";
        changes += run(db, sql, params![session, key, value])?;
    }
    if changes == 0 {
        return Ok(());
    }
    let sql = "INSERT OR IGNORE INTO role (task, session, role) SELECT task.value, ?1, lower(role.value) FROM label AS task, label AS role
               WHERE (task.session, task.key, role.session, role.key) = (?1, 'task', ?1, 'role')";
    run(db, sql, [session])?;
    mark_changed(db, session)
}

fn mark_changed(db: &Connection, session: Id) -> Result<()> {
    run(db, "UPDATE session SET revision = revision + 1, stamp = NULL WHERE id = ?", [session])
        .map(drop)
}

pub(super) fn finish(db: &Connection, session: Id) -> Result<()> {
    let sql = "UPDATE session SET finished_through = (SELECT ended_ms FROM summary WHERE session = ?1) WHERE id = ?1";
    run(db, sql, [session]).map(drop)
}

pub(super) fn summary(
    db: &Connection,
    stamp: Digest,
    key: &SessionKey,
    revision: i64,
    session: Option<&Session>,
) -> Result<()> {
    let Some(id) = read::id(db, key)? else { return Ok(()) };
    // A summary of an older revision must not replace one that another process has made of the newest.
    let sql = "UPDATE session SET stamp = iif(revision = ?2, ?3, NULL)
               WHERE id = ?1 AND parent IS NULL AND (revision = ?2 OR stamp IS NULL)";
    if run(db, sql, [id, revision, stamp.0 as i64])? == 0 {
        return Ok(());
    }
    // A REPLACE would not fire the trigger for the old row.
    run(db, "DELETE FROM summary WHERE session = ?", [id])?;
    let Some(session) = session else { return Ok(()) };
    let sql = "INSERT INTO summary (session, agent, project, revision, started_ms, ended_ms, body, model, labels, tool_calls, error_rate, cost_usd, is_cost_low)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let [calls, errors, cost] =
        ["tool_calls", "error_rate", "cost_usd"].map(|name| session.readings.value(name));
    let labels = super::browse::lines(&session.labels);
    let (started, ended, body) =
        (session.started_at.0, session.ended_at.0, codec::encode(session)?);
    run(
        db,
        sql,
        params![
            id,
            key.agent,
            session.project,
            revision,
            started,
            ended,
            body,
            session.model,
            labels,
            calls,
            errors,
            cost,
            session
                .readings
                .measure("cost_usd")
                .is_some_and(|cost| cost.basis == Some(Basis::LowerBound))
        ],
    )
    .map(drop)
}

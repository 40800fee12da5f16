//! The statements that change the store, each of which runs inside its caller's transaction.

use driftgate_model::batch::{
    Batch, FileOffset, FileProgress, Part, SourceActivity, UserAttributes,
};
use driftgate_model::gate::GateState;
use driftgate_model::{Basis, Digest, Session, SessionKey};
use rusqlite::{Connection, params};

use super::query::{Id, all, first, one, pair, run};
use super::{filter, forks, read};
use crate::rules::{self, OffsetChange, RewrittenFacts};
use crate::{Result, codec};

/// The `file` of a chunk that came from no file, or that its file no longer holds.
pub(super) const NO_FILE: Id = 0;

pub(super) fn batch(db: &Connection, batch: &Batch) -> Result<()> {
    let file = match &batch.file {
        Some(progress) => advance_offset(db, progress, &batch.parts)?,
        None => NO_FILE,
    };
    if let Some(activity) = &batch.sighting {
        source_activity(db, activity)?;
    }
    for part in &batch.parts {
        let known = read::id(db, &part.session)?;
        let session = known.map_or_else(|| id_or_insert(db, &part.session), Ok)?;
        let mut changed = false;
        if let Some(parent) = &part.part_of {
            changed |= set_parent(db, session, id_or_insert(db, parent)?, part.moves)?;
        }
        if part.replaces && file != NO_FILE {
            let sql = "DELETE FROM chunk WHERE session = ? AND file = ?";
            changed |= run(db, sql, [session, file])? > 0;
        }
        if part.packed.is_some() || !part.facts.is_empty() {
            let facts = codec::packed(part)?;
            let digest = Digest::of(&facts).0 as i64;
            let sql = "INSERT OR IGNORE INTO chunk (session, file, digest, source, facts) VALUES (?, ?, ?, ?, ?)";
            changed |= run(db, sql, (session, file, digest, batch.source.name(), facts))? > 0;
        }
        let root = read::root(db, session)?;
        changed |= forks::add_marks(db, root, &part.lineage, changed)?;
        annotate(db, root, &part.user_attributes.clone().under(&batch.user_attributes))?;
        if changed {
            mark_changed(db, root)?;
            read::forks(db, root)?.into_iter().try_for_each(|fork| mark_changed(db, fork))?;
        }
        if known.is_none() && root == session {
            save_precomputed_summary(db, session, part)?;
        }
    }
    Ok(())
}

pub(super) fn source_activity(db: &Connection, activity: &SourceActivity) -> Result<()> {
    let SourceActivity { agent, route, first_seen_at, last_seen_at, records, used } = activity;
    let sql = "INSERT INTO sighting (agent, route, first_ms, last_ms, records, used) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
               ON CONFLICT DO UPDATE SET last_ms = max(last_ms, ?4), records = records + ?5, used = used + ?6";
    let used = used.map(|used| used as i64);
    run(db, sql, (agent, route, first_seen_at.0, last_seen_at.0, *records as i64, used)).map(drop)
}

/// Saves the summary that the reader made of a new session from this part alone. That summary is
/// wrong, and is left out, if the session has a fork or an outcome.
fn save_precomputed_summary(db: &Connection, id: Id, part: &Part) -> Result<()> {
    let precomputed = part.packed.as_ref().and_then(|packed| packed.alone.as_ref());
    let Some((analysis_version, session)) = precomputed else { return Ok(()) };
    let sql = "SELECT revision FROM session WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM kin WHERE session = ?1)
               AND NOT EXISTS (SELECT 1 FROM outcome WHERE session_id = name)";
    let Some(revision) = one(db, sql, [id], first)? else { return Ok(()) };
    summary(db, *analysis_version, &part.session, revision, session.as_deref())
}

/// Applies [`rules::offset_change`], and returns the file's row id.
fn advance_offset(db: &Connection, progress: &FileProgress, parts: &[Part]) -> Result<Id> {
    let (file, stored) = file_or_insert(db, &progress.path)?;
    let change = rules::offset_change(stored.as_ref(), progress);
    if change != OffsetChange::Keep {
        run(db, "UPDATE file SET bookmark = ? WHERE id = ?", params![progress.to.0, file])?;
    }
    if change == OffsetChange::Restart {
        parts.iter().try_for_each(|part| drop_repeated(db, file, part))?;
        run(db, "UPDATE OR REPLACE chunk SET file = 0 WHERE file = ? AND file != 0", [file])?;
    }
    Ok(file)
}

/// A file's row id and stored offset. The row is created if the file is new.
pub(super) fn file_or_insert(db: &Connection, path: &str) -> Result<(Id, Option<FileOffset>)> {
    if let Some(found) = read::file(db, path)? {
        return Ok(found);
    }
    run(db, "INSERT INTO file (path) VALUES (?)", [path])?;
    Ok((db.last_insert_rowid(), None))
}

/// Deletes the chunks from a rewritten file that `part` repeats.
fn drop_repeated(db: &Connection, file: Id, part: &Part) -> Result<()> {
    let Some(session) = read::id(db, &part.session)? else { return Ok(()) };
    let rewritten = RewrittenFacts::of(part)?;
    let sql = "SELECT id, facts FROM chunk WHERE session = ? AND file = ? AND length(facts) > 0";
    for (chunk, facts) in all(db, sql, [session, file], pair::<Id, Vec<u8>>)? {
        if rewritten.repeats(&facts)? {
            run(db, "DELETE FROM chunk WHERE id = ?", [chunk])?;
        }
    }
    Ok(())
}

/// A session's row id. The row is created if the session is new.
pub(super) fn id_or_insert(db: &Connection, key: &SessionKey) -> Result<Id> {
    if let Some(id) = read::id(db, key)? {
        return Ok(id);
    }
    run(db, "INSERT INTO session (agent, name) VALUES (?, ?)", [&key.agent, &key.id])?;
    Ok(db.last_insert_rowid())
}

/// Makes `child` a subagent of `parent` if the rules allow it, and returns whether it did. The new
/// root takes over the child's attributes, halt, decisions and forks.
fn set_parent(db: &Connection, child: Id, parent: Id, moves: bool) -> Result<bool> {
    let root = read::root(db, parent)?;
    let former_root = read::root(db, child)?;
    if !rules::may_set_parent(&child, &former_root, &root, moves) {
        return Ok(false);
    }
    mark_changed(db, former_root)?;
    run(db, "UPDATE session SET parent = ? WHERE id = ?", [parent, child])?;
    run(db, "DELETE FROM summary WHERE session = ?", [child])?;
    let own = read::attributes(db, root)?;
    annotate(db, root, &rules::inherit_attributes(read::attributes(db, child)?, &own))?;
    let state_of = |session| read::gate_state(db, session).map(Option::unwrap_or_default);
    if let Some(halted) = rules::pass_halt_up(state_of(child)?, state_of(root)?) {
        gate_state(db, root, &halted)?;
    }
    run(db, "UPDATE decision SET session = ? WHERE session = ?", [root, child])?;
    for fork in read::forks(db, child)? {
        forks::link(db, root, fork)?;
    }
    Ok(true)
}

/// Saves a root's gate state unless the stored revision differs from `state`'s. Returns whether it did.
pub(super) fn gate_state(db: &Connection, root: Id, state: &GateState) -> Result<bool> {
    let sql = "INSERT INTO hold (session, revision, halt, forgiven_through, memory) VALUES (?1, ?2 + 1, ?3, ?4, ?5)
               ON CONFLICT DO UPDATE SET revision = ?2 + 1, halt = ?3, forgiven_through = ?4, memory = ?5 WHERE revision = ?2";
    let halt = state.halt.as_ref().map(codec::encode).transpose()?;
    let resumed_ms = state.resumed_at.map(|time| time.0);
    Ok(run(db, sql, params![root, state.revision, halt, resumed_ms, state.memory])? > 0)
}

/// Sets a root's project and labels, and marks it as changed if any of them is new.
pub(super) fn annotate(db: &Connection, root: Id, attributes: &UserAttributes) -> Result<()> {
    let mut changes = 0;
    if let Some(project) = &attributes.project {
        let sql = "UPDATE session SET project = ?1 WHERE id = ?2 AND project IS NOT ?1";
        changes += run(db, sql, params![project, root])?;
    }
    for (key, value) in &attributes.labels {
        let sql = "INSERT INTO label (session, key, value) VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET value = ?3 WHERE value != ?3";
        changes += run(db, sql, params![root, key, value])?;
    }
    if changes == 0 {
        return Ok(());
    }
    if let Some((task, role)) = rules::task_and_role(&read::attributes(db, root)?.labels) {
        let sql = "INSERT OR IGNORE INTO role (task, session, role) VALUES (?, ?, ?)";
        run(db, sql, params![task, root, role])?;
    }
    mark_changed(db, root)
}

/// Gives a session a new revision, and makes its summary stale.
fn mark_changed(db: &Connection, session: Id) -> Result<()> {
    let sql = "UPDATE session SET revision = revision + 1, stamp = NULL WHERE id = ?";
    run(db, sql, [session]).map(drop)
}

/// Saves the summary that was made of a root at `revision`.
pub(super) fn summary(
    db: &Connection,
    analysis_version: Digest,
    key: &SessionKey,
    revision: i64,
    session: Option<&Session>,
) -> Result<()> {
    let Some(id) = read::id(db, key)? else { return Ok(()) };
    // A summary of an older revision must not replace one that another process has made of the newest.
    let sql = "UPDATE session SET stamp = iif(revision = ?2, ?3, NULL)
               WHERE id = ?1 AND parent IS NULL AND (revision = ?2 OR stamp IS NULL)";
    if run(db, sql, [id, revision, analysis_version.0 as i64])? == 0 {
        return Ok(());
    }
    // A REPLACE would not fire the trigger for the old row.
    run(db, "DELETE FROM summary WHERE session = ?", [id])?;
    let Some(session) = session else { return Ok(()) };
    let sql = "INSERT INTO summary (session, agent, project, revision, started_ms, ended_ms, body, model, labels,
                                    tool_calls, error_rate, cost_usd, is_cost_low)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let Session { project, started_at, ended_at, model, readings, .. } = session;
    let [calls, errors, cost] =
        ["tool_calls", "error_rate", "cost_usd"].map(|it| readings.value(it));
    let is_cost_low =
        readings.measure("cost_usd").is_some_and(|it| it.basis == Some(Basis::LowerBound));
    let body = codec::encode(session)?;
    let labels = filter::label_lines(&session.labels);
    let identity = params![id, key.agent, project, revision, started_at.0, ended_at.0];
    let contents = params![body, model, labels, calls, errors, cost, is_cost_low];
    run(db, sql, &*[identity, contents].concat()).map(drop)
}

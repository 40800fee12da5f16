//! Copies another store into memory, so that one of an earlier format can be read without changing it.

use driftgate_model::gate::GateState;
use driftgate_model::{Digest, SessionKey};
use rusqlite::{Connection, params};

use super::open::SqliteStore;
use super::query::{Id, run};
use super::{outcomes, read, write};
use crate::transfer::{Export, Exported, Piece};
use crate::{Result, codec};

impl SqliteStore {
    /// A copy of `source` that lasts until it is dropped. It cannot find the forks of sessions that are
    /// added to it.
    pub fn copy_of(source: &dyn Export) -> Result<Self> {
        let mut copy = Self::in_memory()?;
        copy.writing(|db| source.export(&mut |piece| store(db, piece)))?;
        Ok(copy)
    }
}

fn store(db: &Connection, piece: Piece) -> Result<()> {
    match piece {
        Piece::Sessions(all) => all.into_iter().try_for_each(|it| session(db, it)),
        Piece::Lineage(_) => Ok(()),
        Piece::Files(all) => all.into_iter().try_for_each(|(path, offset)| {
            let values = params![offset.map(|it| it.0), write::file_or_insert(db, &path)?.0];
            run(db, "UPDATE file SET bookmark = ? WHERE id = ?", values).map(drop)
        }),
        Piece::Documents(mut all) => {
            all.sort();
            let sql = "REPLACE INTO shelf (shelf, key, document) VALUES (?, ?, CAST(? AS TEXT))";
            all.into_iter()
                .try_for_each(|(_, shelf, key, body)| run(db, sql, (shelf, key, body)).map(drop))
        }
        Piece::Decisions(all) => all.into_iter().try_for_each(|(_, key, entry)| {
            let root = read::root(db, write::id_or_insert(db, &key)?)?;
            run(db, "INSERT INTO decision (session, entry) VALUES (?, ?)", (root, entry)).map(drop)
        }),
        Piece::Outcomes(all) => all.iter().try_for_each(|(_, it)| outcomes::save(db, it)),
        Piece::SourceActivity(all) => all.iter().try_for_each(|it| write::source_activity(db, it)),
    }
}

fn session(db: &Connection, mut session: Exported) -> Result<()> {
    let id_of = |key: &SessionKey| write::id_or_insert(db, key);
    let id: Id = id_of(&session.key)?;
    let parent = session.parent.as_ref().map(id_of).transpose()?;
    // Format 1 allowed a circle of parents, and this store does not.
    let parent = parent.filter(|parent| read::root(db, *parent).is_ok_and(|root| root != id));
    let sql = "UPDATE session SET parent = ?, finished_through = ? WHERE id = ?";
    run(db, sql, (parent, session.finished_through.map(|time| time.0), id))?;
    write::annotate(db, id, &session.attributes)?;
    for (task, role) in &session.roles {
        run(
            db,
            "INSERT OR IGNORE INTO role (task, session, role) VALUES (?, ?, ?)",
            (task, id, role),
        )?;
    }
    for fork in &session.forks {
        run(db, "INSERT OR IGNORE INTO kin (session, other) VALUES (?, ?)", [id, id_of(fork)?])?;
    }
    if let Some(summary) = &session.pruned {
        run(db, "REPLACE INTO pruned VALUES (?, 0, ?)", (id, codec::encode(summary)?))?;
    }
    if let Some(state) = session.gate_state {
        write::gate_state(db, id, &GateState { revision: 0, ..state })?;
    }
    session.chunks.sort_by_key(|(number, ..)| *number);
    for (_, source, path, facts) in &session.chunks {
        let file = path.as_ref().map(|path| write::file_or_insert(db, path)).transpose()?;
        let file = file.map_or(write::NO_FILE, |(file, _)| file);
        let sql = "INSERT OR IGNORE INTO chunk (session, file, digest, source, facts) VALUES (?, ?, ?, ?, ?)";
        run(db, sql, (id, file, Digest::of(facts).0 as i64, source.name(), facts))?;
    }
    Ok(())
}

//! Hands over all that a SQLite store cannot work out again, from one snapshot and a piece at a time.

use driftgate_model::batch::{FileOffset, Source, SourceActivity, UserAttributes};
use driftgate_model::gate::Halt;
use driftgate_model::outcome::Outcome;
use driftgate_model::{Digest, Session, SessionKey, Time};
use rusqlite::{Connection, Row};

use super::SqliteStore;
use super::read::{self, Id, all, blob, key};
use crate::{Result, codec};

const BYTES_PER_PIECE: usize = 8 << 20;

/// A number that comes first in a row gives the order in which it was stored.
pub(crate) enum Piece {
    Sessions(Vec<Exported>),
    Lineage(Vec<(SessionKey, Digest)>),
    Files(Vec<(String, Option<FileOffset>)>),
    /// Each with its shelf and key.
    Documents(Vec<(u64, String, String, String)>),
    Decisions(Vec<(u64, SessionKey, Vec<u8>)>),
    Outcomes(Vec<(u64, Outcome)>),
    Sightings(Vec<SourceActivity>),
}

pub(crate) struct Exported {
    pub key: SessionKey,
    pub revision: u64,
    pub is_listed: bool,
    pub parent: Option<SessionKey>,
    pub given: UserAttributes,
    /// Each task and role.
    pub roles: Vec<(String, String)>,
    pub kin: Vec<SessionKey>,
    pub finished_through: Option<Time>,
    pub pruned: Option<Session>,
    /// Its halt, and up to when it is forgiven.
    pub standing: Option<(Option<Halt>, Option<Time>)>,
    /// Each with the path of its file.
    pub chunks: Vec<(u64, Source, Option<String>, Vec<u8>)>,
}

type Take<'a> = &'a mut dyn FnMut(Piece) -> Result<()>;

impl SqliteStore {
    pub(crate) fn export(&self, take: Take<'_>) -> Result<()> {
        self.reading(|db| {
            let number = |row: &Row<'_>, at: usize| Ok::<_, crate::Error>(row.get::<_, i64>(at)? as u64);
            let sql = "SELECT id, document FROM outcome";
            let outcome = |row: &Row<'_>| Ok((number(row, 0)?, codec::from_json(&row.get::<_, String>(1)?)?));
            pieces(db, sql, outcome, |_| 500, Piece::Outcomes, take)?;

            // Subagents first, so that whoever summarises a session meanwhile has all of it.
            let sql = "SELECT agent, name, id, revision, project, finished_through FROM session ORDER BY parent IS NULL, id DESC";
            let size = |it: &Exported| it.chunks.iter().map(|(.., facts)| facts.len()).sum::<usize>() + 500;
            pieces(db, sql, |row| session(db, row), size, Piece::Sessions, take)?;

            let sql = "SELECT agent, name, mark FROM session JOIN (SELECT mark, session FROM lineage UNION ALL
                       SELECT mark, session FROM recent_lineage UNION ALL SELECT mark, session FROM unindexed_lineage) ON session = id";
            pieces(db, sql, |row| Ok((key(row)?, Digest(number(row, 2)?))), |_| 100, Piece::Lineage, take)?;

            let sql = "SELECT id, shelf, key, document FROM shelf";
            let document = |row: &Row<'_>| Ok((number(row, 0)?, row.get(1)?, row.get(2)?, row.get(3)?));
            pieces(db, sql, document, |it: &(_, _, _, String)| it.3.len(), Piece::Documents, take)?;

            let sql = "SELECT agent, name, decision.id, entry FROM decision JOIN session ON session.id = session";
            pieces(db, sql, |row| Ok((number(row, 2)?, key(row)?, row.get(3)?)), |_| 500, Piece::Decisions, take)?;

            let file = |row: &Row<'_>| Ok((row.get(0)?, row.get::<_, Option<_>>(1)?.map(FileOffset)));
            pieces(db, "SELECT path, bookmark FROM file", file, |_| 1000, Piece::Files, take)?;
            take(Piece::Sightings(read::source_activity(db)?))
        })
    }
}

fn pieces<T>(
    db: &Connection,
    sql: &str,
    read: impl Fn(&Row<'_>) -> Result<T>,
    size: impl Fn(&T) -> usize,
    piece: fn(Vec<T>) -> Piece,
    take: Take<'_>,
) -> Result<()> {
    let (mut query, mut rows, mut bytes) = (db.prepare(sql)?, Vec::new(), 0);
    for row in query.query_and_then([], read)? {
        let row = row?;
        bytes += size(&row);
        rows.push(row);
        if bytes >= BYTES_PER_PIECE {
            take(piece(std::mem::take(&mut rows)))?;
            bytes = 0;
        }
    }
    take(piece(rows))
}

fn session(db: &Connection, row: &Row<'_>) -> Result<Exported> {
    let id: [Id; 1] = [row.get(2)?];
    let pairs = |sql| all(db, sql, id, |row| Ok(<(String, String)>::try_from(row)?));
    let standing = |row: &Row<'_>| {
        let halt =
            row.get::<_, Option<Vec<u8>>>(0)?.map(|halt| codec::decode(&halt)).transpose()?;
        Ok((halt, row.get::<_, Option<i64>>(1)?.map(Time)))
    };
    let chunk = |row: &Row<'_>| {
        Ok((
            row.get::<_, i64>(0)? as u64,
            read::source(row, 1)?,
            row.get(2)?,
            blob(row, 3)?.to_vec(),
        ))
    };
    let labels = pairs("SELECT key, value FROM label WHERE session = ?")?.into_iter().collect();
    Ok(Exported {
        key: key(row)?,
        revision: row.get::<_, i64>(3)? as u64,
        is_listed: read::one(db, "SELECT 1 FROM summary WHERE session = ?", id, |_| Ok(()))?
            .is_some(),
        parent: read::one(
            db,
            "SELECT agent, name FROM session WHERE id = (SELECT parent FROM session WHERE id = ?)",
            id,
            key,
        )?,
        given: UserAttributes { project: row.get(4)?, labels },
        roles: pairs("SELECT task, role FROM role WHERE session = ?")?,
        kin: all(
            db,
            "SELECT agent, name FROM kin JOIN session ON id = other WHERE session = ?",
            id,
            key,
        )?,
        finished_through: row.get::<_, Option<i64>>(5)?.map(Time),
        pruned: read::pruned(db, id[0])?,
        standing: read::one(
            db,
            "SELECT halt, forgiven_through FROM hold WHERE session = ?",
            id,
            standing,
        )?,
        chunks: all(
            db,
            "SELECT chunk.id, source, path, facts FROM chunk LEFT JOIN file ON file.id = file WHERE session = ?",
            id,
            chunk,
        )?,
    })
}

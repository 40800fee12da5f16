//! Reads everything in a SQLite store that cannot be computed again, for a copy into ClickHouse.

use driftgate_model::batch::FileOffset;
use driftgate_model::{Digest, Time};
use rusqlite::{Connection, Row};

use super::open::SqliteStore;
use super::query::{Id, all, first, key, one, pair, source};
use super::read;
use crate::transfer::{Export, Exported, Piece, Take};
use crate::{Result, codec};

const BYTES_PER_PIECE: usize = 8 << 20;

impl Export for SqliteStore {
    /// All pieces come from one snapshot.
    fn export(&self, take: Take<'_>) -> Result<()> {
        self.reading(|db| {
            let sql = "SELECT id, document FROM outcome";
            let outcome = |row: &Row<'_>| Ok((number(row, 0)?, codec::from_json(&row.get::<_, String>(1)?)?));
            pieces(db, sql, outcome, |_| 500, Piece::Outcomes, take)?;

            // Subagents come first, so that a root is complete as soon as it arrives.
            let sql = "SELECT agent, name, id, revision, finished_through FROM session ORDER BY parent IS NULL, id DESC";
            let size = |it: &Exported| it.chunks.iter().map(|(.., facts)| facts.len()).sum::<usize>() + 500;
            pieces(db, sql, |row| session(db, row), size, Piece::Sessions, take)?;

            let sql = "SELECT agent, name, mark FROM session JOIN (SELECT mark, session FROM lineage UNION ALL
                       SELECT mark, session FROM recent_lineage UNION ALL SELECT mark, session FROM unindexed_lineage) ON session = id";
            pieces(db, sql, |row| Ok((key(row)?, Digest(number(row, 2)?))), |_| 100, Piece::Lineage, take)?;

            let sql = "SELECT id, shelf, key, CAST(document AS BLOB) FROM shelf";
            let document = |row: &Row<'_>| Ok((number(row, 0)?, row.get(1)?, row.get(2)?, row.get(3)?));
            pieces(db, sql, document, |it: &(_, _, _, Vec<u8>)| it.3.len(), Piece::Documents, take)?;

            let sql = "SELECT agent, name, decision.id, entry FROM decision JOIN session ON session.id = session";
            pieces(db, sql, |row| Ok((number(row, 2)?, key(row)?, row.get(3)?)), |_| 500, Piece::Decisions, take)?;

            let file = |row: &Row<'_>| Ok((row.get(0)?, row.get::<_, Option<_>>(1)?.map(FileOffset)));
            pieces(db, "SELECT path, bookmark FROM file", file, |_| 1000, Piece::Files, take)?;
            take(Piece::SourceActivity(read::source_activity(db)?))
        })
    }
}

/// Runs a query, and passes its rows to `take` in pieces. `size` estimates a row's bytes.
fn pieces<T>(
    db: &Connection,
    sql: &str,
    read: impl Fn(&Row<'_>) -> Result<T>,
    size: impl Fn(&T) -> usize,
    piece: fn(Vec<T>) -> Piece,
    take: Take<'_>,
) -> Result<()> {
    let mut query = db.prepare(sql)?;
    let mut rows = Vec::new();
    let mut bytes = 0;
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

fn number(row: &Row<'_>, column: usize) -> Result<u64> {
    Ok(row.get::<_, i64>(column)? as u64)
}

fn session(db: &Connection, row: &Row<'_>) -> Result<Exported> {
    let id: Id = row.get(2)?;
    let is_listed = "SELECT 1 FROM summary WHERE session = ?";
    let parent =
        "SELECT agent, name FROM session WHERE id = (SELECT parent FROM session WHERE id = ?)";
    let forks = "SELECT agent, name FROM kin JOIN session ON id = other WHERE session = ?";
    let chunks = "SELECT chunk.id, source, path, facts FROM chunk LEFT JOIN file ON file.id = file WHERE session = ?";
    let chunk = |row: &Row<'_>| Ok((number(row, 0)?, source(row, 1)?, row.get(2)?, row.get(3)?));
    Ok(Exported {
        key: key(row)?,
        revision: number(row, 3)?,
        is_listed: one(db, is_listed, [id], first::<i64>)?.is_some(),
        parent: one(db, parent, [id], key)?,
        attributes: read::attributes(db, id)?,
        roles: all(db, "SELECT task, role FROM role WHERE session = ?", [id], pair)?,
        forks: all(db, forks, [id], key)?,
        finished_through: row.get::<_, Option<i64>>(4)?.map(Time),
        pruned: read::pruned(db, id)?,
        gate_state: read::gate_state(db, id)?,
        chunks: all(db, chunks, [id], chunk)?,
    })
}

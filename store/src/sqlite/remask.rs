//! Masks the secrets that an earlier release stored in SQLite, in short transactions so that the
//! gate can write in between.

use driftgate_model::Digest;
use rusqlite::{Connection, params};

use super::open::SqliteStore;
use super::query::{Id, all, blob, first, one, run, source};
use crate::{Masks, Result};

const CHUNKS_PER_WRITE: i64 = 50;

impl SqliteStore {
    /// Masks the secrets in what an earlier release stored, unless that has been done. It can be
    /// interrupted and called again.
    pub fn remask(&mut self, masks: &Masks) -> Result<()> {
        if progress(&self.connection)?.is_none() {
            return Ok(());
        }
        while self.writing(|db| mask_next_chunks(db, masks))? {
            // Without a pause, this loop would take the lock again before a waiting hook has woken.
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        self.writing(|db| {
            rewrite(db, ("hold", "halt", "BLOB"), |halt| masks.halt(halt))?;
            rewrite(db, ("hold", "memory", "BLOB"), |memory| Ok((masks.memory)(memory)))?;
            rewrite(db, ("decision", "entry", "BLOB"), |entry| masks.decision(entry))?;
            rewrite(db, ("shelf", "document", "TEXT"), |json| masks.document(json))?;
            rewrite(db, ("outcome", "document", "TEXT"), |json| masks.document(json))
        })?;
        // The old bytes are still in free pages, and then in the write-ahead log.
        let sql = "VACUUM; DELETE FROM remasking; PRAGMA wal_checkpoint(TRUNCATE)";
        Ok(self.connection.execute_batch(sql)?)
    }
}

/// The id of the last chunk that has been masked, or `None` if no work is left.
fn progress(db: &Connection) -> Result<Option<Id>> {
    one(db, "SELECT after_chunk FROM remasking", [], first)
}

/// Masks a few more chunks, and returns whether any may be left.
fn mask_next_chunks(db: &Connection, masks: &Masks) -> Result<bool> {
    let Some(after) = progress(db)? else { return Ok(false) };
    let sql = "SELECT id, source, facts FROM chunk WHERE id > ? AND length(facts) > 0 ORDER BY id LIMIT ?";
    let chunks = all(db, sql, [after, CHUNKS_PER_WRITE], |row| {
        Ok((first::<Id>(row)?, masks.facts(blob(row, 2)?, source(row, 1)?)?))
    })?;
    for (id, facts) in &chunks {
        let sql =
            "UPDATE OR REPLACE chunk SET facts = ?2, digest = ?3 WHERE id = ?1 AND facts != ?2";
        run(db, sql, params![id, facts, Digest::of(facts).0 as i64])?;
        run(db, "UPDATE remasking SET after_chunk = ?", [id])?;
    }
    Ok(chunks.len() as i64 == CHUNKS_PER_WRITE)
}

/// Masks one column of a table, whose SQL type is `kind`.
fn rewrite(
    db: &Connection,
    (table, column, kind): (&str, &str, &str),
    mask: impl Fn(&[u8]) -> Result<Vec<u8>>,
) -> Result<()> {
    let sql =
        format!("SELECT rowid, CAST({column} AS BLOB) FROM {table} WHERE length({column}) > 0");
    let changed = all(db, &sql, [], |row| {
        let id: Id = row.get(0)?;
        let stored = blob(row, 1)?;
        let masked = mask(stored)?;
        Ok((masked != stored).then_some((id, masked)))
    })?;
    let sql = format!("UPDATE {table} SET {column} = CAST(?2 AS {kind}) WHERE rowid = ?1");
    changed.into_iter().flatten().try_for_each(|row| run(db, &sql, row).map(drop))
}

//! Finds the sessions that may share history, by the marks that they have, hold or seek.

use std::collections::BTreeSet;

use driftgate_model::batch::Lineage;
use rusqlite::Connection;

use super::Sieve;
use super::read::{self, Id};
use super::write::run;
use crate::Result;

/// About 70 pages of them.
const MAX_RECENT_MARKS: i64 = 16_000;

/// Records a session's marks, and says whether that revealed new kin. `is_new` is false for a resent batch.
pub(super) fn relate(
    db: &Connection,
    session: Id,
    marks: &[Lineage],
    is_new: bool,
    sieve: &mut Sieve,
) -> Result<bool> {
    if marks.is_empty() {
        return Ok(false);
    }
    let mut index =
        db.prepare_cached("INSERT OR IGNORE INTO recent_lineage (mark, session) VALUES (?, ?)")?;
    let mut append =
        db.prepare_cached("INSERT INTO unindexed_lineage (mark, session) VALUES (?, ?)")?;
    // A proxy may give the same id in every session. Then the newest are the likely kin.
    let mut find = db.prepare_cached(
        "SELECT session FROM recent_lineage WHERE mark = ?1 UNION ALL SELECT session FROM lineage WHERE mark = ?1
         ORDER BY session DESC LIMIT 256",
    )?;
    let mut kin = BTreeSet::<Id>::new();
    for mark in marks {
        // A mark is held with its last bit clear, and sought with it set.
        let (wanted, may_reveal_kin) = match *mark {
            Lineage::Shared(mark) => {
                (mark.0, index.execute([mark.0 as i64, session])? > 0 && !sieve.add(mark.0))
            }
            Lineage::Holding(mark) => {
                (mark.0 | 1, is_new && append.execute([(mark.0 & !1) as i64, session])? > 0)
            }
            Lineage::Seeking(mark) => {
                index_held_marks(db)?;
                (mark.0 & !1, index.execute([(mark.0 | 1) as i64, session])? > 0)
            }
        };
        if may_reveal_kin {
            for other in find.query_map([wanted as i64], |row| row.get(0))? {
                kin.insert(other?);
            }
        }
    }
    kin.into_iter().try_fold(false, |found, other| Ok(join(db, session, other)? || found))
}

/// Indexing a random key costs a page of disk, more than all else that a span needs. So it waits for a seeker.
fn index_held_marks(db: &Connection) -> Result<()> {
    run(
        db,
        "INSERT OR IGNORE INTO lineage (mark, session) SELECT mark, session FROM unindexed_lineage ORDER BY mark",
        [],
    )?;
    run(db, "DELETE FROM unindexed_lineage", []).map(drop)
}

/// Moves the recent marks in with the others, once they are enough to share the pages that this writes.
pub(super) fn file_recent_marks(db: &Connection, sieve: &mut Sieve) -> Result<()> {
    let recent: Option<i64> =
        read::one(db, "SELECT count(*) FROM recent_lineage", [], read::first)?;
    if recent > Some(MAX_RECENT_MARKS) {
        run(db, "INSERT OR IGNORE INTO lineage SELECT * FROM recent_lineage", [])?;
        run(db, "DELETE FROM recent_lineage", [])?;
        sieve.learn(db)?;
    }
    Ok(())
}

/// Makes two sessions kin, and says whether they were not before.
pub(super) fn join(db: &Connection, session: Id, other: Id) -> Result<bool> {
    let other = read::root(db, other)?;
    Ok(other != session
        && run(
            db,
            "INSERT OR IGNORE INTO kin (session, other) VALUES (?1, ?2), (?2, ?1)",
            [session, other],
        )? > 0)
}

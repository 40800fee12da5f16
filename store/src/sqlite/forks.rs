//! Finds a session's forks by the lineage marks that they have in common.
//!
//! Marks are random numbers, so adding one to a large index costs a page of disk. They are therefore
//! kept in three tables: `lineage` is the large index, `recent_lineage` is a small one that is merged
//! into it in bulk, and `unindexed_lineage` lists held marks until some session seeks one.

use std::collections::BTreeSet;

use driftgate_model::batch::Lineage;
use rusqlite::Connection;

use super::query::{Id, first, one, run};
use super::read;
use crate::Result;
use crate::rules::{self, MAX_FORKS_PER_MARK};

/// This many marks fill about 70 pages.
const MAX_RECENT_MARKS: i64 = 16_000;

/// Stores a root's marks, and returns whether they revealed a new fork. `is_new` is false for a batch
/// that was stored before.
pub(super) fn add_marks(
    db: &Connection,
    root: Id,
    marks: &[Lineage],
    is_new: bool,
) -> Result<bool> {
    if marks.is_empty() {
        return Ok(false);
    }
    let mut index =
        db.prepare_cached("INSERT OR IGNORE INTO recent_lineage (mark, session) VALUES (?, ?)")?;
    let mut append =
        db.prepare_cached("INSERT INTO unindexed_lineage (mark, session) VALUES (?, ?)")?;
    let mut find = db.prepare_cached(&format!(
        "SELECT session FROM recent_lineage WHERE mark = ?1 UNION ALL SELECT session FROM lineage WHERE mark = ?1
         ORDER BY session DESC LIMIT {MAX_FORKS_PER_MARK}"
    ))?;
    let mut forks = BTreeSet::<Id>::new();
    for &mark in marks {
        let keys = rules::fork_keys(mark);
        let row = [keys.stored as i64, root];
        let added = match mark {
            Lineage::Shared(_) => index.execute(row)?,
            Lineage::Holding(_) if is_new => append.execute(row)?,
            Lineage::Holding(_) => 0,
            Lineage::Seeking(_) => {
                move_to_index(db, "unindexed_lineage")?;
                index.execute(row)?
            }
        };
        if added > 0 {
            for other in find.query_map([keys.matches as i64], |row| row.get(0))? {
                forks.insert(other?);
            }
        }
    }
    let mut has_new_fork = false;
    for other in forks {
        has_new_fork |= link(db, root, other)?;
    }
    Ok(has_new_fork)
}

/// Merges the recent marks into the large index, once there are enough of them to share its pages.
pub(super) fn merge_recent_marks(db: &Connection) -> Result<()> {
    let recent: Option<i64> = one(db, "SELECT count(*) FROM recent_lineage", [], first)?;
    if recent > Some(MAX_RECENT_MARKS) { move_to_index(db, "recent_lineage") } else { Ok(()) }
}

fn move_to_index(db: &Connection, table: &str) -> Result<()> {
    let sql =
        format!("INSERT OR IGNORE INTO lineage SELECT mark, session FROM {table} ORDER BY mark");
    run(db, &sql, [])?;
    run(db, &format!("DELETE FROM {table}"), []).map(drop)
}

/// Records `root` and the root of `other` as forks of each other, and returns whether that is new.
pub(super) fn link(db: &Connection, root: Id, other: Id) -> Result<bool> {
    let other = read::root(db, other)?;
    let sql = "INSERT OR IGNORE INTO kin (session, other) VALUES (?1, ?2), (?2, ?1)";
    Ok(other != root && run(db, sql, [root, other])? > 0)
}

//! Prunes and backs up a SQLite store, while others use it.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rusqlite::Connection;

use super::open::{self, SqliteStore};
use super::query::{Id, all, first, one, run};
use super::read;
use crate::{Error, Pruning, Result};

/// A transaction prunes only this many sessions, so that a waiting hook gets the lock in time.
const SESSIONS_PER_WRITE: usize = 100;

/// Selects the sessions to prune, given the analysis version and the cut-off time. A session is
/// measured against its forks, so it stays for as long as one of them is recent.
const IS_DUE: &str = "
    FROM session JOIN summary ON summary.session = session.id LEFT JOIN pruned ON pruned.session = session.id
    WHERE stamp = ?1 AND ended_ms > 0 AND ended_ms < ?2 AND pruned.revision IS NOT session.revision
    AND NOT EXISTS (SELECT 1 FROM kin JOIN summary AS other ON other.session = kin.other
                    WHERE kin.session = session.id AND other.ended_ms >= ?2)";

pub(super) fn prune(store: &mut SqliteStore, pruning: Pruning) -> Result<usize> {
    let analysis_version = pruning.analysis_version.0 as i64;
    let sql = format!("SELECT id {IS_DUE}");
    let due: Vec<Id> = all(&store.connection, &sql, [analysis_version, pruning.before.0], first)?;
    let mut pruned = 0;
    if pruning.dry_run {
        for root in due {
            pruned += usize::from(store.reading(|db| has_facts(db, &read::tree(db, root)?))?);
        }
        return Ok(pruned);
    }
    // This checks again that the session is due, as it may have changed since the query above.
    let keep_summary = format!(
        "REPLACE INTO pruned SELECT id, session.revision, summary.body {IS_DUE} AND id = ?3"
    );
    let mut members = Vec::new();
    for roots in due.chunks(SESSIONS_PER_WRITE) {
        store.writing(|db| {
            for &root in roots {
                if run(db, &keep_summary, [analysis_version, pruning.before.0, root])? > 0 {
                    let tree = read::tree(db, root)?;
                    pruned += usize::from(has_facts(db, &tree)?);
                    tree.iter().try_for_each(|member| drop_facts(db, *member))?;
                    members.extend(tree);
                }
            }
            Ok(())
        })?;
    }
    if !members.is_empty() {
        store.writing(|db| drop_marks(db, &members))?;
    }
    Ok(pruned)
}

fn has_facts(db: &Connection, tree: &[Id]) -> Result<bool> {
    let sql = "SELECT 1 FROM chunk WHERE session = ? AND length(facts) > 0 LIMIT 1";
    for member in tree {
        if one(db, sql, [member], first::<i64>)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Deletes a session's facts and gate memory. One empty chunk stays for each file, to record that
/// the file holds the session.
fn drop_facts(db: &Connection, session: Id) -> Result<()> {
    let sql = "DELETE FROM chunk WHERE session = ?1
               AND id NOT IN (SELECT min(id) FROM chunk WHERE session = ?1 AND file != 0 GROUP BY file)";
    run(db, sql, [session])?;
    run(db, "UPDATE chunk SET facts = x'', digest = 0 WHERE session = ?", [session])?;
    run(db, "UPDATE hold SET memory = x'', revision = revision + 1 WHERE session = ?", [session])
        .map(drop)
}

/// Deletes the sessions' lineage marks. The tables have no index by session, so this scans each
/// once.
fn drop_marks(db: &Connection, sessions: &[Id]) -> Result<()> {
    let sessions = crate::codec::to_json(&sessions)?;
    ["lineage", "recent_lineage", "unindexed_lineage"].iter().try_for_each(|table| {
        let sql = format!("DELETE FROM {table} WHERE session IN (SELECT value FROM json_each(?))");
        run(db, &sql, [&sessions]).map(drop)
    })
}

impl SqliteStore {
    /// Writes a snapshot of the store to a new file, which gets its name only once it is complete.
    pub fn back_up(&self, to: &Path) -> Result<()> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::Refused(format!("cannot back up to {}: {cause}", to.display()))
        };
        if to.symlink_metadata().is_ok() {
            return Err(failed(&"it exists; name a new file"));
        }
        let partial = to.with_added_extension(format!("{}.partial", std::process::id()));
        let name = partial.to_str().ok_or_else(|| failed(&"its name is not UTF-8"))?;
        open::create_privately(&partial).map_err(|cause| failed(&cause))?;
        let write = || {
            self.connection.execute("VACUUM INTO ?", [name]).map_err(io::Error::other)?;
            File::open(&partial)?.sync_all()?;
            fs::rename(&partial, to)
        };
        write().map_err(|cause| failed(&cause)).inspect_err(|_| drop(fs::remove_file(&partial)))
    }
}

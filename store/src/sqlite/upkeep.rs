//! Prunes and backs up a SQLite store, while others use it.

use std::fs::File;
use std::path::Path;

use rusqlite::{Connection, params};

use super::read::{self, Id, all, first};
use super::write::run;
use super::{SqliteStore, open};
use crate::{Error, Pruning, Result};

/// Few enough that the gate gets its turn in time.
const SESSIONS_PER_WRITE: usize = 100;

/// A fork is measured against its kin, so they go together or not at all.
const IS_DUE: &str = "
    FROM session JOIN summary ON summary.session = session.id LEFT JOIN pruned ON pruned.session = session.id
    WHERE stamp = ?1 AND ended_ms > 0 AND ended_ms < ?2 AND pruned.revision IS NOT session.revision
    AND NOT EXISTS (SELECT 1 FROM kin JOIN summary AS other ON other.session = kin.other
                    WHERE kin.session = session.id AND other.ended_ms >= ?2)";

pub(super) fn prune(
    store: &mut SqliteStore,
    Pruning { before, stamp, dry_run }: Pruning,
) -> Result<usize> {
    let terms = [stamp.0 as i64, before.0];
    let due: Vec<Id> = all(&store.connection, &format!("SELECT id {IS_DUE}"), terms, first)?;
    let (mut pruned, mut members) = (0, Vec::new());
    for some in due.chunks(SESSIONS_PER_WRITE) {
        store.writing(|db| {
            for &root in some {
                let tree = read::tree(db, root)?;
                let has_events = has_events(db, &tree)?;
                let sql = format!("REPLACE INTO pruned SELECT id, session.revision, summary.body {IS_DUE} AND id = ?3");
                if dry_run {
                    pruned += usize::from(has_events);
                } else if run(db, &sql, params![terms[0], terms[1], root])? > 0 {
                    tree.iter().try_for_each(|member| drop_events(db, *member))?;
                    pruned += usize::from(has_events);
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

fn has_events(db: &Connection, tree: &[Id]) -> Result<bool> {
    let sql = "SELECT 1 FROM chunk WHERE session = ? AND length(facts) > 0 LIMIT 1";
    tree.iter().try_fold(false, |found, member| {
        Ok(found || !all::<i64>(db, sql, [member], first)?.is_empty())
    })
}

/// One empty chunk stays for each file, to say which sessions that holds.
fn drop_events(db: &Connection, session: Id) -> Result<()> {
    let sql = "DELETE FROM chunk WHERE session = ?1
               AND id NOT IN (SELECT min(id) FROM chunk WHERE session = ?1 AND file != 0 GROUP BY file)";
    run(db, sql, [session])?;
    run(db, "UPDATE chunk SET facts = x'', digest = 0 WHERE session = ?", [session])?;
    run(db, "UPDATE hold SET memory = x'', revision = revision + 1 WHERE session = ?", [session])
        .map(drop)
}

/// These tables have no index by session, so they are gone through once.
fn drop_marks(db: &Connection, sessions: &[Id]) -> Result<()> {
    let sessions = crate::codec::to_json(&sessions)?;
    ["lineage", "recent_lineage", "unindexed_lineage"].iter().try_for_each(|table| {
        let sql = format!("DELETE FROM {table} WHERE session IN (SELECT value FROM json_each(?))");
        run(db, &sql, [&sessions]).map(drop)
    })
}

impl SqliteStore {
    /// Writes the store as it is at one moment to a new file, which gets its name only once it is whole.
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
        let written =
            self.connection.execute("VACUUM INTO ?", [name]).map_err(|cause| failed(&cause));
        let done = written.and_then(|_| {
            let kept = File::open(&partial).and_then(|file| file.sync_all());
            kept.and_then(|()| std::fs::rename(&partial, to)).map_err(|cause| failed(&cause))
        });
        done.inspect_err(|_| drop(std::fs::remove_file(&partial)))
    }
}

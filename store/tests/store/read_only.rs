//! What a SQLite store that is opened read-only must do.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use driftgate_model::Time;
use driftgate_store::{Error, GateStore, Pruning, SqliteStore, Store};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::support::*;

/// A store with one fact and its summary. They are only in the WAL until the writer is dropped.
fn written() -> (TempDir, PathBuf, SqliteStore) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let mut writer = SqliteStore::open(&path).unwrap();
    writer.write(&[batch(part("a", 1))]).unwrap();
    refresh(&mut writer);
    (folder, path, writer)
}

fn facts_in(path: &Path) -> Vec<u64> {
    fact_ids(&SqliteStore::open_read_only(path).unwrap(), "a")
}

#[test]
fn it_follows_a_later_writer_and_refuses_to_write() {
    let (_folder, path, writer) = written();
    drop(writer);
    let before = fs::read(&path).unwrap();
    let mut reader = SqliteStore::open_read_only(&path).unwrap();
    assert!(reader.write(&[batch(part("a", 9))]).is_err());
    let pruning = Pruning { before: Time(5), analysis_version: ANALYSIS_VERSION, dry_run: true };
    assert_eq!(reader.prune(pruning).unwrap(), 1);
    assert_eq!(fs::read(&path).unwrap(), before);
    SqliteStore::open(&path).unwrap().write(&[batch(part("a", 2))]).unwrap();
    assert_eq!(fact_ids(&reader, "a"), [1, 2]);
}

#[test]
fn it_does_not_wait_for_a_writer_s_transaction() {
    let (_folder, path, _writer) = written();
    let locker = Connection::open(&path).unwrap();
    locker.execute_batch("BEGIN EXCLUSIVE; DELETE FROM chunk").unwrap();
    let start = Instant::now();
    assert_eq!(facts_in(&path), [1]);
    assert!(start.elapsed() < Duration::from_secs(5));
}

#[test]
fn it_leaves_nothing_beside_a_read_only_file() {
    let (folder, path, writer) = written();
    drop(writer);
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    assert_eq!(facts_in(&path), [1]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

/// A dangling link in its place stops even root from creating the `-shm` file, as a read-only folder
/// or a full disk would.
#[cfg(unix)]
#[test]
fn it_reads_every_commit_where_the_shared_memory_file_cannot_be_made() {
    for has_wal in [true, false] {
        let (folder, path, writer) = written();
        let file = |name: &str| folder.path().join(name);
        if has_wal {
            fs::copy(file("store.db-wal"), file("copy.db-wal")).unwrap();
        } else {
            drop(writer);
        }
        fs::copy(&path, file("copy.db")).unwrap();
        std::os::unix::fs::symlink(file("missing/shm"), file("copy.db-shm")).unwrap();
        let contents =
            || ["copy.db", "copy.db-wal"].map(|name| fs::read(file(name)).unwrap_or_default());
        let before = contents();
        assert_eq!(facts_in(&file("copy.db")), [1]);
        assert!(contents() == before);
    }
}

#[test]
fn an_older_store_is_migrated_only_in_memory() {
    let (_folder, path, writer) = written();
    drop(writer);
    let undo = "DROP TABLE remasking; DROP INDEX summary_by_end; DROP INDEX summary_by_start;
                ALTER TABLE summary_group RENAME COLUMN revision TO unused; PRAGMA user_version = 7";
    Connection::open(&path).unwrap().execute_batch(undo).unwrap();
    let before = fs::read(&path).unwrap();
    assert_eq!(facts_in(&path), [1]);
    assert!(SqliteStore::open_for_halts(&path).unwrap().gate_state(&key("a")).is_ok());
    assert!(fs::read(&path).unwrap() == before);
}

#[test]
fn a_missing_file_is_not_created_and_another_program_s_file_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    assert!(matches!(SqliteStore::open_read_only(&path), Err(Error::Open { .. })));
    assert!(!path.exists());
    fs::write(&path, "some notes, long enough to be taken for a header of a database").unwrap();
    assert!(matches!(SqliteStore::open_read_only(&path), Err(Error::Foreign { .. })));
}

//! What the SQLite file must be.

use driftgate_model::batch::{Lineage, Packed, Part};
use driftgate_model::outcome::Outcome;
use driftgate_model::{Digest, Session};
use driftgate_store::{Collection, Error, JudgingStore, Lookup, OutcomeStore, SqliteStore, Store};

use crate::support::*;

#[cfg(unix)]
#[test]
fn the_file_is_in_wal_mode_and_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let mut store = SqliteStore::open(&folder.path().join("new/store.db")).unwrap();
    store.write(&[batch(part("a", 1))]).unwrap();
    let mode = |name| folder.path().join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        ["new", "new/store.db", "new/store.db-wal", "new/store.db-shm"].map(mode),
        [0o700, 0o600, 0o600, 0o600]
    );
}

#[test]
fn a_file_that_is_not_ours_or_is_newer_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [text, other, newer] = ["text", "other", "newer"].map(|name| folder.path().join(name));
    std::fs::write(&text, "some notes, long enough to be taken for a header of a database")
        .unwrap();
    rusqlite::Connection::open(&other).unwrap().execute_batch("CREATE TABLE theirs (x)").unwrap();
    drop(SqliteStore::open(&newer).unwrap());
    rusqlite::Connection::open(&newer).unwrap().pragma_update(None, "user_version", 99).unwrap();

    let refusal = |path: &std::path::Path| {
        let before = std::fs::read(path).unwrap();
        let error = SqliteStore::open(path).err().unwrap();
        assert_eq!(std::fs::read(path).unwrap(), before);
        error
    };
    assert!(matches!(
        [refusal(&text), refusal(&other)],
        [Error::Foreign { .. }, Error::Foreign { .. }]
    ));
    assert!(matches!(refusal(&newer), Error::Newer { found: 99, .. }));
}

#[test]
fn a_batch_written_again_leaves_its_summary_current() {
    let mut store = SqliteStore::in_memory().unwrap();
    store.write(&[batch(part("a", 1))]).unwrap();
    refresh(&mut store);
    store.write(&[batch(part("a", 1))]).unwrap();
    assert!(stale(&store).is_empty());
}

#[test]
fn the_log_shrinks_again_after_a_reader_has_let_it_grow() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let mut store = SqliteStore::open(&path).unwrap();
    let mut put = |megabytes: usize| {
        let document = Some("x".repeat(megabytes << 20));
        store.change_documents(&[(Collection("pins"), "k".into(), document)]).unwrap();
        folder.path().join("store.db-wal").metadata().unwrap().len() >> 20
    };
    let reader = rusqlite::Connection::open(&path).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM shelf").unwrap();
    assert!(put(30) >= 30);
    reader.execute_batch("COMMIT").unwrap();
    put(0);
    assert_eq!(put(0), 20);
}

#[test]
fn a_reader_s_own_summary_is_kept_only_for_a_session_that_has_nothing_else() {
    let packed = |id: &str, fact: u64, mark: u64| {
        let bytes = driftgate_store::pack(&part(id, fact).facts).unwrap();
        let session = Box::new(Session { key: key(id), ..Session::default() });
        let packed = Some(Packed { bytes, alone: Some((ANALYSIS_VERSION, Some(session))) });
        batch(Part { packed, lineage: vec![Lineage::Shared(Digest(mark))], ..Part::new(key(id)) })
    };
    let mut store = SqliteStore::in_memory().unwrap();
    let outcome =
        Outcome { session_id: Some("graded".into()), passed: Some(true), ..Outcome::default() };
    store.save_outcomes(&[outcome]).unwrap();
    let known = [
        packed("alone", 1, 1),
        packed("graded", 2, 2),
        packed("grown", 3, 3),
        packed("original", 4, 4),
    ];
    store.write(&known).unwrap();
    store.write(&[packed("grown", 5, 5), packed("fork", 6, 4)]).unwrap();
    let mut stale = store.find(Lookup::Stale(ANALYSIS_VERSION)).unwrap();
    stale.sort();
    assert_eq!(stale, ["fork", "graded", "grown", "original"].map(key));
    assert!(store.summary(&key("alone")).unwrap().is_some());
    assert_eq!(fact_ids(&store, "grown"), [3, 5]);
}

#[test]
fn forks_are_found_during_a_large_ingest_though_another_process_wrote_the_original() {
    let marked = |id: &str, marks: std::ops::Range<u64>| {
        let lineage = marks.map(|mark| Lineage::Shared(Digest::of(mark.to_string()))).collect();
        [batch(Part { lineage, ..part(id, 1) })]
    };
    let forks = |store: &SqliteStore, id: &str| -> Vec<String> {
        store.record(&key(id)).unwrap().unwrap().forks.into_iter().map(|(key, _)| key.id).collect()
    };
    for marks in [20_000, 60_000] {
        let folder = tempfile::tempdir().unwrap();
        let [mut store, mut other] =
            [(); 2].map(|()| SqliteStore::open(&folder.path().join("store.db")).unwrap());
        store.write(&marked("long", 100..marks)).unwrap();
        store.write(&marked("later", 0..1)).unwrap();
        for mark in (100..marks).step_by(997) {
            let id = format!("fork {mark}");
            store.write(&marked(&id, mark..mark + 1)).unwrap();
            assert_eq!(forks(&store, &id), ["long"]);
        }
        store.write(&marked("fork of later", 0..1)).unwrap();
        assert_eq!(forks(&store, "fork of later"), ["later"]);
        other.write(&marked("theirs", 1..2)).unwrap();
        store.write(&marked("fork of theirs", 1..2)).unwrap();
        assert_eq!(forks(&store, "fork of theirs"), ["theirs"]);
    }
}

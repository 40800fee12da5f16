//! What any store must do, and what the SQLite file must be.

#![allow(clippy::unwrap_used)]

use driftgate_model::batch::{Batch, Bookmark, FileProgress, Given, Lineage, Packed, Part, Source};
use driftgate_model::fact::{Fact, FactKind};
use driftgate_model::gate::{Action, Entry, Halt, Hold};
use driftgate_model::outcome::Outcome;
use driftgate_model::{Digest, Session, SessionKey, Time};
use driftgate_store::{Error, GateStore, OutcomeStore, SqliteStore, Store, Summary};

const STAMP: Digest = Digest(7);

fn key(id: &str) -> SessionKey {
    SessionKey::new("pi", id)
}

fn part(id: &str, fact: u64) -> Part {
    let fact = Fact {
        id: Digest(fact),
        time: Time(1),
        seq: 1,
        thread: None,
        node: None,
        echo: false,
        kind: FactKind::Prompt,
        inside: None,
    };
    Part { facts: vec![fact], ..Part::new(key(id)) }
}

fn batch(part: Part) -> Batch {
    Batch {
        source: Source::File,
        file: None,
        parts: vec![part],
        given: Given::default(),
        sighting: None,
    }
}

fn from_file(part: Part, from: Option<u8>, to: u8) -> Batch {
    let file = FileProgress {
        path: "log".to_owned(),
        from: from.map(|at| Bookmark(vec![at])),
        to: Bookmark(vec![to]),
        was_rewritten: false,
    };
    Batch { file: Some(file), ..batch(part) }
}

fn fact_ids(store: &impl Store, id: &str) -> Vec<u64> {
    store
        .record(&key(id))
        .unwrap()
        .unwrap()
        .chunks
        .iter()
        .flat_map(|chunk| &chunk.facts)
        .map(|fact| fact.id.0)
        .collect()
}

fn summary(store: &impl Store, id: &str, ended_ms: i64) -> Summary {
    let session = Session { key: key(id), ended_at: Time(ended_ms), ..Session::default() };
    Summary {
        key: key(id),
        revision: store.record(&key(id)).unwrap().unwrap().revision,
        session: Some(session),
    }
}

fn store_with(parts: impl IntoIterator<Item = Part>) -> SqliteStore {
    let mut store = SqliteStore::in_memory().unwrap();
    store.write(&parts.into_iter().map(batch).collect::<Vec<_>>()).unwrap();
    let summaries: Vec<_> =
        store.stale(STAMP).unwrap().iter().map(|key| summary(&store, &key.id, 1)).collect();
    store.save_summaries(STAMP, &summaries).unwrap();
    store
}

#[test]
fn a_batch_written_again_changes_nothing() {
    let mut store = store_with([part("a", 1)]);
    store.write(&[batch(part("a", 1))]).unwrap();
    assert_eq!((fact_ids(&store, "a"), store.stale(STAMP).unwrap()), (vec![1], vec![]));
}

#[test]
fn a_write_a_label_or_another_stamp_makes_a_summary_stale() {
    let mut store = store_with([part("a", 1), part("b", 1), part("c", 1)]);
    assert_eq!(store.stale(Digest(8)).unwrap().len(), 3);
    store.write(&[batch(part("a", 2))]).unwrap();
    store
        .annotate(&[key("b")], &Given { project: None, labels: [("k".into(), "v".into())].into() })
        .unwrap();
    assert_eq!(store.stale(STAMP).unwrap(), [key("a"), key("b")]);
}

#[test]
fn a_summary_made_before_a_write_stays_stale_and_never_replaces_a_newer_one() {
    let mut store = store_with([part("a", 1)]);
    let old = [summary(&store, "a", 1)];
    store.write(&[batch(part("a", 2))]).unwrap();
    store.save_summaries(STAMP, &old).unwrap();
    assert_eq!(store.stale(STAMP).unwrap(), [key("a")]);
    store.save_summaries(STAMP, &[summary(&store, "a", 2)]).unwrap();
    store.save_summaries(STAMP, &old).unwrap();
    assert_eq!(store.summary(&key("a")).unwrap().unwrap().ended_at, Time(2));
}

#[test]
fn a_bookmark_moves_only_from_where_it_is() {
    let mut store = store_with([]);
    store.write(&[from_file(part("a", 1), None, 1), from_file(part("a", 2), Some(1), 2)]).unwrap();
    store.write(&[from_file(part("a", 3), Some(1), 9)]).unwrap();
    assert_eq!(store.bookmarks(&["log".into()]).unwrap()[0], Some(Bookmark(vec![2])));
    assert_eq!(fact_ids(&store, "a"), [1, 2, 3]);
}

#[test]
fn a_reread_replaces_only_what_its_file_gave() {
    let mut store = store_with([part("a", 1)]);
    store
        .write(&[
            from_file(part("a", 2), None, 1),
            from_file(Part { replaces: true, ..part("a", 3) }, Some(1), 1),
        ])
        .unwrap();
    assert_eq!(fact_ids(&store, "a"), [1, 3]);
}

#[test]
fn subagents_fold_into_their_root_even_when_they_claim_each_other() {
    let child_of = |id, parent, fact| Part { part_of: Some(key(parent)), ..part(id, fact) };
    let store = store_with([child_of("c", "b", 1), child_of("b", "a", 2), child_of("a", "c", 3)]);
    assert_eq!((store.keys("").unwrap(), fact_ids(&store, "a")), (vec![key("a")], vec![1, 2, 3]));
}

#[test]
fn a_change_to_a_session_makes_its_kin_stale() {
    let marked = |id| Part { lineage: vec![Lineage::Shared(Digest(5))], ..part(id, 1) };
    let mut store = store_with([marked("a"), marked("b"), part("c", 1)]);
    store.write(&[batch(part("a", 2))]).unwrap();
    assert_eq!(store.stale(STAMP).unwrap(), [key("a"), key("b")]);
}

#[test]
fn kin_are_found_however_many_marks_came_between() {
    let marked = |id, marks: std::ops::Range<u64>| Part {
        lineage: marks.map(|mark| Lineage::Shared(Digest(mark))).collect(),
        ..part(id, 1)
    };
    let mut store = store_with([marked("old", 0..1), marked("long", 10..50_000)]);
    store.write(&[batch(marked("fork", 0..2))]).unwrap();
    assert_eq!(store.stale(STAMP).unwrap(), [key("old"), key("fork")]);
}

#[test]
fn a_finished_session_that_grows_is_running_again() {
    let mut store = store_with([part("a", 1)]);
    store.finish(&[key("a")]).unwrap();
    assert!(store.summaries(None, None).unwrap()[0].finished);
    store.save_summaries(STAMP, &[summary(&store, "a", 2)]).unwrap();
    assert!(!store.summaries(None, None).unwrap()[0].finished);
}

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
fn a_seeker_finds_a_holder_in_either_order_and_holders_stay_strangers() {
    let marked =
        |id, mark: fn(Digest) -> Lineage| Part { lineage: vec![mark(Digest(5))], ..part(id, 1) };
    let store = store_with([
        marked("early", Lineage::Holding),
        marked("seeker", Lineage::Seeking),
        marked("late", Lineage::Holding),
    ]);
    let kin = |id| {
        store
            .record(&key(id))
            .unwrap()
            .unwrap()
            .kin
            .into_iter()
            .map(|(key, _)| key.id)
            .collect::<Vec<_>>()
    };
    assert_eq!([kin("seeker"), kin("early")], [vec!["early", "late"], vec!["seeker"]]);
}

#[test]
fn a_hold_is_saved_only_over_the_revision_that_was_read() {
    let mut store = store_with([]);
    let entry = Entry { time: Time(1), action: Action::Warn, shadow: false, reasons: Vec::new() };
    let (_, read) = store.hold(&key("a")).unwrap();
    let mut save = |fact| {
        store
            .save_hold(
                &key("a"),
                &read,
                Some(&batch(part("a", fact))),
                std::slice::from_ref(&entry),
            )
            .unwrap()
    };
    assert_eq!([save(1), save(2)], [true, false]);
    assert_eq!((fact_ids(&store, "a"), store.decisions(None).unwrap().len()), (vec![1], 1));
}

#[test]
fn a_halt_stays_with_a_session_that_turns_out_to_be_part_of_another() {
    let mut store = store_with([]);
    let halt = Some(Halt { reasons: Vec::new(), is_for_loop: false });
    store
        .save_hold(&key("child"), &Hold { halt: halt.clone(), ..Hold::default() }, None, &[])
        .unwrap();
    store.write(&[batch(Part { part_of: Some(key("parent")), ..part("child", 1) })]).unwrap();
    let (root, hold) = store.hold(&key("child")).unwrap();
    assert_eq!((root, hold.halt), (key("parent"), halt));
}

#[test]
fn the_gate_is_given_each_logged_fact_once_and_none_of_its_own() {
    let (mut store, mut cursor) = (store_with([part("a", 1)]), 0);
    let mut news = |store: &SqliteStore| {
        store
            .logged_since(&key("a"), &mut cursor)
            .unwrap()
            .iter()
            .map(|fact| fact.id.0)
            .collect::<Vec<_>>()
    };
    assert_eq!(news(&store), [1]);
    let subagent = Part { part_of: Some(key("a")), ..part("b", 3) };
    store.write(&[Batch { source: Source::Gate, ..batch(part("a", 2)) }, batch(subagent)]).unwrap();
    assert_eq!([news(&store), news(&store)], [vec![3], vec![]]);
}

#[test]
fn a_reader_s_own_summary_is_kept_only_for_a_session_that_has_nothing_else() {
    let packed = |id: &str, fact: u64, mark: u64| {
        let bytes = driftgate_store::pack(&part(id, fact).facts).unwrap();
        let session = Box::new(Session { key: key(id), ..Session::default() });
        let packed = Some(Packed { bytes, alone: Some((STAMP, Some(session))) });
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
    let mut stale = store.stale(STAMP).unwrap();
    stale.sort();
    assert_eq!(stale, ["fork", "graded", "grown", "original"].map(key));
    assert!(store.summary(&key("alone")).unwrap().is_some());
    assert_eq!(fact_ids(&store, "grown"), [3, 5]);
}

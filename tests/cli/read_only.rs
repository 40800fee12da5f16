//! Queries give the same answers where the store cannot be written.

use rusqlite::Connection;
use serde_json::Value;

use crate::serve::daemon::{Daemon, status};
use crate::support::{Home, timeless};

const STORE: &str = "store.db";

/// A store with a regression, in which no summary or checkpoint is current.
fn stale_store() -> (Home, Connection) {
    let home = Home::new();
    home.write_history("app", 30, 4);
    home.ok("ingest logs --db store.db");
    let store = Connection::open(home.path(STORE)).unwrap();
    make_stale(&store);
    (home, store)
}

fn make_stale(store: &Connection) {
    store.execute_batch("UPDATE session SET stamp = NULL; DELETE FROM summary").unwrap();
}

fn answers(home: &Home) -> [Value; 3] {
    let answers = ["sessions --limit 100", "metrics", "findings"]
        .map(|query| timeless(&home.json(&format!("{query} --db {STORE}"))));
    assert_eq!(answers[0].as_array().unwrap().len(), 34);
    assert_eq!(home.run("check --db store.db").code, 1);
    answers
}

#[test]
fn queries_answer_under_another_writer_s_lock() {
    let (home, store) = stale_store();
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    let locked = answers(&home);
    store.execute_batch("ROLLBACK").unwrap();
    assert_eq!(locked[..2], answers(&home)[..2]);
}

#[test]
fn queries_answer_on_a_read_only_file_and_leave_it_as_it_is() {
    let (home, store) = stale_store();
    drop(store);
    let path = home.path(STORE);
    let writable = path.metadata().unwrap().permissions();
    let mut read_only = writable.clone();
    read_only.set_readonly(true);
    std::fs::set_permissions(&path, read_only).unwrap();
    let before = std::fs::read(&path).unwrap();
    let answered = answers(&home);
    assert!(std::fs::read(&path).unwrap() == before);
    std::fs::set_permissions(&path, writable).unwrap();
    assert_eq!(answered[..2], answers(&home)[..2]);
}

#[test]
fn a_daemon_s_pages_and_scrapes_answer_under_another_writer_s_lock() {
    let (home, store) = stale_store();
    let daemon = Daemon::spawn(home.command(crate::serve::daemon::SERVE).args(["--db", STORE]));
    make_stale(&store);
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    for page in ["/", "/metrics", "/api/v1/sessions"] {
        assert_eq!(status(daemon.get(page)), 200, "{page}");
    }
    assert_eq!(daemon.api("sessions?limit=100").as_array().unwrap().len(), 34);
}

#[test]
fn queries_answer_on_a_locked_backup_which_is_not_in_wal_mode_yet() {
    let home = Home::with_history(3, 0);
    home.ok("backup copy.db");
    let copy = Connection::open(home.path("copy.db")).unwrap();
    copy.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(home.json("sessions --db copy.db"), home.json("sessions"));
}

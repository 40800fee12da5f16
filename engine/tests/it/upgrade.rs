//! A store that an earlier release filled comes right by itself.

use std::path::{Path, PathBuf};

use driftgate_config::Config;
use driftgate_engine::Location;
use serde_json::json;

use crate::logs::{claude, pi};
use crate::support::{Bench, expect};

/// A file's fingerprint covers only its ends, so a change between two of these goes unseen.
fn padding() -> String {
    "x".repeat(5000)
}

struct OldStore {
    bench: Bench,
    file: PathBuf,
    _home: tempfile::TempDir,
}

impl OldStore {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("store.db");
        let engine = driftgate_engine::Local::open(
            &Location::File(file.clone()),
            Config::default(),
            driftgate_engine::Purpose::Write,
        )
        .unwrap();
        Self { bench: Bench { engine, ..Bench::new() }, file, _home: home }
    }

    /// Stores a log as a release would have that did not know the word `unknown`.
    fn misread(&mut self, name: &str, log: &impl ToString, unknown: &str) -> PathBuf {
        let log = log.to_string();
        let path = self.bench.write(name, log.replace(unknown, &"z".repeat(unknown.len())));
        self.bench.ingest(&path);
        self.bench.write(name, log);
        let sql = "UPDATE file SET bookmark = CAST(json_remove(CAST(bookmark AS TEXT), '$.readers') AS BLOB) WHERE path LIKE '%' || ?";
        let db = rusqlite::Connection::open(&self.file).unwrap();
        db.execute(sql, [name]).unwrap();
        db.execute("DELETE FROM shelf WHERE shelf = 'caught_up'", []).unwrap();
        path
    }

    /// Ingests something else, and says how many files were read again.
    fn ingest_nothing(&mut self) -> u64 {
        let empty = tempfile::tempdir().unwrap();
        self.bench.ingest(Path::new(empty.path())).files_reread
    }
}

#[test]
fn a_file_is_read_again_once_and_its_wrong_facts_go() {
    let log = claude("s").user(padding()).user("<scheduled-task>").read("a").say(&padding());
    let mut store = OldStore::new();
    store.misread("a.jsonl", &log, "scheduled-task");
    expect(&store.bench.only(), "prompts=2 tool_calls=1");
    assert_eq!([store.ingest_nothing(), store.ingest_nothing()], [1, 0]);
    expect(&store.bench.only(), "prompts=1 tool_calls=1 output_tokens=200");
}

#[test]
fn a_session_stays_whose_file_is_gone_or_holds_another() {
    let mut store = OldStore::new();
    let gone = store.misread("a.jsonl", &claude("gone").read("a"), "?");
    std::fs::remove_file(gone).unwrap();
    store.misread("b.jsonl", &claude("overwritten").read("a"), "?");
    store.bench.write("b.jsonl", claude("new").read("a").to_string());
    store.ingest_nothing();
    assert_eq!(store.bench.sessions().len(), 3);
}

#[test]
fn another_agent_s_session_leaves_the_store() {
    let padded = json!({"type": "label", "label": padding()});
    let log = pi("s").prompt().entry(padded.clone());
    let log =
        log.entry(json!({"type": "custom", "customType": "openclaw.cache-ttl"})).entry(padded);
    let mut store = OldStore::new();
    store.misread("a.jsonl", &log, "openclaw");
    assert_eq!(store.bench.only().key.agent, "pi");
    store.ingest_nothing();
    assert_eq!(store.bench.sessions(), []);
}

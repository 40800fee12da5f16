//! Makes stores and what goes into them.

use std::sync::atomic::{AtomicU32, Ordering};

use driftgate_model::batch::{Batch, FileOffset, FileProgress, Part, Source, UserAttributes};
use driftgate_model::fact::{Fact, FactKind};
use driftgate_model::gate::Logged;
use driftgate_model::{Digest, Session, SessionKey, Time};
use driftgate_store::{
    ClickHouseStore, Lookup, Masks, Selection, Slice, SqliteStore, Store, Summary,
};

pub const ANALYSIS_VERSION: Digest = Digest(7);

pub fn key(id: &str) -> SessionKey {
    SessionKey::new("pi", id)
}

pub fn part(id: &str, fact: u64) -> Part {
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

pub fn batch(part: Part) -> Batch {
    Batch {
        source: Source::File,
        file: None,
        parts: vec![part],
        user_attributes: UserAttributes::default(),
        sighting: None,
    }
}

pub fn from_file(part: Part, from: Option<u8>, to: u8) -> Batch {
    let file = FileProgress {
        path: "/log".to_owned(),
        from: from.map(|at| FileOffset(vec![at])),
        to: FileOffset(vec![to]),
        was_rewritten: false,
    };
    Batch { file: Some(file), ..batch(part) }
}

pub fn fact_ids(store: &dyn Store, id: &str) -> Vec<u64> {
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

pub fn summary(store: &dyn Store, id: &str, ended_ms: i64) -> Summary {
    let session = Session { key: key(id), ended_at: Time(ended_ms), ..Session::default() };
    Summary {
        key: key(id),
        revision: store.record(&key(id)).unwrap().unwrap().revision,
        session: Some(session),
    }
}

/// Masks that change nothing.
pub const MASKS: Masks =
    Masks { fact: |_, _| false, message: str::to_owned, memory: <[u8]>::to_vec };

/// The address of a database which does not exist yet, on the servers that `TEST_CLICKHOUSE` names.
pub fn new_address() -> Option<String> {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let servers = std::env::var("TEST_CLICKHOUSE").ok()?;
    let (hosts, options) = servers.split_at(servers.find('?').unwrap_or(servers.len()));
    let number = MADE.fetch_add(1, Ordering::Relaxed);
    Some(format!("clickhouse://{hosts}/test_{}_{number}{options}", std::process::id()))
}

pub fn open(address: &str) -> driftgate_store::Result<ClickHouseStore> {
    ClickHouseStore::open(&address.parse().unwrap(), &MASKS)
}

pub fn annotate(store: &mut dyn Store, id: &str, labels: &[(&str, &str)]) {
    let part = Part { user_attributes: labelled(labels), ..Part::new(key(id)) };
    store.write(&[batch(part)]).unwrap();
}

pub fn decisions(store: &dyn Store, of: Option<&SessionKey>, limit: usize) -> Vec<Logged> {
    store.decisions(of, None, limit).unwrap().into_iter().map(|(_, logged)| logged).collect()
}

pub fn oldest_first(store: &dyn Store, selection: &Selection) -> Vec<Session> {
    store.select(selection, Slice { is_ascending: true, take: 99, ..Slice::default() }).unwrap()
}

pub fn store_with(parts: impl IntoIterator<Item = Part>) -> Box<dyn Store> {
    let mut store: Box<dyn Store> = match new_address() {
        Some(address) => Box::new(open(&address).unwrap()),
        None => Box::new(SqliteStore::in_memory().unwrap()),
    };
    store.write(&parts.into_iter().map(batch).collect::<Vec<_>>()).unwrap();
    refresh(&mut *store);
    store
}

pub fn refresh(store: &mut dyn Store) {
    let summaries: Vec<_> = stale(store).iter().map(|id| summary(store, id, 1)).collect();
    store.save_summaries(ANALYSIS_VERSION, &summaries).unwrap();
}

pub fn stale(store: &dyn Store) -> Vec<String> {
    let mut ids: Vec<String> = store
        .find(Lookup::Stale(ANALYSIS_VERSION))
        .unwrap()
        .into_iter()
        .map(|key| key.id)
        .collect();
    ids.sort();
    ids
}

/// Stores one fact for the session, and saves `session` as its summary.
pub fn list(store: &mut dyn Store, session: Session) {
    let key = session.key.clone();
    let fact = Digest::of(format!("{session:?}")).0;
    store.write(&[batch(Part { session: key.clone(), ..part("", fact) })]).unwrap();
    let revision = store.record(&key).unwrap().unwrap().revision;
    store
        .save_summaries(ANALYSIS_VERSION, &[Summary { key, revision, session: Some(session) }])
        .unwrap();
}

pub fn labelled(labels: &[(&str, &str)]) -> UserAttributes {
    UserAttributes {
        project: None,
        labels: labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
    }
}

pub fn child_of(id: &str, parent: &str, fact: u64) -> Part {
    Part { part_of: Some(key(parent)), ..part(id, fact) }
}

//! Reads the sessions of format 1 from its table `note`, whose rows have a numbered kind and a MessagePack body.

use std::collections::{BTreeMap, HashMap};

use driftgate_model::batch::Source;
use driftgate_model::gate::{GateState, Halt};
use driftgate_model::{Digest, Session, SessionKey, Time};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_bytes::ByteBuf;

use super::Format1;
use crate::clickhouse::sql::sql;
use crate::transfer::{Exported, Piece, Take};
use crate::{Masks, Result, codec};

const SESSIONS_PER_PIECE: usize = 200;

// The kinds of note that hold what cannot be worked out again.
const PARENT: u8 = 1;
const FORK: u8 = 3;
const ATTRIBUTE: u8 = 4;
const FINISHED: u8 = 5;
const PRUNED: u8 = 6;
const HALT: u8 = 7;
const SUMMARY: u8 = 9;
const LOGGED_CHUNK: u8 = 11;
const GATE_CHUNK: u8 = 12;

// The kinds of mark that say what a session's notes do not.
const TASK_MARK: u8 = 4;
const FILE_MARK: u8 = 5;

#[derive(clickhouse::Row, Deserialize)]
struct Note {
    kind: u8,
    agent: String,
    id: String,
    version: u64,
    /// For a summary, it is zero unless the summary is the current one.
    weight: u64,
    body: ByteBuf,
}

#[derive(clickhouse::Row, Deserialize)]
struct Mark {
    kind: u8,
    agent: String,
    id: String,
    mark: u64,
    detail: ByteBuf,
}

/// What the table `mark` says of sessions, besides their lineage.
#[derive(Default)]
pub(super) struct Marks {
    /// The path of each file, by the digest of its current edition.
    paths: HashMap<u64, String>,
    roles: HashMap<SessionKey, Vec<(String, String)>>,
    files: HashMap<SessionKey, Vec<String>>,
}

impl Marks {
    pub fn load(store: &Format1, paths: HashMap<u64, String>) -> Result<Self> {
        let mut marks = Self { paths, ..Self::default() };
        for shard in 0..store.shards.len() {
            let rows = store.rows(shard, "mark", |table| {
                sql!(
                    "SELECT DISTINCT kind, agent, id, mark, detail FROM ? WHERE kind IN (?, ?)",
                    table,
                    TASK_MARK,
                    FILE_MARK
                )
            })?;
            for Mark { kind, agent, id, mark, detail } in rows {
                let session = SessionKey { agent, id };
                if kind == TASK_MARK {
                    marks.roles.entry(session).or_default().push(codec::decode(&detail)?);
                } else if let Some(path) = marks.paths.get(&mark) {
                    marks.files.entry(session).or_default().push(path.clone());
                }
            }
        }
        Ok(marks)
    }
}

/// Passes on every subagent, and then every root.
pub(super) fn export(store: &Format1, marks: &Marks, take: Take<'_>) -> Result<()> {
    let kinds = Vec::from_iter(PARENT..=GATE_CHUNK);
    for has_parent in [1_u8, 0] {
        for shard in 0..store.shards.len() {
            let ids: Vec<String> = store.rows(shard, "note", |table| {
                sql!(
                    "SELECT id FROM ? GROUP BY id HAVING (min(kind) = ?) = ? ORDER BY id",
                    table,
                    PARENT,
                    has_parent
                )
            })?;
            for ids in ids.chunks(SESSIONS_PER_PIECE) {
                let notes: Vec<Note> = store.rows(shard, "note", |table| {
                    sql!(
                        "SELECT kind, agent, id, version, weight, body FROM (
                             SELECT * FROM ? PREWHERE kind IN ? AND id IN ? ORDER BY version DESC LIMIT 1 BY kind, id, agent, key)",
                        table,
                        &kinds[..],
                        ids
                    )
                })?;
                let mut sessions = BTreeMap::new();
                for note in notes {
                    let key = SessionKey::new(&note.agent, &note.id);
                    let session = sessions.entry(key.clone()).or_insert_with(|| begin(key, marks));
                    add(session, &note, marks, &store.masks)?;
                }
                take(Piece::Sessions(sessions.into_values().collect()))?;
            }
        }
    }
    Ok(())
}

/// A session with what the marks say of it. An empty chunk records that a file holds the session.
fn begin(key: SessionKey, marks: &Marks) -> Exported {
    let files = marks.files.get(&key).into_iter().flatten();
    Exported {
        roles: marks.roles.get(&key).cloned().unwrap_or_default(),
        chunks: files.map(|path| (0, Source::File, Some(path.clone()), Vec::new())).collect(),
        key,
        ..Exported::default()
    }
}

fn add(session: &mut Exported, note: &Note, marks: &Marks, masks: &Masks) -> Result<()> {
    let body = &note.body;
    if matches!(note.kind, PARENT | ATTRIBUTE | FINISHED | PRUNED) {
        session.revision = session.revision.max(note.version);
    }
    match note.kind {
        PARENT => session.parent = Some(codec::decode::<(SessionKey, IgnoredAny)>(body)?.0),
        FORK => session.forks.push(codec::decode(body)?),
        ATTRIBUTE => match codec::decode(body)? {
            (Some(name), value) => drop(session.attributes.labels.insert(name, value)),
            (None, project) => session.attributes.project = Some(project),
        },
        FINISHED => session.finished_through = Some(codec::decode(body)?),
        PRUNED => session.pruned = Some(codec::decode::<(u64, Session)>(body)?.1),
        HALT => {
            let (mut halt, resumed_at): (Option<Halt>, Option<Time>) = codec::decode(body)?;
            halt.iter_mut().for_each(|halt| masks.reasons(&mut halt.reasons));
            let revision = note.version as i64;
            session.gate_state =
                Some(GateState { revision, halt, resumed_at, ..GateState::default() });
        }
        SUMMARY if note.weight != 0 => {
            session.is_listed |=
                codec::decode::<(IgnoredAny, Option<IgnoredAny>)>(body)?.1.is_some();
        }
        // A chunk that was withdrawn is empty.
        LOGGED_CHUNK | GATE_CHUNK if !body.is_empty() => {
            let (source, origin, facts): (Source, Option<(Digest, u64)>, ByteBuf) =
                codec::decode(body)?;
            let path = origin.and_then(|(edition, _)| marks.paths.get(&edition.0)).cloned();
            // Its version is its timestamp inverted.
            session.chunks.push((!note.version, source, path, masks.facts(&facts, source)?));
        }
        _ => {}
    }
    Ok(())
}

//! Builds sessions' [`Record`]s from their rows.

use std::collections::HashMap;

use driftgate_model::fact::Fact;
use driftgate_model::{Session, SessionKey};

use super::chunk::{self, Chunk};
use super::database::Database;
use super::outcome;
use super::property::Kind;
use super::session_tree::{self, SessionTrees};
use super::sql::sql;
use crate::{Record, Result, TakeRecord};

/// The value of a [`Kind::Pruned`] property.
pub(super) type Pruned = (u64, Option<Session>);

pub(super) fn each(
    database: &Database,
    sessions: &[SessionKey],
    take: TakeRecord<'_>,
) -> Result<()> {
    // The revisions are read first. A change during the later reads then leaves the summary stale.
    let kinds = [&[Kind::Pruned, Kind::Halt], Kind::IN_REVISION].concat();
    let mut trees = SessionTrees::load(database, sessions, &kinds)?;
    let sessions = Vec::from_iter(sessions.iter().filter(|it| !trees.all(it).is_empty()));
    let roots: Vec<SessionKey> = sessions.iter().map(|session| trees.root(session)).collect();
    let mut related = roots.clone();
    for root in &roots {
        related.extend(trees.linked(root, Kind::Fork)?);
    }
    trees.extend(&related)?;
    related.retain(|session| trees.is_root(session));
    let members = trees.members_by_root(related)?;
    let mut by_root: HashMap<SessionKey, Vec<Chunk>> = HashMap::new();
    for chunk in chunk::fetch(database, members.values().flatten(), sql!("1"))? {
        let session = chunk.session();
        if !chunk.is_withdrawn() && chunk.version > pruned_through(&trees, &session)? {
            by_root.entry(trees.root(&session)).or_default().push(chunk);
        }
    }
    let passed = outcome::passed(database, &roots)?;

    let chunks = |root: &SessionKey| -> Result<Vec<_>> {
        by_root.get(root).into_iter().flatten().map(Chunk::decode).collect()
    };
    for (session, root) in sessions.into_iter().zip(&roots) {
        let mut forks = trees.linked(root, Kind::Fork)?;
        forks.retain(|fork| members.contains_key(fork));
        forks.sort();
        let with_chunks = |fork: SessionKey| chunks(&fork).map(|chunks| (fork, chunks));
        let pruned: Option<Pruned> = trees.read(root, Kind::Pruned)?;
        let record = Record {
            revision: trees.revision(root) as i64,
            chunks: chunks(root)?,
            forks: forks.into_iter().map(with_chunks).collect::<Result<_>>()?,
            user_attributes: trees.attributes(root)?,
            passed: passed.get(&root.id).copied(),
            pruned: pruned.and_then(|(_, summary)| summary).map(Box::new),
        };
        take(session, record);
    }
    Ok(())
}

/// The version up to which a session's chunks are pruned, which is 0 if none is.
pub(super) fn pruned_through(trees: &SessionTrees<'_>, session: &SessionKey) -> Result<u64> {
    let pruned = trees.read::<(u64, serde::de::IgnoredAny)>(session, Kind::Pruned)?;
    Ok(pruned.map_or(0, |(through, _)| through))
}

/// See [`GateStore::logged_since`](crate::GateStore::logged_since). The cursor is a chunk's version.
pub(super) fn logged_since(
    database: &Database,
    session: &SessionKey,
    cursor: &mut i64,
) -> Result<Vec<Fact>> {
    let tree = session_tree::tree(database, session)?;
    let mut facts = Vec::new();
    for chunk in chunk::fetch(database, &tree, sql!("version > ? AND source != 'gate'", *cursor))? {
        if !chunk.is_withdrawn() && tree.contains(&chunk.session()) {
            *cursor = chunk.version as i64;
            facts.extend(chunk.decode()?.facts);
        }
    }
    Ok(facts)
}

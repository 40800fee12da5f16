//! Builds sessions' [`Record`]s from their rows.

use std::collections::HashMap;

use driftgate_model::batch::Chunk;
use driftgate_model::{Session, SessionKey};

use super::cluster::Cluster;
use super::outcomes;
use super::row::{self, Kind, VersionedRow};
use super::session_tree::{self, SessionTrees};
use crate::{Record, Result, TakeRecord, codec};

pub(super) fn each(cluster: &Cluster, sessions: &[SessionKey], take: TakeRecord<'_>) -> Result<()> {
    let kinds =
        [&[Kind::Child, Kind::Pruned, Kind::Halt, Kind::Memory], Kind::IN_REVISION].concat();
    let trees = SessionTrees::load(cluster, sessions, &kinds)?;
    let roots: Vec<SessionKey> = sessions.iter().map(|session| trees.root(session)).collect();

    // Subagents, forks and outcomes are read after the roots' revisions. A change in between then
    // leaves the summary stale, and is never missed.
    let mut related = Vec::new();
    for root in &roots {
        related.extend(trees.linked(root, Kind::Fork)?);
        if trees.one(root, Kind::Child).is_some() {
            related.push(root.clone());
        }
    }
    let mut relatives = SessionTrees::load(cluster, &related, &[Kind::Child, Kind::Pruned])?;
    related.retain(|session| relatives.is_root(session));
    let by_root = relatives.members_by_root(related)?;
    let is_loaded = |member: &&SessionKey| roots.contains(member);
    let members = by_root.values().flatten().filter(|member| !is_loaded(member));
    let mut later: HashMap<SessionKey, Vec<VersionedRow>> = HashMap::new();
    for row in session_tree::fetch(cluster, members.map(|member| &*member.id), Kind::CHUNKS)? {
        later.entry(row.session()).or_default().push(row);
    }
    let passed = outcomes::passed(cluster, &roots)?;

    let chunks = |root: &SessionKey| {
        let pruned = trees.one(root, Kind::Pruned).or_else(|| relatives.one(root, Kind::Pruned));
        let pruned: Option<(u64, Session)> = pruned.map(VersionedRow::read).transpose()?;
        let rows_of = |member| later.get(member).map_or_else(|| trees.all(member), Vec::as_slice);
        let tree = by_root.get(root).map_or(std::slice::from_ref(root), Vec::as_slice);
        let through = pruned.as_ref().map_or(0, |(through, _)| *through);
        let chunks = in_order(tree.iter().flat_map(rows_of), through)?;
        Ok::<_, crate::Error>((chunks, pruned.map(|(_, session)| Box::new(session))))
    };
    for (session, root) in sessions.iter().zip(&roots) {
        if trees.all(session).is_empty() {
            continue;
        }
        let mut forks = Vec::new();
        for other in trees.linked(root, Kind::Fork)? {
            if by_root.contains_key(&other) {
                let (chunks, _) = chunks(&other)?;
                forks.push((other, chunks));
            }
        }
        forks.sort_by(|(a, _), (b, _)| a.cmp(b));
        let revision =
            trees.all(root).iter().fold(0_u64, |sum, row| sum.wrapping_add(row.revision_share));
        let (chunks, pruned) = chunks(root)?;
        let user_attributes = trees.attributes(root)?;
        let passed = passed.get(&root.id).copied();
        let revision = revision as i64;
        take(session, Record { revision, chunks, forks, user_attributes, passed, pruned });
    }
    Ok(())
}

/// Decodes the chunks among these rows that were written after a timestamp, oldest first.
pub(super) fn in_order<'a>(
    rows: impl Iterator<Item = &'a VersionedRow>,
    after: u64,
) -> Result<Vec<Chunk>> {
    let mut rows: Vec<_> =
        rows.filter(|row| Kind::CHUNKS.iter().any(|kind| row.is(*kind))).collect();
    rows.retain(|row| row.timestamp() > after);
    rows.sort_by_key(|row| (row.timestamp(), row.key));
    let decode = |row: &VersionedRow| {
        let row::Chunk { source, facts, .. } = row.read()?;
        Ok(Chunk { source, facts: codec::decode(&facts)? })
    };
    rows.into_iter().map(decode).collect()
}

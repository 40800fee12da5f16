//! Puts together all that sessions' summaries are made from.

use std::collections::HashMap;

use driftgate_model::batch::Chunk;
use driftgate_model::{Session, SessionKey};

use super::cluster::Cluster;
use super::family::{self, Family};
use super::note::{self, Kind, Note};
use super::outcomes;
use crate::{Record, Result, TakeRecord, codec};

pub(super) fn each(cluster: &Cluster, sessions: &[SessionKey], take: TakeRecord<'_>) -> Result<()> {
    let kinds = [&[Kind::Child, Kind::Pruned, Kind::Halt, Kind::Memory], Kind::WEIGHTY].concat();
    let family = Family::load(cluster, sessions, &kinds)?;
    let roots: Vec<SessionKey> = sessions.iter().map(|session| family.root(session)).collect();

    // The rest is read after the revisions, so that it holds all that they stand for.
    let mut related = Vec::new();
    for root in &roots {
        related.extend(family.named(root, Kind::Kin)?);
        related.extend(family.one(root, Kind::Child).map(|_| root.clone()));
    }
    let mut relatives = Family::load(cluster, &related, &[Kind::Child, Kind::Pruned])?;
    related.retain(|session| relatives.is_root(session));
    let trees = relatives.trees(related)?;
    let is_loaded = |member: &&SessionKey| roots.contains(member);
    let members = trees.values().flatten().filter(|member| !is_loaded(member));
    let mut later: HashMap<SessionKey, Vec<Note>> = HashMap::new();
    for note in family::notes(cluster, members.map(|member| &*member.id), Kind::CHUNKS)? {
        later.entry(note.session()).or_default().push(note);
    }
    let passed = outcomes::passed(cluster, &roots)?;

    let chunks = |root: &SessionKey| {
        let pruned = family.one(root, Kind::Pruned).or_else(|| relatives.one(root, Kind::Pruned));
        let pruned: Option<(u64, Session)> = pruned.map(Note::read).transpose()?;
        let notes_of = |member| later.get(member).map_or_else(|| family.all(member), Vec::as_slice);
        let tree = trees.get(root).map_or(std::slice::from_ref(root), Vec::as_slice);
        let through = pruned.as_ref().map_or(0, |(through, _)| *through);
        let chunks = in_order(tree.iter().flat_map(notes_of), through)?;
        Ok::<_, crate::Error>((chunks, pruned.map(|(_, session)| Box::new(session))))
    };
    for (session, root) in sessions.iter().zip(&roots) {
        if family.all(session).is_empty() {
            continue;
        }
        let mut kin = Vec::new();
        for other in family.named(root, Kind::Kin)? {
            if trees.contains_key(&other) {
                let (chunks, _) = chunks(&other)?;
                kin.push((other, chunks));
            }
        }
        kin.sort_by(|(a, _), (b, _)| a.cmp(b));
        let revision =
            family.all(root).iter().fold(0_u64, |sum, note| sum.wrapping_add(note.weight));
        let ((chunks, pruned), given) = (chunks(root)?, family.given(root)?);
        let passed = passed.get(&root.id).copied();
        take(session, Record { revision: revision as i64, chunks, kin, given, passed, pruned });
    }
    Ok(())
}

/// The chunks among these notes that were written after a tick, oldest first.
pub(super) fn in_order<'a>(
    notes: impl Iterator<Item = &'a Note>,
    after: u64,
) -> Result<Vec<Chunk>> {
    let is_chunk = |note: &&Note| Kind::CHUNKS.iter().any(|kind| note.is(*kind));
    let mut notes: Vec<&Note> = notes.filter(is_chunk).filter(|note| note.tick() > after).collect();
    notes.sort_by_key(|note| (note.tick(), note.key));
    let decode = |note: &Note| {
        let note::Chunk { source, facts, .. } = note.read()?;
        Ok(Chunk { source, facts: codec::decode(&facts)? })
    };
    notes.into_iter().map(decode).collect()
}

//! Loads sessions' notes together with those of the sessions above them, and works out trees and labels.

use std::collections::{BTreeSet, HashMap, HashSet};

use driftgate_model::SessionKey;
use driftgate_model::batch::UserAttributes;

use super::cluster::{Cluster, place_of};
use super::note::{Kind, Link, Note};
use super::sql::sql;
use crate::Result;

pub(super) struct Family<'a> {
    cluster: &'a Cluster,
    kinds: Vec<Kind>,
    /// One session's notes are from one moment.
    notes: HashMap<SessionKey, Vec<Note>>,
    parents: HashMap<SessionKey, SessionKey>,
    asked: HashSet<String>,
}

/// The version that counts of each note of these kinds, for the sessions of any agent with these ids.
pub(super) fn notes<'a>(
    cluster: &Cluster,
    ids: impl IntoIterator<Item = &'a str>,
    kinds: &[Kind],
) -> Result<Vec<Note>> {
    cluster.look_up(
        ids,
        |id| place_of(id),
        |ids| {
            sql!(
                "SELECT kind, id, agent, key, version, weight, body FROM note PREWHERE kind IN ? AND id IN ?
                 ORDER BY version DESC LIMIT 1 BY kind, id, agent, key",
                kinds,
                ids
            )
        },
    )
}

impl<'a> Family<'a> {
    pub fn load<'k>(
        cluster: &'a Cluster,
        sessions: impl IntoIterator<Item = &'k SessionKey>,
        kinds: &[Kind],
    ) -> Result<Self> {
        let (notes, parents, asked) = Default::default();
        let mut family =
            Self { cluster, kinds: [&[Kind::Parent], kinds].concat(), notes, parents, asked };
        family.extend(sessions)?;
        Ok(family)
    }

    pub fn extend<'k>(&mut self, sessions: impl IntoIterator<Item = &'k SessionKey>) -> Result<()> {
        let mut ids: Vec<String> = sessions.into_iter().map(|key| key.id.clone()).collect();
        loop {
            ids.retain(|id| self.asked.insert(id.clone()));
            if ids.is_empty() {
                return Ok(());
            }
            let found = notes(self.cluster, ids.iter().map(String::as_str), &self.kinds)?;
            ids.clear();
            for note in found {
                if note.is(Kind::Parent) {
                    let Link { parent, former } = note.read()?;
                    ids.extend([parent].into_iter().chain(former).map(|key| key.id));
                }
                self.learn(note)?;
            }
        }
    }

    /// Takes a note as stored, in place of any with its key.
    pub fn put(&mut self, note: Note) -> Result<()> {
        if let Some(notes) = self.notes.get_mut(&note.session()) {
            notes.retain(|old| (old.kind, old.key) != (note.kind, note.key));
        }
        self.learn(note)
    }

    fn learn(&mut self, note: Note) -> Result<()> {
        if note.is(Kind::Parent) {
            self.parents.insert(note.session(), note.read::<Link>()?.parent);
        }
        self.notes.entry(note.session()).or_default().push(note);
        Ok(())
    }

    pub fn all(&self, session: &SessionKey) -> &[Note] {
        self.notes.get(session).map_or(&[], Vec::as_slice)
    }

    pub fn of(&self, session: &SessionKey, kind: Kind) -> impl Iterator<Item = &Note> + use<'_> {
        self.all(session).iter().filter(move |note| note.is(kind))
    }

    pub fn one(&self, session: &SessionKey, kind: Kind) -> Option<&Note> {
        self.of(session, kind).next()
    }

    /// Two writers at one moment may close a circle. Its least member is then the root.
    pub fn root(&self, session: &SessionKey) -> SessionKey {
        let mut path = vec![session];
        while let Some(parent) = path.last().and_then(|last| self.parents.get(*last)) {
            if let Some(again) = path.iter().position(|seen| *seen == parent) {
                return path[again..].iter().copied().min().unwrap_or(parent).clone();
            }
            path.push(parent);
        }
        path.last().copied().unwrap_or(session).clone()
    }

    pub fn is_root(&self, session: &SessionKey) -> bool {
        self.root(session) == *session
    }

    /// The sessions that its notes of this kind name.
    pub fn named(&self, session: &SessionKey, kind: Kind) -> Result<Vec<SessionKey>> {
        self.of(session, kind).map(Note::read).collect()
    }

    /// Each root and all that are part of it. The family must have been loaded with [`Kind::Child`].
    pub fn trees(
        &mut self,
        roots: impl IntoIterator<Item = SessionKey>,
    ) -> Result<HashMap<SessionKey, Vec<SessionKey>>> {
        let mut level = Vec::from_iter(BTreeSet::from_iter(roots));
        let mut trees: HashMap<_, _> =
            level.iter().map(|root| (root.clone(), vec![root.clone()])).collect();
        while !level.is_empty() {
            let mut claims = Vec::new();
            for parent in level {
                let children = self.named(&parent, Kind::Child)?;
                claims.extend(children.into_iter().map(|child| (child, parent.clone())));
            }
            self.extend(claims.iter().map(|(child, _)| child))?;
            claims.retain(|(child, parent)| {
                self.parents.get(child) == Some(parent) && !self.is_root(child)
            });
            level = claims.into_iter().map(|(child, _)| child).collect();
            for child in &level {
                trees.entry(self.root(child)).or_default().push(child.clone());
            }
        }
        Ok(trees)
    }

    pub fn given(&self, session: &SessionKey) -> Result<UserAttributes> {
        let mut given = UserAttributes::default();
        for note in self.of(session, Kind::UserAttributes) {
            match note.read()? {
                (Some(name), value) => drop(given.labels.insert(name, value)),
                (None, project) => given.project = Some(project),
            }
        }
        Ok(given)
    }
}

/// A session and all others of its tree, the root first.
pub(super) fn tree(cluster: &Cluster, session: &SessionKey) -> Result<Vec<SessionKey>> {
    let mut family = Family::load(cluster, [session], &[Kind::Child])?;
    let root = family.root(session);
    Ok(family.trees([root.clone()])?.remove(&root).unwrap_or_default())
}

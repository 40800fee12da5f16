//! Loads the properties of sessions and their ancestors, works out their trees, and collects changes to them.

use std::collections::{BTreeSet, HashMap, HashSet};

use driftgate_model::batch::{Batch, UserAttributes};
use driftgate_model::gate::GateState;
use driftgate_model::{Session, SessionKey};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::clock::next_version;
use super::database::Database;
use super::property::{Kind, Memory, Property, name_of};
use super::sql::sql;
use crate::{Placement, Result, rules};

/// Gives the properties of the sessions that have these ids.
type Fetch<'a> = Box<dyn Fn(&[String]) -> Result<Vec<Property>> + 'a>;

/// The properties of some kinds for some sessions and all of their ancestors.
pub(super) struct SessionTrees<'a> {
    fetch: Fetch<'a>,
    /// All the properties of one session come from one query, so they agree with each other.
    rows: HashMap<SessionKey, Vec<Property>>,
    parents: HashMap<SessionKey, SessionKey>,
    loaded_ids: HashSet<String>,
    /// The properties that have been set since, and that the caller has yet to store.
    pub changes: Vec<Property>,
}

impl<'a> SessionTrees<'a> {
    pub fn load<'k>(
        database: &'a Database,
        sessions: impl IntoIterator<Item = &'k SessionKey>,
        kinds: &[Kind],
    ) -> Result<Self> {
        let kinds = [&[Kind::Parent], kinds].concat();
        Self::load_with(Box::new(move |ids| database.properties(ids, &kinds)), sessions)
    }

    pub fn load_with<'k>(
        fetch: Fetch<'a>,
        sessions: impl IntoIterator<Item = &'k SessionKey>,
    ) -> Result<Self> {
        let (rows, parents, loaded_ids, changes) = Default::default();
        let mut trees = Self { fetch, rows, parents, loaded_ids, changes };
        trees.extend(sessions)?;
        Ok(trees)
    }

    /// Loads more sessions, with one query for each level of ancestors.
    pub fn extend<'k>(&mut self, sessions: impl IntoIterator<Item = &'k SessionKey>) -> Result<()> {
        let mut ids: Vec<String> = sessions.into_iter().map(|key| key.id.clone()).collect();
        loop {
            ids.retain(|id| self.loaded_ids.insert(id.clone()));
            if ids.is_empty() {
                return Ok(());
            }
            for row in (self.fetch)(&std::mem::take(&mut ids))? {
                if row.is(Kind::Parent) {
                    ids.push(row.read::<SessionKey>()?.id);
                }
                self.add(row)?;
            }
        }
    }

    fn add(&mut self, row: Property) -> Result<()> {
        if row.is(Kind::Parent) {
            self.parents.insert(row.session(), row.read()?);
        }
        self.rows.entry(row.session()).or_default().push(row);
        Ok(())
    }

    pub fn all(&self, session: &SessionKey) -> &[Property] {
        self.rows.get(session).map_or(&[], Vec::as_slice)
    }

    pub fn of(&self, session: &SessionKey, kind: Kind) -> impl Iterator<Item = &Property> {
        self.all(session).iter().filter(move |row| row.is(kind))
    }

    /// A session's property of a kind that it has only one of.
    pub fn one(&self, session: &SessionKey, kind: Kind) -> Option<&Property> {
        self.of(session, kind).next()
    }

    /// The value of [`Self::one`].
    pub fn read<T: DeserializeOwned>(&self, session: &SessionKey, kind: Kind) -> Result<Option<T>> {
        self.one(session, kind).map(Property::read).transpose()
    }

    /// The root of a session's tree. Two concurrent writers may have made a circle of parents, and
    /// then the member with the smallest key is the root.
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

    /// The sessions that a session's [`Kind::Child`] or [`Kind::Fork`] properties name.
    pub fn linked(&self, session: &SessionKey, kind: Kind) -> Result<Vec<SessionKey>> {
        self.of(session, kind).map(Property::read).collect()
    }

    /// The members of each root's tree, the root first. [`Kind::Child`] must have been loaded.
    pub fn members_by_root(
        &mut self,
        roots: impl IntoIterator<Item = SessionKey>,
    ) -> Result<HashMap<SessionKey, Vec<SessionKey>>> {
        let mut level = Vec::from_iter(BTreeSet::from_iter(roots));
        let mut by_root: HashMap<_, _> =
            level.iter().map(|root| (root.clone(), vec![root.clone()])).collect();
        while !level.is_empty() {
            let mut claims = Vec::new();
            for parent in level {
                let children = self.linked(&parent, Kind::Child)?;
                claims.extend(children.into_iter().map(|child| (child, parent.clone())));
            }
            self.extend(claims.iter().map(|(child, _)| child))?;
            // A parent goes on naming a child that has moved away, so the child's own link decides.
            claims.retain(|(child, parent)| {
                self.parents.get(child) == Some(parent) && !self.is_root(child)
            });
            level = claims.into_iter().map(|(child, _)| child).collect();
            for child in &level {
                by_root.entry(self.root(child)).or_default().push(child.clone());
            }
        }
        Ok(by_root)
    }

    /// [`Kind::IN_REVISION`] must have been loaded.
    pub fn revision(&self, session: &SessionKey) -> u64 {
        let rows = Kind::IN_REVISION.iter().flat_map(|kind| self.of(session, *kind));
        rows.fold(0, |sum, row| sum.wrapping_add(row.version))
    }

    pub fn attributes(&self, session: &SessionKey) -> Result<UserAttributes> {
        let labels = self.of(session, Kind::Label).map(|row| Ok((row.name.clone(), row.read()?)));
        let labels = labels.collect::<Result<_>>()?;
        Ok(UserAttributes { project: self.read(session, Kind::Project)?, labels })
    }

    /// The summary of a session's root.
    pub fn summary(&self, session: &SessionKey) -> Result<Option<Session>> {
        Ok(self.read(&self.root(session), Kind::Summary)?.flatten())
    }

    pub fn placement(&self, session: &SessionKey) -> Result<Placement> {
        let user_attributes = self.attributes(&self.root(session))?;
        Ok(Placement { user_attributes, summary: self.summary(session)? })
    }

    /// Its `may_lack_events` is set for any memory that was buffered, even by this process.
    pub fn gate_state(&self, session: &SessionKey) -> Result<GateState> {
        let rows = [Kind::Halt, Kind::Memory].map(|kind| self.one(session, kind));
        let revision = rows.into_iter().flatten().map(|row| row.version as i64).sum();
        let (halt, resumed_at) = self.read(session, Kind::Halt)?.unwrap_or_default();
        let Memory { bytes, is_buffered } = self.read(session, Kind::Memory)?.unwrap_or_default();
        Ok(GateState { revision, halt, resumed_at, memory: bytes, may_lack_events: is_buffered })
    }

    /// Sets a property, with a version above any that it has. Its kind must have been loaded.
    pub fn set(
        &mut self,
        session: &SessionKey,
        kind: Kind,
        name: &str,
        value: impl Serialize,
    ) -> Result<()> {
        let rows = self.rows.entry(session.clone()).or_default();
        let place = rows.iter().position(|row| row.is(kind) && row.name == name);
        let version = next_version(place.map(|place| rows.swap_remove(place).version));
        let row = Property::new(session, kind, name, version, value)?;
        self.changes.push(row.clone());
        self.add(row)
    }

    /// Sets the parents, projects and labels that a batch gives. Returns the roots whose attributes changed.
    pub fn apply(&mut self, batch: &Batch) -> Result<Vec<SessionKey>> {
        let mut annotated = Vec::new();
        for part in &batch.parts {
            let mut inherited = UserAttributes::default();
            if let Some(parent) = &part.part_of {
                inherited = self.set_parent(&part.session, parent, part.moves)?;
            }
            let given = inherited.under(&part.user_attributes).under(&batch.user_attributes);
            let root = self.root(&part.session);
            if self.annotate(&root, &given)? {
                annotated.push(root);
            }
        }
        Ok(annotated)
    }

    /// Makes `child` a subagent of `parent` if the rules allow it, and passes its halt up. Returns the
    /// attributes that the new root is to have.
    fn set_parent(
        &mut self,
        child: &SessionKey,
        parent: &SessionKey,
        moves: bool,
    ) -> Result<UserAttributes> {
        let root = self.root(parent);
        let former = self.root(child);
        if !rules::may_set_parent(child, &former, &root, moves) {
            return Ok(UserAttributes::default());
        }
        if let Some(halted) = rules::pass_halt_up(self.gate_state(child)?, self.gate_state(&root)?)
        {
            self.set(&root, Kind::Halt, "", (halted.halt, halted.resumed_at))?;
        }
        self.set(parent, Kind::Child, &name_of(child), child)?;
        self.set(child, Kind::Parent, "", parent)?;
        // These have names of their own, so that no other writer's higher version can hide them.
        for other in [&root, &former].into_iter().filter(|it| ![parent, child].contains(it)) {
            self.set(other, Kind::Changed, &name_of(child), ())?;
        }
        Ok(rules::inherit_attributes(self.attributes(child)?, &self.attributes(&root)?))
    }

    /// Sets the attributes that a root does not have yet, and returns whether there were any.
    fn annotate(&mut self, root: &SessionKey, given: &UserAttributes) -> Result<bool> {
        let own = self.attributes(root)?;
        let before = self.changes.len();
        if given.project.is_some() && given.project != own.project {
            self.set(root, Kind::Project, "", &given.project)?;
        }
        for (key, value) in &given.labels {
            if own.labels.get(key) != Some(value) {
                self.set(root, Kind::Label, key, value)?;
            }
        }
        Ok(self.changes.len() > before)
    }
}

/// The sessions that batches write to, and the parents that they name.
pub(super) fn sessions_in(batches: &[Batch]) -> impl Iterator<Item = &SessionKey> {
    let parts = batches.iter().flat_map(|batch| &batch.parts);
    parts.flat_map(|part| [&part.session].into_iter().chain(&part.part_of))
}

/// The members of a session's tree, the root first.
pub(super) fn tree(database: &Database, session: &SessionKey) -> Result<Vec<SessionKey>> {
    let mut trees = SessionTrees::load(database, [session], &[Kind::Child])?;
    let root = trees.root(session);
    Ok(trees.members_by_root([root.clone()])?.remove(&root).unwrap_or_default())
}

/// The stored sessions of any agent that have these ids.
pub(super) fn with_ids<'a>(
    database: &Database,
    ids: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<SessionKey>> {
    let rows = database.look_up(ids, |ids| {
        sql!("SELECT DISTINCT agent, session_id FROM properties WHERE session_id IN ? ORDER BY agent", ids)
    })?;
    Ok(keys(rows))
}

/// The keys in rows of an agent and a session's id.
pub(super) fn keys(rows: Vec<(String, String)>) -> Vec<SessionKey> {
    rows.into_iter().map(|(agent, id)| SessionKey { agent, id }).collect()
}

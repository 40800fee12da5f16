//! Loads the rows of sessions and their ancestors, and works out their roots, subagents and
//! attributes.

use std::collections::{BTreeSet, HashMap, HashSet};

use driftgate_model::SessionKey;
use driftgate_model::batch::UserAttributes;
use serde::de::DeserializeOwned;

use super::clock;
use super::cluster::Cluster;
use super::row::{Kind, Link, VersionedRow};
use super::sql::sql;
use crate::Result;

/// The rows of some kinds for some sessions and all of their ancestors.
pub(super) struct SessionTrees<'a> {
    cluster: &'a Cluster,
    kinds: Vec<Kind>,
    /// All the rows of one session come from one query, so they agree with each other.
    rows: HashMap<SessionKey, Vec<VersionedRow>>,
    parents: HashMap<SessionKey, SessionKey>,
    loaded_ids: HashSet<String>,
}

/// The newest version of each row of these kinds, for the sessions of any agent with these ids.
pub(super) fn fetch<'a>(
    cluster: &Cluster,
    ids: impl IntoIterator<Item = &'a str>,
    kinds: &[Kind],
) -> Result<Vec<VersionedRow>> {
    let select = sql!("SELECT kind, id, agent, key, version, weight, body FROM note");
    let newest = sql!("ORDER BY version DESC LIMIT 1 BY kind, id, agent, key");
    cluster.by_id(ids, |ids| sql!("? PREWHERE kind IN ? AND id IN ? ?", select, kinds, ids, newest))
}

impl<'a> SessionTrees<'a> {
    pub fn load<'k>(
        cluster: &'a Cluster,
        sessions: impl IntoIterator<Item = &'k SessionKey>,
        kinds: &[Kind],
    ) -> Result<Self> {
        let mut trees = Self {
            cluster,
            kinds: [&[Kind::Parent], kinds].concat(),
            rows: HashMap::new(),
            parents: HashMap::new(),
            loaded_ids: HashSet::new(),
        };
        trees.extend(sessions)?;
        Ok(trees)
    }

    /// Loads more sessions, with one round of queries for each level of ancestors.
    pub fn extend<'k>(&mut self, sessions: impl IntoIterator<Item = &'k SessionKey>) -> Result<()> {
        let mut ids: Vec<String> = sessions.into_iter().map(|key| key.id.clone()).collect();
        loop {
            ids.retain(|id| self.loaded_ids.insert(id.clone()));
            if ids.is_empty() {
                return Ok(());
            }
            let found = fetch(self.cluster, ids.iter().map(String::as_str), &self.kinds)?;
            ids.clear();
            for row in found {
                if row.is(Kind::Parent) {
                    let Link { parent, former } = row.read()?;
                    ids.extend([parent].into_iter().chain(former).map(|key| key.id));
                }
                self.add(row)?;
            }
        }
    }

    /// Treats a row as if it were stored, in place of any loaded row with its key.
    pub fn put(&mut self, row: VersionedRow) -> Result<()> {
        if let Some(rows) = self.rows.get_mut(&row.session()) {
            rows.retain(|old| (old.kind, old.key) != (row.kind, row.key));
        }
        self.add(row)
    }

    fn add(&mut self, row: VersionedRow) -> Result<()> {
        if row.is(Kind::Parent) {
            self.parents.insert(row.session(), row.read::<Link>()?.parent);
        }
        self.rows.entry(row.session()).or_default().push(row);
        Ok(())
    }

    pub fn all(&self, session: &SessionKey) -> &[VersionedRow] {
        self.rows.get(session).map_or(&[], Vec::as_slice)
    }

    pub fn of(&self, key: &SessionKey, kind: Kind) -> impl Iterator<Item = &VersionedRow> {
        self.all(key).iter().filter(move |row| row.is(kind))
    }

    pub fn one(&self, session: &SessionKey, kind: Kind) -> Option<&VersionedRow> {
        self.of(session, kind).next()
    }

    /// The body of a session's only row of this kind.
    pub fn read<T: DeserializeOwned>(&self, session: &SessionKey, kind: Kind) -> Result<Option<T>> {
        self.one(session, kind).map(VersionedRow::read).transpose()
    }

    /// A version above those of all the session's rows of this kind.
    pub fn next_version(&self, session: &SessionKey, kind: Kind) -> u64 {
        clock::next_version(self.of(session, kind).map(|row| row.version).max())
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

    /// The sessions that a session's [`Kind::Child`] or [`Kind::Fork`] rows name.
    pub fn linked(&self, session: &SessionKey, kind: Kind) -> Result<Vec<SessionKey>> {
        self.of(session, kind).map(VersionedRow::read).collect()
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
            // A child's row outlives a move to another parent, so the child's own link decides.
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

    pub fn attributes(&self, session: &SessionKey) -> Result<UserAttributes> {
        let mut attributes = UserAttributes::default();
        for row in self.of(session, Kind::UserAttributes) {
            match row.read()? {
                (Some(name), value) => drop(attributes.labels.insert(name, value)),
                (None, project) => attributes.project = Some(project),
            }
        }
        Ok(attributes)
    }
}

/// The members of a session's tree, the root first.
pub(super) fn tree(cluster: &Cluster, session: &SessionKey) -> Result<Vec<SessionKey>> {
    let mut trees = SessionTrees::load(cluster, [session], &[Kind::Child])?;
    let root = trees.root(session);
    Ok(trees.members_by_root([root.clone()])?.remove(&root).unwrap_or_default())
}

/// The stored sessions of any agent that have these ids.
pub(super) fn with_ids<'a>(
    cluster: &Cluster,
    ids: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<SessionKey>> {
    let select =
        sql!("SELECT DISTINCT agent, id FROM note WHERE kind IN ?", Kind::all().as_slice());
    let rows = cluster.by_id(ids, |ids| sql!("? AND id IN ? ORDER BY agent", select, ids))?;
    Ok(rows.into_iter().map(|(agent, id)| SessionKey { agent, id }).collect())
}

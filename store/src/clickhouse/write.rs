//! Writes batches without a transaction.
//!
//! Any step may fail on one shard, and the sender then sends everything again. So every row is safe
//! to write twice, and a row that makes a step look done is inserted after the rest of that step.
//!
//! The other sessions that a change affects are looked up only after the change is stored. Of two
//! concurrent writers, at least one therefore sees what the other did.

use std::collections::{BTreeSet, HashMap};

use driftgate_model::batch::{Batch, Lineage, UserAttributes};
use driftgate_model::{Digest, SessionKey};

use super::clock::now_us;
use super::cluster::Cluster;
use super::document::{self, FILES, File};
use super::index::{self, IndexEntry, Topic};
use super::row::{self, Chunk, Kind, Link, VersionedRow, digest_of};
use super::session_tree::{self, SessionTrees};
use super::{gate_state, source_activity};
use crate::rules::{self, OffsetChange, RewrittenFacts};
use crate::{Result, codec};

/// Collects the rows of one write, and inserts them in a safe order.
pub(super) struct Writer<'a> {
    cluster: &'a Cluster,
    pub trees: SessionTrees<'a>,
    batches: &'a [Batch],
    files: HashMap<String, File>,
    entries: Vec<IndexEntry>,
    rows: Vec<VersionedRow>,
    /// The [`Kind::Parent`] rows. They make setting a parent look done, so they go in after `rows`.
    links: Vec<VersionedRow>,
    lineage: Vec<(SessionKey, Lineage)>,
    /// Each session that is written to, and a digest of what it gets.
    changes: Vec<(&'a SessionKey, Digest)>,
    outdated: Vec<(&'a SessionKey, Outdated)>,
}

/// Which of a session's chunks from one edition of a file are no longer wanted.
enum Outdated {
    /// The chunks from readings before this one.
    ReadBefore(Digest, u64),
    /// The chunks that the rewritten file repeats.
    RepeatedIn(Digest, RewrittenFacts),
}

impl<'a> Writer<'a> {
    /// Loads what a write needs to know of the batches' sessions and `others`, and their rows of
    /// `kinds`.
    pub fn begin(
        cluster: &'a Cluster,
        batches: &'a [Batch],
        others: impl IntoIterator<Item = &'a SessionKey>,
        kinds: &[Kind],
    ) -> Result<Self> {
        let parts = batches.iter().flat_map(|batch| &batch.parts);
        let sessions = parts.flat_map(|part| [&part.session].into_iter().chain(&part.part_of));
        let kinds = [&[Kind::UserAttributes, Kind::Halt], kinds].concat();
        let paths = batches.iter().filter_map(|batch| Some(batch.file.as_ref()?.path.as_str()));
        Ok(Self {
            cluster,
            trees: SessionTrees::load(cluster, sessions.chain(others), &kinds)?,
            batches,
            files: document::files(cluster, paths)?,
            entries: Vec::new(),
            rows: Vec::new(),
            links: Vec::new(),
            lineage: Vec::new(),
            changes: Vec::new(),
            outdated: Vec::new(),
        })
    }

    pub fn commit(mut self) -> Result<()> {
        self.batches.iter().try_for_each(|batch| self.add(batch))?;
        self.cluster.insert(std::mem::take(&mut self.entries))?;
        self.cluster.insert(std::mem::take(&mut self.rows))?;
        self.cluster.insert(std::mem::take(&mut self.links))?;
        self.withdraw_outdated()?;
        self.update_related()?;
        let files =
            self.files.iter().map(|(path, file)| Ok((FILES, &**path, codec::encode(file)?)));
        document::put(self.cluster, files.collect::<Result<_>>()?)?;
        let activity = self.batches.iter().filter_map(|batch| batch.sighting.as_ref());
        source_activity::add(self.cluster, activity)
    }

    fn add(&mut self, batch: &'a Batch) -> Result<()> {
        let origin = self.advance_offset(batch)?;
        for part in &batch.parts {
            let session = &part.session;
            if let Some(parent) = &part.part_of {
                self.set_parent(session, parent, part.moves)?;
            }
            let mut change = Digest::default();
            if part.replaces
                && let Some((file, reading)) = origin
            {
                self.outdated.push((session, Outdated::ReadBefore(file, reading)));
                change = file.and_number(reading);
            }
            if part.packed.is_some() || !part.facts.is_empty() {
                let facts = codec::packed(part)?.into_owned();
                let chunk = Chunk { source: batch.source, origin, facts };
                let row = VersionedRow::chunk(session, &chunk, now_us())?;
                change = change.and_number(row.key);
                self.rows.push(row);
                self.entries
                    .extend(origin.map(|(file, _)| IndexEntry::new(session, Topic::File, file)));
            }
            self.changes.push((session, change));
            let root = self.trees.root(session);
            for &lineage in &part.lineage {
                self.entries.push(IndexEntry::of_lineage(&root, lineage));
                self.lineage.push((root.clone(), lineage));
            }
            self.annotate(&root, &part.user_attributes.clone().under(&batch.user_attributes))?;
        }
        Ok(())
    }

    /// Applies [`rules::offset_change`], and returns the origin of the batch's chunks.
    fn advance_offset(&mut self, batch: &'a Batch) -> Result<Option<(Digest, u64)>> {
        let Some(progress) = &batch.file else { return Ok(None) };
        let file = self.files.entry(progress.path.clone()).or_default();
        let change = rules::offset_change(file.offset.as_ref(), progress);
        if change != OffsetChange::Keep {
            file.offset = Some(progress.to.clone());
        }
        if change == OffsetChange::Restart {
            let edition = file.digest(&progress.path);
            for part in &batch.parts {
                let repeated = Outdated::RepeatedIn(edition, RewrittenFacts::of(part)?);
                self.outdated.push((&part.session, repeated));
            }
            file.edition += 1;
        }
        if batch.parts.iter().any(|part| part.replaces) {
            file.reading += 1;
        }
        Ok(Some((file.digest(&progress.path), file.reading)))
    }

    /// Makes `child` a subagent of `parent` if the rules allow it. The new root takes over the
    /// child's attributes and halt here, and its forks in [`Self::update_related`].
    fn set_parent(&mut self, child: &SessionKey, parent: &SessionKey, moves: bool) -> Result<()> {
        let root = self.trees.root(parent);
        let former = self.trees.root(child);
        if !rules::may_set_parent(child, &former, &root, moves) {
            return Ok(());
        }
        self.rows.push(VersionedRow::naming(parent, Kind::Child, child)?);
        let own = self.trees.attributes(&root)?;
        self.annotate(&root, &rules::inherit_attributes(self.trees.attributes(child)?, &own))?;
        let state_of = |session| gate_state::read(&self.trees, session);
        if let Some(halted) = rules::pass_halt_up(state_of(child)?, state_of(&root)?) {
            self.put(gate_state::halt_row(&self.trees, &root, &halted)?)?;
        }
        let link = Link { parent: parent.clone(), former: (former != *child).then_some(former) };
        let version = self.trees.next_version(child, Kind::Parent);
        let link = VersionedRow::single(child, Kind::Parent, version, link)?;
        self.trees.put(link.clone())?;
        self.links.push(link);
        Ok(())
    }

    /// Adds a row for each of the attributes that the root does not have yet.
    pub fn annotate(&mut self, root: &SessionKey, attributes: &UserAttributes) -> Result<()> {
        let before = self.trees.attributes(root)?;
        let now = before.clone().under(attributes);
        if now == before {
            return Ok(());
        }
        let unchanged = row::attribute_bodies(&before);
        let version = self.trees.next_version(root, Kind::UserAttributes);
        for body in row::attribute_bodies(&now).iter().filter(|body| !unchanged.contains(body)) {
            let key = body.0.map(Digest::of).unwrap_or_default();
            self.put(VersionedRow::new(root, Kind::UserAttributes, key, version, body)?)?;
        }
        self.entries.extend(IndexEntry::of_labels(root, &now.labels)?);
        Ok(())
    }

    /// Adds a row to the write, and lets the rest of the write see it.
    pub fn put(&mut self, row: VersionedRow) -> Result<()> {
        self.rows.push(row.clone());
        self.trees.put(row)
    }

    fn withdraw_outdated(&self) -> Result<()> {
        let mut by_session: HashMap<&SessionKey, Vec<&Outdated>> = HashMap::new();
        for (session, outdated) in &self.outdated {
            by_session.entry(session).or_default().push(outdated);
        }
        let ids = by_session.keys().map(|key| &*key.id);
        let mut withdrawn = Vec::new();
        for row in session_tree::fetch(self.cluster, ids, &[Kind::LoggedChunk])? {
            let Some(outdated) = by_session.get(&row.session()) else { continue };
            if !row.is_withdrawn() && is_outdated(&row.read()?, outdated)? {
                withdrawn.push(row.withdrawn());
            }
        }
        self.cluster.insert(withdrawn)
    }

    /// Links new forks to each other. For each session that was written to, it then changes the
    /// revisions of its root and its forks, so that their summaries become stale too.
    fn update_related(&self) -> Result<()> {
        let mut pairs = index::forks(self.cluster, &self.lineage)?;
        let changed = self.changes.iter().map(|(session, _)| *session);
        let mut trees = SessionTrees::load(self.cluster, changed.clone(), &[Kind::Fork])?;
        for child in changed.filter(|session| !trees.is_root(session)) {
            let forks = trees.linked(child, Kind::Fork)?;
            pairs.extend(forks.into_iter().map(|fork| (child.clone(), fork)));
        }
        trees.extend(pairs.iter().flat_map(|(one, other)| [one, other]))?;

        let mut rows = Vec::new();
        for (one, other) in pairs.iter().flat_map(|(one, other)| [(one, other), (other, one)]) {
            let (one, other) = (trees.root(one), trees.root(other));
            let row = VersionedRow::naming(&one, Kind::Fork, &other)?;
            if one != other && trees.of(&one, Kind::Fork).all(|known| known.key != row.key) {
                trees.put(row.clone())?;
                rows.push(row);
            }
        }
        for (session, change) in &self.changes {
            let root = trees.root(session);
            let link = trees.one(session, Kind::Parent);
            let former = trees.read(session, Kind::Parent)?.and_then(|link: Link| link.former);
            let mut others = BTreeSet::from_iter(trees.linked(&root, Kind::Fork)?);
            others.extend(former.map(|former| trees.root(&former)));
            others.insert(root);
            others.remove(*session);
            let cause =
                change.and_digest(digest_of(session)).and_number(link.map_or(0, |it| it.version));
            for other in &others {
                rows.push(VersionedRow::touch(other, cause)?);
            }
        }
        self.cluster.insert(rows)
    }
}

fn is_outdated(chunk: &Chunk, outdated: &[&Outdated]) -> Result<bool> {
    let Some((edition, reading)) = chunk.origin else { return Ok(false) };
    for each in outdated {
        let applies = match each {
            Outdated::ReadBefore(of, newest) => edition == *of && reading < *newest,
            Outdated::RepeatedIn(of, facts) => edition == *of && facts.repeats(&chunk.facts)?,
        };
        if applies {
            return Ok(true);
        }
    }
    Ok(false)
}

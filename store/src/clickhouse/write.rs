//! Writes batches without a transaction.
//!
//! Any step may fail on one shard, and the sender then sends it all again. So each row can be written twice, and a
//! row that makes a step look done goes in after the rest of that step. Whoever else a change concerns is looked up
//! only once it is stored, so that of two writers at least one sees what the other did.

use std::collections::{BTreeSet, HashMap, HashSet};

use driftgate_model::batch::{Batch, Lineage, Part, UserAttributes};
use driftgate_model::fact::Fact;
use driftgate_model::gate::RUN_LABEL;
use driftgate_model::outcome::{ROLE_LABEL, TASK_LABEL};
use driftgate_model::{Digest, SessionKey};

use super::cluster::{Cluster, after, tick};
use super::document::{self, FILES, File};
use super::family::{self, Family};
use super::mark::{self, Mark, Topic};
use super::note::{Chunk, Kind, Link, Note, digest_of};
use super::{gate, sighting};
use crate::{Result, codec};

pub(super) struct Writing<'a> {
    cluster: &'a Cluster,
    pub family: Family<'a>,
    batches: &'a [Batch],
    files: HashMap<String, File>,
    marks: Vec<Mark>,
    notes: Vec<Note>,
    links: Vec<Note>,
    lineage: Vec<(SessionKey, Lineage)>,
    /// Each session that gets something, and a digest of what.
    changes: Vec<(&'a SessionKey, Digest)>,
    outdated: Vec<(&'a SessionKey, Outdated)>,
}

/// Which of a session's chunks from one edition of a file are no longer wanted.
enum Outdated {
    ReadBefore(Digest, u64),
    /// Some agents write a session's whole file again at every step. Each version would else be kept.
    RepeatedIn(Digest, HashSet<Digest>),
}

impl<'a> Writing<'a> {
    /// Reads what is needed of the batches' sessions and of `others`, with any further kinds of note.
    pub fn begin(
        cluster: &'a Cluster,
        batches: &'a [Batch],
        others: &[SessionKey],
        kinds: &[Kind],
    ) -> Result<Self> {
        let parts = batches.iter().flat_map(|batch| &batch.parts);
        let sessions = parts.flat_map(|part| [&part.session].into_iter().chain(&part.part_of));
        let kinds = [&[Kind::UserAttributes, Kind::Halt], kinds].concat();
        let paths = batches.iter().filter_map(|batch| Some(batch.file.as_ref()?.path.as_str()));
        let (marks, notes, links, lineage, changes, outdated) = Default::default();
        Ok(Self {
            cluster,
            family: Family::load(cluster, sessions.chain(others), &kinds)?,
            batches,
            files: document::files(cluster, paths)?,
            marks,
            notes,
            links,
            lineage,
            changes,
            outdated,
        })
    }

    pub fn commit(mut self) -> Result<()> {
        self.batches.iter().try_for_each(|batch| self.add(batch))?;
        self.cluster.insert(std::mem::take(&mut self.marks))?;
        self.cluster.insert(std::mem::take(&mut self.notes))?;
        self.cluster.insert(std::mem::take(&mut self.links))?;
        self.withdraw_outdated()?;
        self.tell_others()?;
        let files =
            self.files.iter().map(|(path, file)| Ok((FILES, &**path, codec::encode(file)?)));
        document::put(self.cluster, files.collect::<Result<_>>()?)?;
        sighting::add(self.cluster, self.batches.iter().filter_map(|it| it.sighting.as_ref()))
    }

    fn add(&mut self, batch: &'a Batch) -> Result<()> {
        let origin = self.advance(batch)?;
        for part in &batch.parts {
            let session = &part.session;
            if let Some(parent) = &part.part_of {
                self.adopt(session, parent, part.moves)?;
            }
            let mut change = Digest::default();
            if let Some((file, reading)) = origin.filter(|_| part.replaces) {
                self.outdated.push((session, Outdated::ReadBefore(file, reading)));
                change = file.and_number(reading);
            }
            if part.packed.is_some() || !part.facts.is_empty() {
                let facts = codec::packed(part)?.into_owned();
                let note =
                    Note::chunk(session, &Chunk { source: batch.source, origin, facts }, tick())?;
                change = change.and_number(note.key);
                self.notes.push(note);
                self.marks.extend(origin.map(|(file, _)| Mark::new(session, Topic::File, file)));
            }
            self.changes.push((session, change));
            let root = self.family.root(session);
            for &lineage in &part.lineage {
                self.marks.push(Mark::of_lineage(&root, lineage));
                self.lineage.push((root.clone(), lineage));
            }
            self.annotate(&root, &part.given.clone().under(&batch.given))?;
        }
        Ok(())
    }

    /// Moves a file's bookmark, unless another process has done so since this reader started from it.
    fn advance(&mut self, batch: &'a Batch) -> Result<Option<(Digest, u64)>> {
        let Some(progress) = &batch.file else { return Ok(None) };
        let file = self.files.entry(progress.path.clone()).or_default();
        if file.bookmark == progress.from {
            file.bookmark = Some(progress.to.clone());
            if progress.was_rewritten {
                let edition = file.digest(&progress.path);
                for part in &batch.parts {
                    self.outdated.push((&part.session, Outdated::RepeatedIn(edition, ids(part)?)));
                }
                file.edition += 1;
            }
        }
        file.reading += u64::from(batch.parts.iter().any(|part| part.replaces));
        Ok(Some((file.digest(&progress.path), file.reading)))
    }

    /// Makes a session part of another, unless that would close a circle, or it has a parent and does not move.
    fn adopt(&mut self, child: &SessionKey, parent: &SessionKey, moves: bool) -> Result<()> {
        let (root, former) = (self.family.root(parent), self.family.root(child));
        if root == former || (former != *child && !moves) {
            return Ok(());
        }
        self.notes.push(Note::new(parent, Kind::Child, digest_of(child), 0, child)?);
        let inherited = self.family.given(child)?.under(&self.family.given(&root)?);
        self.annotate(&root, &inherited)?;
        if let Some(halt) = gate::handed_over(&self.family, child, &root)? {
            self.note(halt)?;
        }
        let link = Link { parent: parent.clone(), former: (former != *child).then_some(former) };
        let version = after(self.family.one(child, Kind::Parent).map(|link| link.version));
        let link = Note::new(child, Kind::Parent, Digest::default(), version, &link)?.weighed();
        self.family.put(link.clone())?;
        self.links.push(link);
        Ok(())
    }

    pub fn annotate(&mut self, root: &SessionKey, given: &UserAttributes) -> Result<()> {
        let before = self.family.given(root)?;
        let now = before.clone().under(given);
        let project = now.project.iter().filter(|_| now.project != before.project);
        let labels =
            now.labels.iter().filter(|(name, value)| before.labels.get(*name) != Some(value));
        let news = project.map(|project| (None, project));
        for (name, value) in news.chain(labels.map(|(name, value)| (Some(name.as_str()), value))) {
            let key = name.map(Digest::of).unwrap_or_default();
            let stored = self.family.of(root, Kind::UserAttributes).find(|note| note.key == key.0);
            let version = after(stored.map(|note| note.version));
            self.note(
                Note::new(root, Kind::UserAttributes, key, version, &(name, value))?.weighed(),
            )?;
        }
        if now != before {
            self.marks.extend(marks_of(root, &now)?);
        }
        Ok(())
    }

    pub fn note(&mut self, note: Note) -> Result<()> {
        self.notes.push(note.clone());
        self.family.put(note)
    }

    fn withdraw_outdated(&self) -> Result<()> {
        let mut rules: HashMap<&SessionKey, Vec<&Outdated>> = HashMap::new();
        self.outdated.iter().for_each(|(key, rule)| rules.entry(key).or_default().push(rule));
        let mut withdrawn = Vec::new();
        for note in family::notes(self.cluster, rules.keys().map(|key| &*key.id), &[Kind::Logged])?
        {
            let Some(rules) = rules.get(&note.session()).filter(|_| note.tick() > 0) else {
                continue;
            };
            let chunk: Chunk = note.read()?;
            let Some((file, reading)) = chunk.origin else { continue };
            let facts: Vec<Fact> = codec::decode(&chunk.facts)?;
            let is_outdated = |rule: &&Outdated| match rule {
                Outdated::ReadBefore(same, newest) => file == *same && reading < *newest,
                Outdated::RepeatedIn(same, ids) => {
                    file == *same && facts.iter().all(|fact| ids.contains(&fact.id))
                }
            };
            withdrawn.extend(rules.iter().any(is_outdated).then(|| note.withdrawn()));
        }
        self.cluster.insert(withdrawn)
    }

    /// Records new kin, and changes the revision of the roots and kin of the sessions that were written to.
    fn tell_others(&self) -> Result<()> {
        let lineage: Vec<_> = self.lineage.iter().map(|(root, mark)| (root, *mark)).collect();
        let mut pairs = mark::kin(self.cluster, &lineage)?;
        let changed = self.changes.iter().map(|(session, _)| *session);
        let mut family = Family::load(self.cluster, changed.clone(), &[Kind::Kin])?;
        for child in changed.filter(|session| !family.is_root(session)) {
            pairs.extend(
                family.named(child, Kind::Kin)?.into_iter().map(|kin| (child.clone(), kin)),
            );
        }
        family.extend(pairs.iter().flat_map(|(one, other)| [one, other]))?;

        let mut notes = Vec::new();
        for (one, other) in pairs.iter().flat_map(|(one, other)| [(one, other), (other, one)]) {
            let (one, other) = (family.root(one), family.root(other));
            let note = Note::once(&one, Kind::Kin, digest_of(&other), &other)?;
            if one != other && family.of(&one, Kind::Kin).all(|known| known.key != note.key) {
                family.put(note.clone())?;
                notes.push(note);
            }
        }
        for (session, change) in &self.changes {
            let (root, link) = (family.root(session), family.one(session, Kind::Parent));
            let former = link.map(Note::read::<Link>).transpose()?.and_then(|link| link.former);
            let mut others = BTreeSet::from_iter(family.named(&root, Kind::Kin)?);
            others.extend(former.map(|former| family.root(&former)).into_iter().chain([root]));
            others.remove(*session);
            let cause =
                change.and_digest(digest_of(session)).and_number(link.map_or(0, |it| it.version));
            for other in &others {
                notes.push(Note::once(other, Kind::Touch, cause, &())?);
            }
        }
        self.cluster.insert(notes)
    }
}

/// Those by which a session with these labels is found.
pub(super) fn marks_of(
    session: &SessionKey,
    UserAttributes { labels, .. }: &UserAttributes,
) -> Result<Vec<Mark>> {
    let run = labels.get(RUN_LABEL).map(|run| Mark::new(session, Topic::Run, Digest::of(run)));
    let role = labels.get(TASK_LABEL).zip(labels.get(ROLE_LABEL));
    let role = role.map(|(task, role)| Mark::of_role(session, task, role)).transpose()?;
    Ok(run.into_iter().chain(role).collect())
}

fn ids(part: &Part) -> Result<HashSet<Digest>> {
    let facts: Vec<Fact> = codec::decode(&codec::packed(part)?)?;
    Ok(facts.iter().map(|fact| fact.id).collect())
}

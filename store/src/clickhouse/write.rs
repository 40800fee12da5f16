//! Writes batches without a transaction.
//!
//! Any step may fail, and the sender then sends everything again. So each step is safe to repeat, and the
//! file offsets, which make a write look done, go last.
//!
//! The sessions that a write affects are looked up only after its facts are stored. Of two concurrent
//! writers, at least one therefore sees what the other did.

use std::collections::{BTreeSet, HashMap};

use driftgate_model::batch::{Batch, Lineage};
use driftgate_model::{Digest, SessionKey};

use super::activity;
use super::chunk::{self, Chunk, Origin};
use super::clock::now_us;
use super::database::Database;
use super::document::{self, FILES, File};
use super::events;
use super::marks::{self, Mark, Topic};
use super::property::{Kind, name_of};
use super::session_tree::{self, SessionTrees};
use super::sql::sql;
use crate::rules::{self, OffsetChange, RewrittenFacts};
use crate::{Result, codec};

/// Which of a session's chunks from one edition of a file are no longer wanted.
enum Outdated {
    /// The chunks from readings before this one.
    ReadBefore(Digest, u64),
    /// The chunks that the rewritten file repeats.
    RepeatedIn(Digest, RewrittenFacts),
}

/// What a write puts into the sharded tables, and what it does to its files.
#[derive(Default)]
struct Plan<'a> {
    files: HashMap<String, File>,
    chunks: Vec<Chunk>,
    marks: Vec<Mark>,
    lineage: Vec<(SessionKey, Lineage)>,
    outdated: HashMap<&'a SessionKey, Vec<Outdated>>,
    /// The sessions whose facts change.
    changed: BTreeSet<&'a SessionKey>,
}

/// Stores the batches, and returns the roots whose facts have changed.
pub(super) fn batches(database: &Database, batches: &[Batch]) -> Result<BTreeSet<SessionKey>> {
    let paths = batches.iter().filter_map(|batch| Some(batch.file.as_ref()?.path.as_str()));
    let mut plan = Plan { files: document::files(database, paths)?, ..Plan::default() };
    batches.iter().try_for_each(|batch| plan.add(batch))?;
    events::insert(database, plan.chunks)?;
    database.insert(&plan.marks)?;
    withdraw(database, &plan.outdated)?;

    let kinds = [Kind::Changed, Kind::Fork, Kind::Project, Kind::Label, Kind::Halt];
    let mut trees = SessionTrees::load(database, session_tree::sessions_in(batches), &kinds)?;
    let mut marks = Vec::new();
    for batch in batches {
        for root in trees.apply(batch)? {
            marks.extend(Mark::of_labels(&root, &trees.attributes(&root)?.labels)?);
        }
    }
    link_forks(&mut trees, marks::forks(database, &plan.lineage)?, batches)?;
    let roots: BTreeSet<_> = plan.changed.iter().map(|session| trees.root(session)).collect();
    let mut affected = roots.clone();
    for root in &roots {
        affected.extend(trees.linked(root, Kind::Fork)?);
    }
    trees.extend(&affected)?;
    affected.iter().try_for_each(|session| trees.set(session, Kind::Changed, "", ()))?;
    database.insert(&marks)?;
    database.insert_properties(trees.changes)?;

    let files = plan.files.iter().map(|(path, file)| Ok((FILES, &**path, codec::encode(file)?)));
    document::put(database, files.collect::<Result<_>>()?)?;
    activity::add(database, batches.iter().filter_map(|batch| batch.sighting.as_ref()))?;
    Ok(roots)
}

impl<'a> Plan<'a> {
    fn add(&mut self, batch: &'a Batch) -> Result<()> {
        let origin = self.advance_offset(batch)?;
        for part in &batch.parts {
            let session = &part.session;
            if part.replaces
                && let Some((file, reading)) = origin
            {
                self.outdated.entry(session).or_default().push(Outdated::ReadBefore(file, reading));
                self.changed.insert(session);
            }
            if part.packed.is_some() || !part.facts.is_empty() {
                let facts = codec::packed(part)?.into_owned();
                self.chunks.push(Chunk::new(session, batch.source, origin, facts, now_us()));
                self.marks.extend(origin.map(|(file, _)| Mark::new(session, Topic::File, file)));
                self.changed.insert(session);
            }
            for &lineage in &part.lineage {
                self.marks.push(Mark::of_lineage(session, lineage));
                self.lineage.push((session.clone(), lineage));
            }
        }
        Ok(())
    }

    /// Applies [`rules::offset_change`], and returns the origin of the batch's chunks.
    fn advance_offset(&mut self, batch: &'a Batch) -> Result<Option<Origin>> {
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
                self.outdated.entry(&part.session).or_default().push(repeated);
            }
            file.edition += 1;
        }
        if batch.parts.iter().any(|part| part.replaces) {
            file.reading += 1;
        }
        Ok(Some((file.digest(&progress.path), file.reading)))
    }
}

fn withdraw(database: &Database, outdated: &HashMap<&SessionKey, Vec<Outdated>>) -> Result<()> {
    let mut withdrawn = Vec::new();
    for chunk in chunk::fetch(database, outdated.keys().copied(), sql!("file != 0"))? {
        let Some(outdated) = outdated.get(&chunk.session()) else { continue };
        if !chunk.is_withdrawn() && is_outdated(&chunk, outdated)? {
            withdrawn.push(chunk.withdrawn());
        }
    }
    events::insert(database, withdrawn)
}

fn is_outdated(chunk: &Chunk, outdated: &[Outdated]) -> Result<bool> {
    for each in outdated {
        let applies = match each {
            Outdated::ReadBefore(of, newest) => chunk.file == of.0 && chunk.reading < *newest,
            Outdated::RepeatedIn(of, facts) => chunk.file == of.0 && facts.repeats(&chunk.facts)?,
        };
        if applies {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Links the roots of each pair as forks of each other. A root also takes over its subagents' forks.
fn link_forks(
    trees: &mut SessionTrees<'_>,
    mut pairs: BTreeSet<(SessionKey, SessionKey)>,
    batches: &[Batch],
) -> Result<()> {
    for child in session_tree::sessions_in(batches).filter(|session| !trees.is_root(session)) {
        let forks = trees.linked(child, Kind::Fork)?;
        pairs.extend(forks.into_iter().map(|fork| (child.clone(), fork)));
    }
    trees.extend(pairs.iter().map(|(_, other)| other))?;
    for (one, other) in pairs.iter().flat_map(|(one, other)| [(one, other), (other, one)]) {
        let (one, other) = (trees.root(one), trees.root(other));
        let name = name_of(&other);
        if one != other && trees.of(&one, Kind::Fork).all(|known| known.name != name) {
            trees.set(&one, Kind::Fork, &name, &other)?;
        }
    }
    Ok(())
}

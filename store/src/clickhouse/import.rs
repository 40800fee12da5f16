//! Copies another store into ClickHouse.
//!
//! The copied rows have versions from before the copy, so that it can be repeated and never undoes a later
//! change.

use driftgate_model::{Digest, SessionKey};

use super::activity;
use super::chunk::Chunk;
use super::clock::now_us;
use super::database::Database;
use super::decision::Decision;
use super::document::{Document, FILES, File};
use super::events;
use super::handle::ClickHouseStore;
use super::marks::{Mark, Topic};
use super::outcome::{self, OutcomeRow};
use super::property::{Kind, Property, name_of};
use super::record::Pruned;
use crate::transfer::{Export, Exported, Piece};
use crate::{Result, codec};

impl ClickHouseStore {
    /// Copies `source` into this store, and returns how many summarised sessions it had. `machine`
    /// is put before each local file's path, to tell it from the same path on another machine.
    pub fn import(&mut self, source: &dyn Export, machine: &str) -> Result<usize> {
        let mut roots = 0;
        source.export(&mut |piece| {
            if let Piece::Sessions(sessions) = &piece {
                roots += sessions.iter().filter(|session| session.is_listed).count();
            }
            store(&self.database, piece, machine)
        })?;
        Ok(roots)
    }
}

/// Copies a store that was shared already, and whose paths therefore name their machines.
pub(super) fn all(database: &Database, source: &dyn Export) -> Result<()> {
    source.export(&mut |piece| store(database, piece, ""))
}

fn store(database: &Database, piece: Piece, machine: &str) -> Result<()> {
    match piece {
        Piece::Sessions(sessions) => {
            let mut rows = Rows::default();
            sessions.into_iter().try_for_each(|session| rows.add(session, machine))?;
            events::insert(database, rows.chunks)?;
            database.insert(&rows.marks)?;
            database.insert_properties(rows.properties)
        }
        // A sought mark and a shared mark whose lowest bit is set look alike, so such a mark is
        // stored as both.
        Piece::Lineage(marks) => {
            let rows = |(session, digest): &(SessionKey, Digest)| {
                let sought =
                    (digest.0 & 1 == 1).then(|| Mark::new(session, Topic::SoughtLineage, *digest));
                sought.into_iter().chain([Mark::new(session, Topic::Lineage, *digest)])
            };
            database.insert(&Vec::from_iter(marks.iter().flat_map(rows)))
        }
        Piece::Files(files) => {
            let row = |(path, offset)| {
                let body = codec::encode(&File { offset, ..File::default() })?;
                let key = on_machine(machine, path);
                Ok(Document { collection: FILES.to_owned(), key, version: 0, body })
            };
            database.insert(&files.into_iter().map(row).collect::<Result<Vec<_>>>()?)
        }
        Piece::Documents(documents) => {
            let row =
                |(version, collection, key, body)| Document { collection, key, version, body };
            database.insert(&Vec::from_iter(documents.into_iter().map(row)))
        }
        Piece::Decisions(decisions) => {
            let row = |(timestamp, SessionKey { agent, id: session_id }, entry)| Decision {
                timestamp,
                session_id,
                agent,
                entry,
            };
            database.insert(&Vec::from_iter(decisions.into_iter().map(row)))
        }
        Piece::Outcomes(all) => {
            let rows = all.iter().map(|(at, outcome)| OutcomeRow::new(outcome, *at, *at));
            database.insert(&rows.collect::<Result<Vec<_>>>()?)?;
            let ids: Vec<String> = all.into_iter().filter_map(|(_, it)| it.session_id).collect();
            outcome::mark_changed(database, &ids)
        }
        Piece::SourceActivity(mut activity) => {
            // Counts are added up, so those that an earlier copy brought must not be added again.
            for old in activity::all(database)? {
                activity.retain(|new| {
                    new.agent != old.agent
                        || new.route != old.route
                        || new.first_seen_at < old.first_seen_at
                });
            }
            activity::add(database, activity.iter())
        }
    }
}

/// Puts the machine before a local path. A path that a laptop sent to a daemon already has one.
fn on_machine(machine: &str, path: String) -> String {
    if std::path::Path::new(&path).is_absolute() { format!("{machine}{path}") } else { path }
}

#[derive(Default)]
struct Rows {
    chunks: Vec<Chunk>,
    marks: Vec<Mark>,
    properties: Vec<Property>,
}

impl Rows {
    fn add(&mut self, session: Exported, machine: &str) -> Result<()> {
        let key = &session.key;
        let version = session.revision.saturating_add(1);
        let rows = &mut self.properties;
        // A root comes after its subagents, and so is summarised again even if only they have changed.
        rows.push(Property::new(key, Kind::Changed, "copy", now_us(), ())?);
        if let Some(parent) = &session.parent {
            rows.push(Property::new(parent, Kind::Child, &name_of(key), version, key)?);
            rows.push(Property::new(key, Kind::Parent, "", version, parent)?);
        }
        if let Some(project) = &session.attributes.project {
            rows.push(Property::new(key, Kind::Project, "", version, project)?);
        }
        for (name, value) in &session.attributes.labels {
            rows.push(Property::new(key, Kind::Label, name, version, value)?);
        }
        for other in &session.forks {
            rows.push(Property::new(key, Kind::Fork, &name_of(other), version, other)?);
        }
        if let Some(through) = &session.finished_through {
            rows.push(Property::new(key, Kind::Finished, "", version, through)?);
        }
        if session.pruned.is_some() {
            let pruned: Pruned = (0, session.pruned);
            rows.push(Property::new(key, Kind::Pruned, "", version, pruned)?);
        }
        // The gate's memory is not copied, because it holds a cursor into the other store.
        if let Some(state) = &session.gate_state {
            let halt = (&state.halt, state.resumed_at);
            rows.push(Property::new(key, Kind::Halt, "", state.revision as u64, halt)?);
        }
        self.marks.extend(Mark::of_labels(key, &session.attributes.labels)?);
        for (task, role) in &session.roles {
            self.marks.push(Mark::of_role(key, task, role)?);
        }
        for (version, source, path, facts) in session.chunks {
            let origin = path.map(|path| (File::default().digest(&on_machine(machine, path)), 0));
            self.marks.extend(origin.map(|(file, _)| Mark::new(key, Topic::File, file)));
            if !facts.is_empty() {
                self.chunks.push(Chunk::new(key, source, origin, facts, version));
            }
        }
        Ok(())
    }
}

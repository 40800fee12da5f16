//! Copies a SQLite store into ClickHouse.
//!
//! The copied rows get low versions, so that a copy can be repeated and never undoes a later
//! change.

use driftgate_model::{Digest, SessionKey};

use super::cluster::Cluster;
use super::document::{Document, FILES, File};
use super::gate::Decision;
use super::index::{IndexEntry, Topic};
use super::open::ClickHouseStore;
use super::row::{self, Chunk, Kind, Link, VersionedRow};
use super::{outcomes, source_activity};
use crate::sqlite::export::{Exported, Piece};
use crate::{Result, SqliteStore, codec};

impl ClickHouseStore {
    /// Copies `source` into this store, and returns how many summarised sessions it had. `machine`
    /// is put before each file's path, to tell it from the same path on another machine.
    pub fn import(&mut self, source: &SqliteStore, machine: &str) -> Result<usize> {
        let mut roots = 0;
        source.export(&mut |piece| {
            if let Piece::Sessions(sessions) = &piece {
                roots += sessions.iter().filter(|session| session.is_listed).count();
            }
            store(&self.cluster, piece, machine)
        })?;
        Ok(roots)
    }
}

fn store(cluster: &Cluster, piece: Piece, machine: &str) -> Result<()> {
    match piece {
        Piece::Sessions(sessions) => {
            let (mut rows, mut entries) = Default::default();
            for session in sessions {
                add(session, machine, &mut rows, &mut entries)?;
            }
            cluster.insert(entries)?;
            cluster.insert(rows)
        }
        // SQLite stores a sought mark and a shared mark whose lowest bit is set alike, so such a
        // mark is indexed as both.
        Piece::Lineage(entries) => {
            let rows = |(session, digest): &(SessionKey, Digest)| {
                let sought = (digest.0 & 1 == 1)
                    .then(|| IndexEntry::new(session, Topic::SoughtLineage, *digest));
                sought.into_iter().chain([IndexEntry::new(session, Topic::Lineage, *digest)])
            };
            cluster.insert(entries.iter().flat_map(rows).collect())
        }
        Piece::Files(files) => {
            let row = |(path, offset)| {
                let body = codec::encode(&File { offset, ..File::default() })?;
                let key = on_machine(machine, path);
                Ok(Document { collection: FILES.to_owned(), key, version: 0, body })
            };
            cluster.insert(files.into_iter().map(row).collect::<Result<_>>()?)
        }
        Piece::Documents(documents) => {
            let row =
                |(version, collection, key, body)| Document { collection, key, version, body };
            cluster.insert(documents.into_iter().map(row).collect())
        }
        Piece::Decisions(decisions) => {
            let rows = decisions.into_iter().map(|(timestamp, SessionKey { agent, id }, entry)| {
                Decision { timestamp, id, agent, entry }
            });
            cluster.insert(rows.collect())
        }
        Piece::Outcomes(all) => {
            let rows = all.iter().map(|(at, outcome)| outcomes::OutcomeRow::new(outcome, *at, *at));
            cluster.insert(rows.collect::<Result<_>>()?)?;
            let ids: Vec<String> = all.into_iter().filter_map(|(_, it)| it.session_id).collect();
            outcomes::touch(cluster, &ids)
        }
        Piece::SourceActivity(mut activity) => {
            // Counts are added up, so those that an earlier copy brought must not be added again.
            for old in source_activity::all(cluster)? {
                activity.retain(|new| {
                    new.agent != old.agent
                        || new.route != old.route
                        || new.first_seen_at < old.first_seen_at
                });
            }
            source_activity::add(cluster, activity.iter())
        }
    }
}

/// Puts the machine before a local path. A path that a laptop sent to a daemon already has one.
fn on_machine(machine: &str, path: String) -> String {
    if std::path::Path::new(&path).is_absolute() { format!("{machine}{path}") } else { path }
}

/// Adds the rows and index entries that stand for one session.
fn add(
    session: Exported,
    machine: &str,
    rows: &mut Vec<VersionedRow>,
    entries: &mut Vec<IndexEntry>,
) -> Result<()> {
    let key = &session.key;
    let version = session.revision;

    // This makes the summary stale even if only a subagent or a fork changed since the last copy.
    rows.push(VersionedRow::touch(key, Digest(version))?);
    if let Some(parent) = &session.parent {
        rows.push(VersionedRow::naming(parent, Kind::Child, key)?);
        let link = Link { parent: parent.clone(), former: None };
        rows.push(VersionedRow::single(key, Kind::Parent, version, link)?);
    }
    for (name, value) in row::attribute_bodies(&session.attributes) {
        let slot = name.map(Digest::of).unwrap_or_default();
        rows.push(VersionedRow::new(key, Kind::UserAttributes, slot, version, &(name, value))?);
    }
    entries.extend(IndexEntry::of_labels(key, &session.attributes.labels)?);
    for (task, role) in &session.roles {
        entries.push(IndexEntry::of_role(key, task, role)?);
    }
    for other in &session.forks {
        rows.push(VersionedRow::naming(key, Kind::Fork, other)?);
    }
    if let Some(through) = &session.finished_through {
        rows.push(VersionedRow::single(key, Kind::Finished, version, through)?);
    }
    if let Some(summary) = &session.pruned {
        rows.push(VersionedRow::single(key, Kind::Pruned, version, (0_u64, summary))?);
    }
    // The gate's memory is not copied, because it holds a cursor into the SQLite store.
    if let Some(state) = &session.gate_state {
        rows.push(VersionedRow::single(key, Kind::Halt, 0, (&state.halt, state.resumed_at))?);
    }
    for (timestamp, source, path, facts) in session.chunks {
        let origin = path.map(|path| (File::default().digest(&on_machine(machine, path)), 0));
        entries.extend(origin.map(|(file, _)| IndexEntry::new(key, Topic::File, file)));
        if !facts.is_empty() {
            rows.push(VersionedRow::chunk(key, &Chunk { source, origin, facts }, timestamp)?);
        }
    }
    Ok(())
}

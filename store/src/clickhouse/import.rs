//! Copies a SQLite store in.
//!
//! Its rows get low versions, so that a copy can be repeated and never undoes what was done here since.

use driftgate_model::{Digest, SessionKey};

use super::cluster::Cluster;
use super::document::{Document, FILES, File};
use super::gate::Decision;
use super::mark::{Mark, Topic};
use super::note::{Chunk, Kind, Link, Note, digest_of};
use super::{ClickHouseStore, outcomes, sighting, write};
use crate::sqlite::export::{Exported, Piece};
use crate::{Result, SqliteStore, codec};

impl ClickHouseStore {
    /// `machine` goes before the paths of files. Returns how many sessions there were.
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
            let (mut notes, mut marks) = Default::default();
            for session in sessions {
                add(session, machine, &mut notes, &mut marks)?;
            }
            cluster.insert(marks)?;
            cluster.insert(notes)
        }
        // SQLite does not tell a mark that is sought from a shared one whose last bit is set.
        Piece::Lineage(marks) => {
            let rows = |(session, mark): &(SessionKey, Digest)| {
                let sought = (mark.0 & 1 == 1).then(|| Mark::new(session, Topic::Sought, *mark));
                sought.into_iter().chain([Mark::new(session, Topic::Had, *mark)])
            };
            cluster.insert(marks.iter().flat_map(rows).collect())
        }
        Piece::Files(files) => {
            let row = |(path, bookmark)| {
                let body = codec::encode(&File { bookmark, ..File::default() })?;
                Ok(Document {
                    shelf: FILES.to_owned(),
                    key: on_machine(machine, path),
                    version: 0,
                    body,
                })
            };
            cluster.insert(files.into_iter().map(row).collect::<Result<_>>()?)
        }
        Piece::Documents(documents) => {
            let row = |(version, shelf, key, text): (_, _, _, String)| Document {
                shelf,
                key,
                version,
                body: text.into_bytes(),
            };
            cluster.insert(documents.into_iter().map(row).collect())
        }
        Piece::Decisions(decisions) => {
            let row = |(tick, SessionKey { agent, id }, entry)| Decision { tick, id, agent, entry };
            cluster.insert(decisions.into_iter().map(row).collect())
        }
        Piece::Outcomes(all) => {
            let rows = all.iter().map(|(at, outcome)| outcomes::Stored::new(outcome, *at, *at));
            cluster.insert(rows.collect::<Result<_>>()?)?;
            let ids: Vec<String> = all.into_iter().filter_map(|(_, it)| it.session_id).collect();
            outcomes::touch(cluster, &ids)
        }
        Piece::Sightings(source_activity) => {
            let known = sighting::all(cluster)?;
            sighting::add(
                cluster,
                source_activity.iter().filter(|new| {
                    !known.iter().any(|old| {
                        (&old.agent, &old.route) == (&new.agent, &new.route)
                            && old.first_seen_at <= new.first_seen_at
                    })
                }),
            )
        }
    }
}

/// A path that a laptop sent to a daemon has its machine already.
fn on_machine(machine: &str, path: String) -> String {
    if std::path::Path::new(&path).is_absolute() { format!("{machine}{path}") } else { path }
}

fn add(
    session: Exported,
    machine: &str,
    notes: &mut Vec<Note>,
    marks: &mut Vec<Mark>,
) -> Result<()> {
    let (key, version, only) = (&session.key, session.revision, Digest::default());
    // What has changed may be a subagent or kin.
    notes.push(Note::once(key, Kind::Touch, Digest(version), &())?);
    if let Some(parent) = &session.parent {
        notes.push(Note::new(parent, Kind::Child, digest_of(key), 0, key)?);
        let link = Link { parent: parent.clone(), former: None };
        notes.push(Note::new(key, Kind::Parent, only, version, &link)?.weighed());
    }
    let labels = session.given.labels.iter().map(|(name, value)| (Some(name.as_str()), value));
    for (name, value) in labels.chain(session.given.project.iter().map(|project| (None, project))) {
        let slot = name.map(Digest::of).unwrap_or_default();
        notes.push(Note::new(key, Kind::UserAttributes, slot, version, &(name, value))?.weighed());
    }
    marks.extend(write::marks_of(key, &session.given)?);
    for (task, role) in &session.roles {
        marks.push(Mark::of_role(key, task, role)?);
    }
    for other in &session.kin {
        notes.push(Note::once(key, Kind::Kin, digest_of(other), other)?);
    }
    if let Some(through) = &session.finished_through {
        notes.push(Note::new(key, Kind::Finished, only, version, through)?.weighed());
    }
    if let Some(summary) = &session.pruned {
        notes.push(Note::new(key, Kind::Pruned, only, version, &(0_u64, summary))?);
    }
    // The gate's memory stays behind, as it points into the other store.
    if let Some(standing) = &session.standing {
        notes.push(Note::new(key, Kind::Halt, only, 0, standing)?);
    }
    for (tick, source, path, facts) in session.chunks {
        let origin = path.map(|path| (File::default().digest(&on_machine(machine, path)), 0));
        marks.extend(origin.map(|(file, _)| Mark::new(key, Topic::File, file)));
        if !facts.is_empty() {
            notes.push(Note::chunk(key, &Chunk { source, origin, facts }, tick)?);
        }
    }
    Ok(())
}

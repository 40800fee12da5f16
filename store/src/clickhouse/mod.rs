//! The store for fleets: ClickHouse, on one server or sharded by session over several.
//!
//! The shards know nothing of each other, and need no settings. This program sends each row to its shard, and merges
//! their answers. All of its SQL runs on ClickHouse 18.16 and later.

mod address;
mod browse;
mod cluster;
mod document;
mod family;
mod gate;
mod import;
mod judging;
mod lane;
mod mark;
mod note;
mod outcomes;
mod prune;
mod record;
mod remask;
mod schema;
mod sighting;
mod sql;
mod stale;
mod summary;
mod write;

use std::collections::BTreeSet;

use driftgate_model::batch::{Batch, FileOffset, SourceActivity, UserAttributes};
use driftgate_model::{Digest, Session, SessionKey};

pub use self::address::Address;
use self::cluster::Cluster;
use self::family::Family;
use self::mark::{Mark, Topic};
use self::note::Kind;
use self::sql::sql;
use self::write::Writing;
use crate::{
    Group, Masks, Placement, Pruning, Record, Result, Selection, Store, Summary, TakeRecord,
};

pub struct ClickHouseStore {
    cluster: Cluster,
    address: Address,
}

impl ClickHouseStore {
    /// Opens the store, and creates it if it does not exist.
    pub fn open(address: &Address) -> Result<Self> {
        let cluster = Cluster::new(address)?;
        schema::prepare(&cluster, address, true)?;
        Ok(Self { cluster, address: address.clone() })
    }

    pub fn open_existing(address: &Address) -> Result<Option<Self>> {
        let cluster = Cluster::new(address)?;
        let exists = schema::prepare(&cluster, address, false)?;
        Ok(exists.then(|| Self { cluster, address: address.clone() }))
    }

    fn roots(&self, sessions: &[SessionKey]) -> Result<BTreeSet<SessionKey>> {
        let family = Family::load(&self.cluster, sessions, &[])?;
        Ok(sessions.iter().map(|session| family.root(session)).collect())
    }
}

impl Store for ClickHouseStore {
    fn write(&mut self, batches: &[Batch]) -> Result<()> {
        Writing::begin(&self.cluster, batches, &[], &[])?.commit()
    }

    fn file_offsets(&self, paths: &[String]) -> Result<Vec<Option<FileOffset>>> {
        let files = document::files(&self.cluster, paths.iter().map(String::as_str))?;
        Ok(paths.iter().map(|path| files.get(path)?.bookmark.clone()).collect())
    }

    fn files(&self, prefix: &str) -> Result<Vec<(String, FileOffset)>> {
        let mut files = Vec::new();
        for found in document::under(&self.cluster, document::FILES, prefix)? {
            let file: document::File = crate::codec::decode(&found.body)?;
            files.extend(file.bookmark.map(|bookmark| (found.key, bookmark)));
        }
        Ok(files)
    }

    fn sessions_of(&self, paths: &[String], others: &[SessionKey]) -> Result<Vec<SessionKey>> {
        let files = document::files(&self.cluster, paths.iter().map(String::as_str))?;
        let editions = files.iter().map(|(path, file)| file.digest(path).0);
        let marks = mark::find(&self.cluster, Topic::File, editions)?;
        let sessions: Vec<_> =
            marks.iter().map(Mark::session).chain(others.iter().cloned()).collect();
        Ok(Vec::from_iter(self.roots(&sessions)?))
    }

    fn placements(&self, sessions: &[SessionKey]) -> Result<Vec<Placement>> {
        let family = Family::load(&self.cluster, sessions, &[Kind::UserAttributes, Kind::Summary])?;
        let placement = |session: &SessionKey| {
            let given = family.given(&family.root(session))?;
            Ok(Placement { given, summary: summary::of(&family, session)? })
        };
        sessions.iter().map(placement).collect()
    }

    fn annotate(&mut self, sessions: &[SessionKey], given: &UserAttributes) -> Result<()> {
        let mut writing = Writing::begin(&self.cluster, &[], sessions, &[])?;
        for session in sessions {
            writing.annotate(&writing.family.root(session), given)?;
        }
        writing.commit()
    }

    fn finish(&mut self, sessions: &[SessionKey]) -> Result<()> {
        summary::finish(&self.cluster, sessions)
    }

    fn stale(&self, stamp: Digest) -> Result<Vec<SessionKey>> {
        stale::sessions(&self.cluster, stamp)
    }

    fn record(&self, session: &SessionKey) -> Result<Option<Record>> {
        let mut found = None;
        self.records(std::slice::from_ref(session), &mut |_, record| found = Some(record))?;
        Ok(found)
    }

    fn records(&self, sessions: &[SessionKey], take: TakeRecord<'_>) -> Result<()> {
        record::each(&self.cluster, sessions, take)
    }

    fn save_summaries(&mut self, stamp: Digest, summaries: &[Summary]) -> Result<()> {
        summary::save(&self.cluster, stamp, summaries)
    }

    fn summaries(&self, selection: &Selection) -> Result<Vec<Session>> {
        Ok(self.listed(selection)?.0)
    }

    fn groups_of(&self, sessions: &[SessionKey]) -> Result<Vec<Group>> {
        let sessions = summary::load(&self.cluster, &Vec::from_iter(self.roots(sessions)?))?;
        Ok(sessions
            .into_iter()
            .map(|it| Group { agent: it.key.agent, project: it.project })
            .collect())
    }

    fn summary(&self, session: &SessionKey) -> Result<Option<Session>> {
        Ok(summary::load(&self.cluster, std::slice::from_ref(session))?.pop())
    }

    fn source_activity(&self) -> Result<Vec<SourceActivity>> {
        sighting::all(&self.cluster)
    }

    fn keys(&self, prefix: &str) -> Result<Vec<SessionKey>> {
        let mut rows: Vec<(String, String)> = self.cluster.gather(&sql!(
            "SELECT DISTINCT agent, id FROM (
                 SELECT agent, id FROM note WHERE kind = ? AND id >= ? AND id < ? AND key != ?
                 GROUP BY id, agent, key HAVING argMax(weight, version) != 0)",
            Kind::Summary,
            prefix,
            format!("{prefix}{}", char::MAX),
            summary::key_of(&None)?.0
        ))?;
        rows.sort_unstable();
        Ok(rows.into_iter().map(|(agent, id)| SessionKey { agent, id }).collect())
    }

    fn prune(&mut self, pruning: Pruning) -> Result<usize> {
        prune::prune(&self.cluster, &self.address, pruning)
    }

    fn remask(&mut self, masks: &Masks) -> Result<()> {
        remask::finish(&self.cluster, &self.address, masks)
    }
}

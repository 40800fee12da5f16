//! Implements [`Store`] for ClickHouse.

use std::collections::BTreeSet;

use driftgate_model::batch::{Batch, FileOffset, SourceActivity, UserAttributes};
use driftgate_model::{Digest, Session, SessionKey};

use super::cluster::Cluster;
use super::index::{self, IndexEntry, Topic};
use super::open::ClickHouseStore;
use super::row::Kind;
use super::session_tree::SessionTrees;
use super::sql::sql;
use super::write::Writer;
use super::{browse, document, prune, record, remask, source_activity, stale, summary};
use crate::{
    Group, Masks, Placement, Pruning, Record, Result, Selection, Store, Summary, TakeRecord,
};

fn roots(cluster: &Cluster, sessions: &[SessionKey]) -> Result<Vec<SessionKey>> {
    let trees = SessionTrees::load(cluster, sessions, &[])?;
    let roots: BTreeSet<_> = sessions.iter().map(|session| trees.root(session)).collect();
    Ok(Vec::from_iter(roots))
}

impl Store for ClickHouseStore {
    fn write(&mut self, batches: &[Batch]) -> Result<()> {
        Writer::begin(&self.cluster, batches, [], &[])?.commit()
    }

    fn file_offsets(&self, paths: &[String]) -> Result<Vec<Option<FileOffset>>> {
        let files = document::files(&self.cluster, paths.iter().map(String::as_str))?;
        Ok(paths.iter().map(|path| files.get(path)?.offset.clone()).collect())
    }

    fn files(&self, prefix: &str) -> Result<Vec<(String, FileOffset)>> {
        let mut files = Vec::new();
        for found in document::under(&self.cluster, document::FILES, prefix)? {
            let file: document::File = crate::codec::decode(&found.body)?;
            files.extend(file.offset.map(|offset| (found.key, offset)));
        }
        Ok(files)
    }

    fn sessions_of(&self, paths: &[String], others: &[SessionKey]) -> Result<Vec<SessionKey>> {
        let files = document::files(&self.cluster, paths.iter().map(String::as_str))?;
        let editions = files.iter().map(|(path, file)| file.digest(path).0);
        let entries = index::find(&self.cluster, Topic::File, editions)?;
        let sessions: Vec<_> =
            entries.iter().map(IndexEntry::session).chain(others.iter().cloned()).collect();
        roots(&self.cluster, &sessions)
    }

    fn placements(&self, sessions: &[SessionKey]) -> Result<Vec<Placement>> {
        let trees =
            SessionTrees::load(&self.cluster, sessions, &[Kind::UserAttributes, Kind::Summary])?;
        let placement = |session: &SessionKey| {
            let attributes = trees.attributes(&trees.root(session))?;
            Ok(Placement { user_attributes: attributes, summary: summary::of(&trees, session)? })
        };
        sessions.iter().map(placement).collect()
    }

    fn annotate(&mut self, sessions: &[SessionKey], attributes: &UserAttributes) -> Result<()> {
        let mut writer = Writer::begin(&self.cluster, &[], sessions, &[])?;
        for session in sessions {
            writer.annotate(&writer.trees.root(session), attributes)?;
        }
        writer.commit()
    }

    fn finish(&mut self, sessions: &[SessionKey]) -> Result<()> {
        summary::finish(&self.cluster, sessions)
    }

    fn stale(&self, analysis_version: Digest) -> Result<Vec<SessionKey>> {
        stale::sessions(&self.cluster, analysis_version)
    }

    fn record(&self, session: &SessionKey) -> Result<Option<Record>> {
        let mut found = None;
        self.records(std::slice::from_ref(session), &mut |_, record| found = Some(record))?;
        Ok(found)
    }

    fn records(&self, sessions: &[SessionKey], take: TakeRecord<'_>) -> Result<()> {
        record::each(&self.cluster, sessions, take)
    }

    fn save_summaries(&mut self, analysis_version: Digest, summaries: &[Summary]) -> Result<()> {
        summary::save(&self.cluster, analysis_version, summaries)
    }

    fn summaries(&self, selection: &Selection) -> Result<Vec<Session>> {
        Ok(browse::listed(&self.cluster, selection)?.0)
    }

    fn groups_of(&self, sessions: &[SessionKey]) -> Result<Vec<Group>> {
        let sessions = summary::load(&self.cluster, &roots(&self.cluster, sessions)?)?;
        let group = |session: Session| Group { agent: session.key.agent, project: session.project };
        Ok(sessions.into_iter().map(group).collect())
    }

    fn source_activity(&self) -> Result<Vec<SourceActivity>> {
        source_activity::all(&self.cluster)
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
        prune::prune(&self.cluster, pruning)
    }

    fn remask(&mut self, masks: &Masks) -> Result<()> {
        remask::finish(&self.cluster, masks)
    }
}

//! Implements [`Store`] for ClickHouse.

use driftgate_model::batch::{Batch, FileOffset, SourceActivity, UserAttributes};
use driftgate_model::{Digest, Session, SessionKey};

use super::open::ClickHouseStore;
use super::row::Kind;
use super::session_tree::SessionTrees;
use super::write::Writer;
use super::{browse, document, find, prune, record, remask, source_activity, summary};
use crate::{
    Group, Lookup, Masks, Placement, Pruning, Result, Selection, Store, Summary, TakeRecord,
};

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

    fn find(&self, lookup: Lookup<'_>) -> Result<Vec<SessionKey>> {
        find::keys(&self.cluster, lookup)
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
        let sessions = summary::load(&self.cluster, &find::roots(&self.cluster, sessions)?)?;
        let group = |session: Session| Group { agent: session.key.agent, project: session.project };
        Ok(sessions.into_iter().map(group).collect())
    }

    fn source_activity(&self) -> Result<Vec<SourceActivity>> {
        source_activity::all(&self.cluster)
    }

    fn prune(&mut self, pruning: Pruning) -> Result<usize> {
        prune::prune(&self.cluster, pruning)
    }

    fn remask(&mut self, masks: &Masks) -> Result<()> {
        remask::finish(&self.cluster, masks)
    }
}

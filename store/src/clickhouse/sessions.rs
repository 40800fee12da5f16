//! Implements [`Store`] for ClickHouse.

use driftgate_model::batch::{Batch, FileOffset, SourceActivity};
use driftgate_model::{Digest, SessionKey};

use super::handle::ClickHouseStore;
use super::property::Kind;
use super::session_tree::SessionTrees;
use super::{activity, document, find, prune, record, summary, write};
use crate::{Group, Lookup, Placement, Pruning, Result, Store, Summary, TakeRecord, codec};

impl Store for ClickHouseStore {
    fn write(&mut self, batches: &[Batch]) -> Result<()> {
        if let Some(live) = self.buffer() {
            return live.write(&self.database, batches, Vec::new());
        }
        let changed = write::batches(&self.database, batches)?;
        if let Some(live) = self.live() {
            changed.iter().for_each(|root| live.cache().note_news(root));
        }
        Ok(())
    }

    fn file_offsets(&self, paths: &[String]) -> Result<Vec<Option<FileOffset>>> {
        match self.buffer() {
            Some(live) => live.file_offsets(&self.database, paths),
            None => document::file_offsets(&self.database, paths),
        }
    }

    fn files(&self, prefix: &str) -> Result<Vec<(String, FileOffset)>> {
        let mut files = Vec::new();
        for found in document::under(&self.database, document::FILES, prefix)? {
            let file: document::File = codec::decode(&found.body)?;
            files.extend(file.offset.map(|offset| (found.key, offset)));
        }
        Ok(files)
    }

    fn find(&self, lookup: Lookup<'_>) -> Result<Vec<SessionKey>> {
        match (lookup, self.live()) {
            (Lookup::Id(id), Some(live)) => return live.with_id(&self.database, id),
            // Every query begins with this lookup, and so sees what its daemon's gate has been told.
            (Lookup::Stale(_), Some(live)) => live.flush_for_query(&self.database),
            _ => {}
        }
        find::keys(&self.database, lookup)
    }

    fn placements(&self, sessions: &[SessionKey]) -> Result<Vec<Placement>> {
        let kinds = [Kind::Project, Kind::Label, Kind::Summary];
        let trees = match self.buffer() {
            Some(live) => live.trees(&self.database, sessions)?,
            None => SessionTrees::load(&self.database, sessions, &kinds)?,
        };
        sessions.iter().map(|session| trees.placement(session)).collect()
    }

    fn finish(&mut self, sessions: &[SessionKey]) -> Result<()> {
        summary::finish(&self.database, sessions)
    }

    fn records(&self, sessions: &[SessionKey], take: TakeRecord<'_>) -> Result<()> {
        match (self.buffer(), sessions) {
            (Some(live), [session]) => {
                live.record(&self.database, session)?.into_iter().for_each(|it| take(session, it));
                Ok(())
            }
            _ => record::each(&self.database, sessions, take),
        }
    }

    fn save_summaries(&mut self, analysis_version: Digest, summaries: &[Summary]) -> Result<()> {
        summary::save(&self.database, analysis_version, summaries)
    }

    fn groups_of(&self, sessions: &[SessionKey]) -> Result<Vec<Group>> {
        let mut groups = Vec::new();
        for roots in find::roots(&self.database, sessions)?.chunks(1000) {
            let summaries = self.placements(roots)?.into_iter().filter_map(|it| it.summary);
            groups.extend(summaries.map(|it| Group { agent: it.key.agent, project: it.project }));
        }
        Ok(groups)
    }

    fn source_activity(&self) -> Result<Vec<SourceActivity>> {
        activity::all(&self.database)
    }

    fn prune(&mut self, pruning: Pruning) -> Result<usize> {
        prune::prune(&self.database, pruning)
    }
}

//! The operations that store sessions and ask the gate.

use driftgate_store::{Lookup, Selection};
use std::collections::BTreeMap;

use driftgate_api::gate::{GateRequest, RunName};
use driftgate_api::writes::{Batches, IngestTotals};
use driftgate_api::{IngestApi, Result, Sender};
use driftgate_model::SessionKey;
use driftgate_model::batch::{FileOffset, UserAttributes};
use driftgate_model::fact::Message;
use driftgate_model::gate::Reply;

use crate::error::unavailable;
use crate::{admission, drift, folding, outdated, summaries};

use super::Local;

impl IngestApi for Local {
    fn file_offsets(&mut self, paths: Vec<String>) -> Result<Vec<Option<FileOffset>>> {
        self.store.file_offsets(&paths).map_err(unavailable)
    }

    fn outdated_files(&mut self, machine: String) -> Result<Vec<String>> {
        match self.caller.sender {
            Sender::Owner => Ok(outdated::files(&*self.store, &machine)?),
            Sender::Agent => Ok(Vec::new()),
        }
    }

    fn mark_reread(&mut self, machine: String) -> Result<()> {
        match self.caller.sender {
            Sender::Owner => Ok(outdated::mark_reread(&mut *self.store, &machine)?),
            Sender::Agent => Ok(()),
        }
    }

    fn sessions_in(
        &mut self,
        paths: Vec<String>,
        others: Vec<SessionKey>,
    ) -> Result<Vec<SessionKey>> {
        self.store.find(Lookup::Roots { files: &paths, others: &others }).map_err(unavailable)
    }

    fn write(&mut self, batches: Batches) -> Result<()> {
        let now = self.now();
        Ok(admission::write(&mut *self.store, &self.config, batches.0, self.caller.sender, now)?)
    }

    fn annotate(&mut self, sessions: Vec<SessionKey>, attributes: UserAttributes) -> Result<()> {
        let (sender, now) = (self.caller.sender, self.now());
        Ok(admission::annotate(
            &mut *self.store,
            &self.config,
            &sessions,
            &attributes,
            sender,
            now,
        )?)
    }

    fn finish(&mut self, sessions: Vec<SessionKey>) -> Result<()> {
        self.change(|store, _, _| Ok(store.finish(&sessions)?))
    }

    fn summarize(&mut self, growing: Vec<SessionKey>) -> Result<()> {
        Ok(summaries::refresh_all_but(&mut *self.store, &self.config, &growing)?)
    }

    fn end_ingest(
        &mut self,
        changed: Vec<SessionKey>,
        reread: Vec<SessionKey>,
    ) -> Result<IngestTotals> {
        self.change(|store, config, now| {
            folding::fold_projects(store, config, &[reread.as_slice(), &changed].concat())?;
            let groups = store.groups_of(&changed)?;
            let mut changed = BTreeMap::new();
            groups.iter().for_each(|group| *changed.entry(group.agent.clone()).or_default() += 1);
            drift::judge_ahead(store, config, groups, now)?;
            Ok(IngestTotals { changed, sessions_in_store: store.count(&Selection::default())? })
        })
    }

    fn ask_gate(&mut self, request: GateRequest) -> Result<Reply> {
        Ok(self.gate().ask(request)?)
    }

    fn ask_to_stop(&mut self, run: RunName, last_words: Message) -> Result<Reply> {
        Ok(self.gate().ask_to_stop(&run, &last_words)?)
    }

    fn gate_standing(&mut self, run: RunName) -> Result<Reply> {
        Ok(self.gate().standing(&run)?)
    }

    fn review_run(&mut self, session: SessionKey) -> Result<Reply> {
        Ok(self.gate().review(&session, true)?)
    }

    fn stored_halt(&mut self, run: RunName) -> Result<Option<Reply>> {
        Ok(self.gate().stored_halt(&run)?)
    }
}

//! The operations that rule, halt, pin and prune.

use driftgate_api::check::Checked;
use driftgate_api::ledger::{FindingsReceipt, Item};
use driftgate_api::writes::{DocumentKind, Input, OutcomesReceipt};
use driftgate_api::{AdminApi, Error, Filter, ReadApi, Result};
use driftgate_detectors::Pin;
use driftgate_detectors::assertions::PortableAssertion;
use driftgate_model::batch::Source;
use driftgate_model::finding::{Cohort, Finding};
use driftgate_model::ledger::{Entry, Remark, Ruling};
use driftgate_model::outcome::Outcome;
use driftgate_model::{Session, SessionKey, Time};
use driftgate_store::Lookup;
use serde_json::Value;

use crate::error::unavailable;
use crate::{baselines, entries, maintenance, outcomes, query, remarks};

use super::{Local, documents};

impl Local {
    /// The session whose id starts with `id`. One that has no metrics yet, as its events are still in a daemon's
    /// spool, is found by its whole id, and has no figures.
    fn run_named(&mut self, id: &str, agent: Option<&str>) -> Result<Session> {
        let error = match self.session(id.to_owned(), agent.map(str::to_owned)) {
            Err(error @ Error::NotFound(_)) => error,
            found => return found,
        };
        let mut keys = self.store.find(Lookup::Id(id)).map_err(unavailable)?;
        keys.retain(|key| agent.is_none_or(|agent| key.agent == agent));
        let [key] = &keys[..] else { return Err(error) };
        let (root, state) = self.store.gate_state(key).map_err(unavailable)?;
        let summary = self.store.summary(&root).map_err(unavailable)?;
        let sources = Vec::from_iter((state.revision > 0).then_some(Source::Gate));
        Ok(summary.unwrap_or(Session { key: root, sources, ..Session::default() }))
    }
}

impl AdminApi for Local {
    fn halt(
        &mut self,
        id: String,
        agent: Option<String>,
        why: Option<String>,
    ) -> Result<(Session, bool)> {
        let session = self.run_named(&id, agent.as_deref())?;
        let was_halted = self.gate().halt(&session, why.as_deref())?;
        Ok((session, was_halted))
    }

    fn resume(&mut self, id: String, agent: Option<String>) -> Result<(Session, bool)> {
        let session = self.run_named(&id, agent.as_deref())?;
        let was_halted = self.gate().resume(&session)?;
        Ok((session, was_halted))
    }

    fn pin(&mut self, pins: Vec<Pin>) -> Result<()> {
        Ok(baselines::pin(&mut *self.store, &pins)?)
    }

    fn unpin(&mut self, filter: Filter) -> Result<Vec<Cohort>> {
        self.change(|store, config, _| baselines::unpin(store, config, &filter))
    }

    fn accept(
        &mut self,
        id: Option<String>,
        filter: Filter,
        reason: Option<String>,
        pins: Vec<Pin>,
    ) -> Result<Vec<Finding>> {
        self.change(|store, config, now| {
            baselines::accept(store, config, id.as_deref(), &filter, reason, &pins, now)
        })
    }

    fn remark(&mut self, id: String, remark: Remark, callers: Vec<String>) -> Result<Item> {
        self.change(|store, config, _| remarks::remark(store, config, &id, remark, &callers))
    }

    fn import_findings(
        &mut self,
        inputs: Vec<Input>,
        callers: Vec<String>,
    ) -> Result<FindingsReceipt> {
        self.change(|store, _, now| remarks::import_findings(store, &inputs, &callers, now))
    }

    fn raise(&mut self, raised: Vec<Entry>) -> Result<Vec<Option<Ruling>>> {
        entries::enter(&mut *self.store, &raised)?;
        raised.iter().map(|entry| Ok(entries::ruling(&*self.store, &entry.id)?)).collect()
    }

    fn check_assertions(
        &mut self,
        sessions: Vec<SessionKey>,
        further: Vec<PortableAssertion>,
    ) -> Result<Vec<Checked>> {
        self.change(|store, config, _| {
            let mut wanted = config.assertions.clone();
            wanted.extend(further.into_iter().map(|portable| portable.0));
            let mut checked = Vec::new();
            for session in query::by_keys(store, &sessions)? {
                for tested in
                    crate::assertions::hold_against(store, config, &wanted, &session, true)?
                {
                    entries::enter(store, tested.entry.as_slice())?;
                    checked.push(tested.checked);
                }
            }
            Ok(checked)
        })
    }

    fn record_outcomes(
        &mut self,
        all: Vec<(String, Outcome)>,
        replaces: bool,
    ) -> Result<OutcomesReceipt> {
        self.change(|store, _, now| outcomes::record_outcomes(store, all, replaces, now))
    }

    fn put_document(&mut self, kind: DocumentKind, key: String, document: Value) -> Result<()> {
        self.store.change_documents(&[documents(kind).put(key, &document)]).map_err(unavailable)
    }

    fn prune(&mut self, before: Time, dry_run: bool) -> Result<usize> {
        Ok(maintenance::prune(&mut *self.store, &self.config, before, dry_run)?)
    }
}

//! The ledger: our detectors' findings and anyone else's, each with what became of it.
//!
//! Drift and review hygiene are worked out anew each time, and stored only once they are remarked on, raised or pruned.

mod calibration;
mod citation;
mod remarks;
mod view;

use std::collections::{HashMap, HashSet};

use driftgate_detectors::Standing;
use driftgate_model::Time;
use driftgate_model::finding::{Finding, State};
use driftgate_model::ledger::{self, Entry, Remark, Ruling, Source};
use driftgate_model::outcome::TASK_LABEL;
use driftgate_store::{Collection, Filing, Group};
use serde::de::DeserializeOwned;

pub use self::calibration::{Calibration, FEWEST_RULINGS, calibrate, noisiest};
pub use self::remarks::Receipt;
use crate::baselines::{documents, from_json, to_json};
use crate::judge::Judge;
use crate::{Engine, Error, Filter, Result};

/// A finding as it stands.
#[derive(Debug, Clone)]
pub struct Item {
    pub entry: Entry,
    /// What the detectors make of it now, if it is drift that they still see.
    pub drift: Option<Finding>,
    /// Oldest first.
    pub history: Vec<Remark>,
}

impl Item {
    /// A backfill can give an incident a new id. Its old one goes on working.
    pub fn id(&self) -> &str {
        self.drift.as_ref().map_or(&self.entry.id, |finding| &finding.id)
    }

    pub fn ruling(&self) -> Option<Ruling> {
        self.drift.as_ref().map_or(ledger::ruling(&self.history), |finding| finding.ruling)
    }

    pub fn state(&self) -> State {
        match &self.drift {
            Some(finding) => finding.state,
            None if self.entry.source == Source::Drift => State::Superseded,
            None => self.ruling().map_or(State::Active, |_| State::Closed),
        }
    }

    pub fn fits(&self, only_active: bool, only_open: bool) -> bool {
        (!only_active || self.state() == State::Active) && (!only_open || self.ruling().is_none())
    }

    pub fn message(&self) -> &str {
        self.drift.as_ref().map_or(&self.entry.message, |finding| &finding.message)
    }
}

impl Engine {
    /// Oldest first.
    pub fn ledger(&mut self, filter: &Filter, now: Time) -> Result<Vec<Item>> {
        let filter = &self.follow(filter)?;
        let findings = self.findings(filter, now)?;
        let mut entries: Vec<Entry> = documents(&*self.store, Collection::Findings)?;
        self.renames()?.follow_entries(&mut entries)?;
        let mut histories = HashMap::<String, Vec<Remark>>::new();
        for (key, remark) in self.store.shelf(Collection::Remarks)? {
            histories
                .entry(key.split('/').next().unwrap_or_default().to_owned())
                .or_default()
                .push(from_json(&remark)?);
        }
        let item = |entry: Entry, drift| Item {
            history: histories.get(&entry.id).cloned().unwrap_or_default(),
            entry,
            drift,
        };
        let of_drift = |finding: &Finding| {
            let rubric =
                driftgate_detectors::rubric::of_drift(&finding.detector, &self.config.detection);
            let stored = Entry::of(finding, &findings, entries.iter().map(|entry| (entry, entry)));
            let entry = stored.cloned().unwrap_or_else(|| Entry::of_drift(finding, &rubric));
            item(entry, Some(finding.clone()))
        };
        let mut items: Vec<Item> = findings.iter().map(of_drift).collect();

        let faults =
            self.hygiene(None)?.into_iter().flat_map(|task| task.faults).map(|fault| fault.entry);
        for fault in faults.collect::<Vec<_>>() {
            entries.retain(|entry| entry.id != fault.id);
            entries.push(fault);
        }
        let seen: HashSet<&String> = items.iter().map(|item| &item.entry.id).collect();
        entries.retain(|entry| fits(entry, filter) && !seen.contains(&entry.id));
        items.extend(entries.into_iter().map(|entry| item(entry, None)));
        items.sort_by_key(|item| item.entry.raised_at);
        Ok(items)
    }

    /// The one finding whose id starts with `prefix`.
    pub fn finding(&mut self, prefix: &str, now: Time) -> Result<Item> {
        let mut items = self.ledger(&Filter::default(), now)?;
        items.retain(|item| {
            !prefix.is_empty()
                && (item.id().starts_with(prefix) || item.entry.id.starts_with(prefix))
        });
        items.dedup_by(|a, b| a.entry.id == b.entry.id);
        match items.len() {
            0 => Err(Error::NoSuchFinding(prefix.to_owned())),
            1 => Ok(items.remove(0)),
            several => Err(Error::Invalid(format!(
                "`{prefix}` fits {several} findings; give more of the id"
            ))),
        }
    }

    /// Where the metrics stand in the cohort of a finding of drift.
    pub fn standings(&mut self, item: &Item, now: Time) -> Result<Vec<Standing>> {
        let Some(Finding { cohort, .. }) = &item.drift else { return Ok(Vec::new()) };
        let judge = Judge::new(&self.config.detection, self.terms()?, now);
        let group = Group { agent: cohort.agent.clone(), project: cohort.project.clone() };
        let histories = judge.histories(&mut *self.store, &group, &Filter::default(), None)?;
        let own = histories.iter().filter(|history| history.cohort == *cohort);
        Ok(own
            .flat_map(|history| history.judgement(&judge.rules, &judge.terms).standings)
            .collect())
    }

    /// Enters what is new of them, and returns how each has been ruled.
    pub(crate) fn raise(&mut self, entries: &[Entry]) -> Result<Vec<Option<Ruling>>> {
        self.enter(entries)?;
        entries.iter().map(|entry| Ok(ledger::ruling(&self.history(&entry.id)?))).collect()
    }

    pub(crate) fn enter(&mut self, entries: &[Entry]) -> Result<()> {
        let filings =
            entries.iter().map(|entry| self.entering(entry)).collect::<Result<Vec<_>>>()?;
        let filings: Vec<Filing> = filings.into_iter().flatten().collect();
        match &self.remote {
            _ if filings.is_empty() => Ok(()),
            Some(remote) => Ok(remote.call(crate::remote::Call::Raise(entries.to_vec()))?),
            None => Ok(self.store.file(&filings)?),
        }
    }

    /// `None` if the ledger has all of it already.
    fn entering(&self, entry: &Entry) -> Result<Option<Filing>> {
        let stored: Option<Entry> = self.shelved(Collection::Findings, &entry.id)?;
        let mut merged = stored.as_ref().unwrap_or(entry).clone();
        merged.absorb(entry);
        Ok((Some(&merged) != stored.as_ref())
            .then(|| (Collection::Findings, merged.id.clone(), Some(to_json(&merged)))))
    }

    pub(crate) fn history(&self, id: &str) -> Result<Vec<Remark>> {
        self.store
            .shelf_under(Collection::Remarks, &format!("{id}/"))?
            .iter()
            .map(|(_, remark)| from_json(remark))
            .collect()
    }

    pub(crate) fn shelved<T: DeserializeOwned>(
        &self,
        shelf: Collection,
        key: &str,
    ) -> Result<Option<T>> {
        let found = self.store.shelf_under(shelf, key)?.into_iter().find(|(own, _)| own == key);
        found.map(|(_, document)| from_json(&document)).transpose()
    }

    pub(crate) fn shelve(
        &mut self,
        shelf: Collection,
        key: String,
        document: &impl serde::Serialize,
    ) -> Result<()> {
        Ok(self.store.file(&[(shelf, key, Some(to_json(document)))])?)
    }
}

/// A filter on what a finding does not know, such as an outside one's agent, leaves it out.
fn fits(entry: &Entry, filter: &Filter) -> bool {
    let mut rest = Filter { since: None, until: None, ..filter.clone() };
    rest.labels.remove(TASK_LABEL).is_none_or(|task| entry.tasks.contains(&task))
        && (rest == Filter::default()
            || (rest.model.is_none()
                && entry.cohort.as_ref().is_some_and(|cohort| rest.fits(cohort))))
        && Some(entry.raised_at) >= filter.since
        && filter.until.is_none_or(|until| entry.raised_at < until)
}

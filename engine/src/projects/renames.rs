//! Remembers where a project's sessions went, so that its old name still leads to them.
//!
//! Pinned baselines, accepted levels and findings stay stored under the old name, and get the new name when read.

use driftgate_config::Config;
use std::collections::BTreeMap;

use driftgate_detectors::Pin;
use driftgate_model::finding::Cohort;
use driftgate_model::ledger::Entry;
use driftgate_store::{DocumentChange, Store, Summary};

use crate::error::Result;
use crate::records::RENAMES;
use driftgate_api::Filter;
use driftgate_config::Aliases;

/// The most renames to follow. They can form a cycle, as when an alias is set and then reversed.
const MAX_HOPS: usize = 8;

/// Where the sessions of each former project went.
pub(crate) struct Renames<'a> {
    store: &'a dyn Store,
    aliases: &'a Aliases,
    moves: BTreeMap<String, String>,
}

impl<'a> Renames<'a> {
    pub fn load(store: &'a dyn Store, aliases: &'a Aliases) -> Result<Self> {
        Ok(Self { store, aliases, moves: RENAMES.under(store, "")?.into_iter().collect() })
    }

    /// Records a rename for each summary that moves its session to another project. Call it before the summaries are
    /// saved.
    pub fn record(store: &mut dyn Store, summaries: &[Summary]) -> Result<()> {
        let keys: Vec<_> = summaries.iter().map(|summary| summary.key.clone()).collect();
        let mut moves = BTreeMap::new();
        for (summary, placement) in summaries.iter().zip(store.placements(&keys)?) {
            let Some(session) = &summary.session else { continue };
            let Some(new) = &session.project else { continue };
            let stored = placement.summary.and_then(|stored| stored.project);
            // A daemon's clients do not know its aliases, so a new session's name before aliasing also counts as an old
            // name.
            let old = stored.or_else(|| session.checkout.project.clone());
            moves.extend(old.filter(|old| old != new).map(|old| (old, new)));
        }
        if moves.is_empty() {
            return Ok(());
        }
        let known: BTreeMap<String, String> = RENAMES.under(store, "")?.into_iter().collect();
        let news = moves.into_iter().filter(|(old, new)| known.get(old) != Some(new));
        let filings: Vec<DocumentChange> = news.map(|(old, new)| RENAMES.put(old, new)).collect();
        if !filings.is_empty() {
            store.change_documents(&filings)?;
        }
        Ok(())
    }

    /// Gives a cohort the name that its sessions have now.
    pub fn follow(&self, cohort: &mut Cohort) -> Result<()> {
        self.follow_project(Some(&cohort.agent), &mut cohort.project)
    }

    /// Replaces a project's name with its current one. A project that still has sessions keeps its name.
    fn follow_project(&self, agent: Option<&str>, project: &mut Option<String>) -> Result<()> {
        let Some(name) = project else { return Ok(()) };
        for _ in 0..MAX_HOPS {
            match self.aliases.of(name).or(self.moves.get(name)) {
                Some(next) if next != name && self.store.groups(agent, Some(name))?.is_empty() => {
                    name.clone_from(next);
                }
                _ => break,
            }
        }
        Ok(())
    }

    pub fn follow_entries(&self, entries: &mut [Entry]) -> Result<()> {
        // Cached by cohort: a ledger has many entries but few cohorts, and renaming a cohort may take a query.
        let mut followed = BTreeMap::<Cohort, Cohort>::new();
        for cohort in entries.iter_mut().filter_map(|entry| entry.cohort.as_mut()) {
            if let Some(known) = followed.get(cohort) {
                cohort.clone_from(known);
            } else {
                let stored = cohort.clone();
                self.follow(cohort)?;
                followed.insert(stored, cohort.clone());
            }
        }
        Ok(())
    }

    /// Gives each pin its cohort's current name. Renamed pins come first: the last pin counts, so a cohort's own pin
    /// wins.
    pub fn follow_pins(&self, pins: Vec<Pin>) -> Result<Vec<Pin>> {
        let (mut moved, mut own) = (Vec::new(), Vec::new());
        for mut pin in pins {
            let project = pin.cohort.project.clone();
            self.follow(&mut pin.cohort)?;
            if pin.cohort.project == project { own.push(pin) } else { moved.push(pin) }
        }
        Ok([moved, own].concat())
    }
}

/// The filter, with the name that its project has now.
pub(crate) fn follow(store: &dyn Store, config: &Config, filter: &Filter) -> Result<Filter> {
    let project = current_name(store, config, filter.agent.as_deref(), filter.project.clone())?;
    Ok(Filter { project, ..filter.clone() })
}

/// A project's current name, going by the sessions of `agent`, or of all agents if that is `None`.
pub(crate) fn current_name(
    store: &dyn Store,
    config: &Config,
    agent: Option<&str>,
    mut project: Option<String>,
) -> Result<Option<String>> {
    if project.is_some() {
        Renames::load(store, &config.aliases)?.follow_project(agent, &mut project)?;
    }
    Ok(project)
}

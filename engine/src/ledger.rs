//! Lists the ledger: driftgate's own findings and imported ones, each with its rulings and accounts.
//!
//! Findings of drift and review hygiene are computed anew each time. They are stored only once they get a
//! ruling or an account, are raised by a check, or are about to lose their events to a prune.

use crate::drift;
use crate::hygiene;
use crate::projects;
use crate::projects::Renames;
use driftgate_config::Config;
use driftgate_store::Store;
use std::collections::{HashMap, HashSet};

use driftgate_api::Filter;
use driftgate_api::ledger::Item;
use driftgate_model::Time;
use driftgate_model::finding::Finding;
use driftgate_model::ledger::{Entry, Remark};
use driftgate_model::outcome::TASK_LABEL;

use crate::error::{Error, Result};
use crate::records::{FINDINGS, REMARKS};

/// The findings that pass the filter, oldest first.
pub fn ledger(
    store: &mut dyn Store,
    config: &Config,
    filter: &Filter,
    now: Time,
) -> Result<Vec<Item>> {
    let filter = &projects::follow(store, config, filter)?;
    let findings = drift::findings(store, config, filter, now)?;
    let mut entries = FINDINGS.all(store)?;
    Renames::load(store, &config.aliases)?.follow_entries(&mut entries)?;
    let mut histories = HashMap::<String, Vec<Remark>>::new();
    for (key, remark) in REMARKS.under(store, "")? {
        histories
            .entry(key.split('/').next().unwrap_or_default().to_owned())
            .or_default()
            .push(remark);
    }
    let item = |entry: Entry, drift| Item {
        history: histories.get(&entry.id).cloned().unwrap_or_default(),
        entry,
        drift,
    };
    let of_drift = |finding: &Finding| {
        let rubric = driftgate_detectors::rubric::of_drift(&finding.detector, &config.detection);
        let stored = Entry::of(finding, &findings, entries.iter().map(|entry| (entry, entry)));
        let entry = stored.cloned().unwrap_or_else(|| Entry::of_drift(finding, &rubric));
        item(entry, Some(finding.clone()))
    };
    let mut items: Vec<Item> = findings.iter().map(of_drift).collect();

    let faults = hygiene::hygiene(store, config, None)?
        .into_iter()
        .flat_map(|task| task.faults)
        .map(|fault| fault.entry);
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
pub fn finding(store: &mut dyn Store, config: &Config, prefix: &str, now: Time) -> Result<Item> {
    let mut items = ledger(store, config, &Filter::default(), now)?;
    items.retain(|item| {
        !prefix.is_empty() && (item.id().starts_with(prefix) || item.entry.id.starts_with(prefix))
    });
    items.dedup_by(|a, b| a.entry.id == b.entry.id);
    match items.len() {
        0 => Err(Error::not_found(format!(
            "no finding has an id that starts with `{prefix}`; `driftgate findings` lists them"
        ))),
        1 => Ok(items.remove(0)),
        several => {
            Err(Error::invalid(format!("`{prefix}` fits {several} findings; give more of the id")))
        }
    }
}

/// Whether a finding passes the filter. It does not if it lacks a filtered field, such as the agent.
fn fits(entry: &Entry, filter: &Filter) -> bool {
    let mut rest = Filter { since: None, until: None, ..filter.clone() };
    rest.labels.remove(TASK_LABEL).is_none_or(|task| entry.tasks.contains(&task))
        && (rest == Filter::default()
            || (rest.model.is_none()
                && entry.cohort.as_ref().is_some_and(|cohort| rest.fits(cohort))))
        && Some(entry.raised_at) >= filter.since
        && filter.until.is_none_or(|until| entry.raised_at < until)
}

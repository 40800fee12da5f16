//! Reads and writes the ledger's stored findings, with their rulings and accounts.

use driftgate_model::ledger::{self, Entry, Remark, Ruling};
use driftgate_store::{DocumentChange, Store};

use crate::error::Result;
use crate::records::{FINDINGS, OFFENCES, REMARKS};

/// Adds these findings to the ledger, except for what it has already.
pub fn enter(store: &mut dyn Store, entries: &[Entry]) -> Result<()> {
    let changes = changes(store, entries)?;
    if !changes.is_empty() {
        store.change_documents(&changes)?;
    }
    Ok(())
}

/// The writes that would add these findings to the ledger. A finding that has not changed needs none.
pub fn changes(store: &dyn Store, entries: &[Entry]) -> Result<Vec<DocumentChange>> {
    let mut changes = Vec::new();
    for entry in entries {
        let stored = FINDINGS.get(store, &entry.id)?;
        let mut merged = stored.as_ref().unwrap_or(entry).clone();
        merged.absorb(entry);
        if stored.as_ref() != Some(&merged) {
            changes.push(FINDINGS.put(&merged.id, &merged));
            if !merged.steps.is_empty() {
                changes.push(OFFENCES.put(format!("{}/{}", merged.subject, merged.id), &merged.id));
            }
        }
    }
    Ok(changes)
}

/// A finding's rulings and accounts, oldest first.
pub fn history(store: &dyn Store, id: &str) -> Result<Vec<Remark>> {
    Ok(REMARKS.under(store, &format!("{id}/"))?.into_iter().map(|(_, remark)| remark).collect())
}

/// The ruling that stands on a finding.
pub fn ruling(store: &dyn Store, id: &str) -> Result<Option<Ruling>> {
    Ok(ledger::ruling(&history(store, id)?))
}

//! The ledger's stored entries and their histories.

use driftgate_model::ledger::{self, Entry, Remark, Ruling};
use driftgate_store::{DocumentChange, Store};

use crate::error::Result;
use crate::records::{FINDINGS, REMARKS};

/// Enters what is new of these findings.
pub fn enter(store: &mut dyn Store, entries: &[Entry]) -> Result<()> {
    let changes = changes(store, entries)?;
    if !changes.is_empty() {
        store.change_documents(&changes)?;
    }
    Ok(())
}

/// The writes that would enter these findings. There is none for one that the ledger has all of.
pub fn changes(store: &dyn Store, entries: &[Entry]) -> Result<Vec<DocumentChange>> {
    let mut changes = Vec::new();
    for entry in entries {
        let stored = FINDINGS.get(store, &entry.id)?;
        let mut merged = stored.as_ref().unwrap_or(entry).clone();
        merged.absorb(entry);
        if stored.as_ref() != Some(&merged) {
            changes.push(FINDINGS.put(&merged.id, &merged));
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

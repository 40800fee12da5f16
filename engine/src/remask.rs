//! Applies the current rules for masking secrets to what an earlier release stored.

use driftgate_analysis::reduce::remask;
use driftgate_gate::Memory;
use driftgate_store::{Masks, SqliteStore};

pub(crate) const MASKS: Masks = Masks { fact: remask::fact, message: remask::message, memory };

/// Masks whatever is left to mask. After a failure, as on a full disk, the store is still usable, and the next command
/// continues the masking.
pub(crate) fn finish(store: &mut SqliteStore) {
    if let Err(error) = store.remask(&MASKS) {
        tracing::warn!("cannot mask the commands that an earlier release stored: {error}");
    }
}

fn memory(stored: &[u8]) -> Vec<u8> {
    let Ok(mut memory) = rmp_serde::from_slice::<Memory>(stored) else { return Vec::new() };
    memory.remask(remask::message);
    rmp_serde::to_vec(&memory).unwrap_or_default()
}

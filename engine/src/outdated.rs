//! Finds the files that an earlier release read, and that should be read once more.
//!
//! Finding them takes a pass over all stored files. Once a machine has reread its files, that is recorded and the pass
//! is skipped.

use driftgate_collector::file_offset::{READERS_VERSION, is_outdated};
use driftgate_store::Store;

use crate::error::Result;
use crate::location;
use crate::records::Records;

/// The version of the readers with which each machine has read its files.
const CAUGHT_UP: Records<u32> = Records::named("caught_up");

pub(crate) fn files(store: &dyn Store, machine: &str) -> Result<Vec<String>> {
    if has_caught_up(store, machine)? {
        return Ok(Vec::new());
    }
    let files = location::on_machine(store.files(machine)?, machine);
    let outdated = files.filter(|(_, offset)| is_outdated(offset));
    Ok(outdated.map(|(path, _)| path.display().to_string()).collect())
}

pub(crate) fn mark_reread(store: &mut dyn Store, machine: &str) -> Result<()> {
    if !has_caught_up(store, machine)? {
        store.change_documents(&[CAUGHT_UP.put(key(machine), &READERS_VERSION)])?;
    }
    Ok(())
}

fn has_caught_up(store: &dyn Store, machine: &str) -> Result<bool> {
    Ok(CAUGHT_UP.get(store, &key(machine))? >= Some(READERS_VERSION))
}

/// A machine's key in `CAUGHT_UP`. In a store that is not shared, `machine` is empty and the key is just `/`.
fn key(machine: &str) -> String {
    format!("{machine}/")
}

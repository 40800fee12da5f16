//! Gathers the signs that an agent has changed the format of its session files.

use driftgate_store::Store;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use driftgate_analysis::reduce::Reducer;
use driftgate_api::doctor::FormatChange;
use driftgate_collector::discover::{self, Candidates};
use driftgate_collector::{Opened, ReadError, SessionFile, file_offset};

use crate::error::Result;
use crate::gather::Gatherer;
use crate::location;

/// How many of the newest logs are checked. Agents keep a few other files beside their sessions, so a single file of
/// unknown format proves nothing.
const NEWEST_LOGS: usize = 3;

/// Whether the newest logs in an agent's folder are all of no known format, as when the agent has taken up a new one.
pub fn has_unknown_logs(folder: &Path) -> bool {
    let mut logs: Vec<PathBuf> =
        discover::files_below(folder, Candidates::Logs).flatten().map(|(path, _)| path).collect();
    logs.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    let reducer = Reducer::default();
    let is_unknown = |path: &PathBuf| match SessionFile::open(path, None, true) {
        Ok(Opened::Changed(mut file)) => {
            matches!(file.read_piece(&mut Gatherer::new(&reducer)), Err(ReadError::UnknownFormat))
        }
        opened => matches!(opened, Err(ReadError::UnknownFormat)),
    };
    !logs.is_empty() && logs.iter().rev().take(NEWEST_LOGS).all(is_unknown)
}

pub(super) fn changes(store: &dyn Store, machine: &str) -> Result<Vec<FormatChange>> {
    let mut files: BTreeMap<(Option<String>, String), Vec<PathBuf>> = BTreeMap::new();
    for (path, mark) in location::on_machine(store.files(machine)?, machine) {
        let Some((agent, changes)) = file_offset::format_changes(&mark) else { continue };
        for unread in changes.into_keys() {
            files.entry((agent.clone(), unread)).or_default().push(path.clone());
        }
    }
    let change = |((agent, unread), paths): (_, Vec<PathBuf>)| FormatChange {
        agent,
        unread,
        files: paths.len(),
        example: paths[0].display().to_string(),
    };
    Ok(files.into_iter().map(change).collect())
}

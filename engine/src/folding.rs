//! Learns which folders are checkouts of other projects, and moves their sessions there.

use driftgate_config::Config;
use driftgate_store::Store;
use std::collections::BTreeSet;

use driftgate_analysis::project::overlap::{self, ESTABLISHED};
use driftgate_model::SessionKey;
use driftgate_store::{DocumentChange, Selection, Slice};

use crate::error::Result;
use crate::records::FOLDS;
use crate::summaries;

/// How many of the newest sessions folds and aliases are learnt from, which bounds the cost in a large store.
pub(crate) const MAX_EXAMINED: usize = 5000;

/// Finds and stores any folds that the newly `read` sessions reveal, and moves the affected sessions. A fold records
/// that a folder, such as a git worktree, is a checkout of another project.
pub fn fold_projects(store: &mut dyn Store, config: &Config, read: &[SessionKey]) -> Result<()> {
    if read.is_empty() {
        return Ok(());
    }
    if !may_show_folds(store, read)? {
        return Ok(());
    }
    let newest = Slice { take: MAX_EXAMINED, ..Slice::default() };
    let sessions = store.select(&Selection::default(), newest)?;
    let mut moving = Vec::new();
    let mut filings: Vec<DocumentChange> = Vec::new();
    let folds = overlap::folds(&sessions);
    for session in &sessions {
        let (Some(folder), Some(own)) = (&session.checkout.folder, &session.project) else {
            continue;
        };
        if let Some(project) = folds.get(folder.as_str())
            && config.aliases.of(own).is_none()
            && !is_established(store, own)?
        {
            filings.push(FOLDS.put(folder, &project.to_string()));
            moving.push(session.key.clone());
        }
    }
    if filings.is_empty() {
        return Ok(());
    }
    filings.sort_by(|a, b| a.1.cmp(&b.1));
    filings.dedup();
    store.change_documents(&filings)?;
    summaries::summarize(store, &moving, config)
}

/// Whether these sessions could reveal a new fold. Usually they are in established projects, and cannot.
fn may_show_folds(store: &dyn Store, read: &[SessionKey]) -> Result<bool> {
    if read.len() >= ESTABLISHED {
        return Ok(true);
    }
    let groups = store.groups_of(read)?;
    for project in BTreeSet::from_iter(groups.into_iter().filter_map(|group| group.project)) {
        if !is_established(store, &project)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_established(store: &dyn Store, project: &str) -> Result<bool> {
    Ok(store.count(&Selection::of_project(Some(project)))? >= ESTABLISHED)
}

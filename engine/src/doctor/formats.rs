//! Gathers the signs that an agent has changed the format of its session files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use driftgate_collector::bookmark;
use serde::Serialize;

use crate::{Engine, Result};

/// Something in an agent's files that seems to matter and is not read.
#[derive(Debug, Serialize)]
pub struct FormatChange {
    pub agent: Option<String>,
    /// A type of record or a table, in words.
    pub unread: String,
    pub files: usize,
    /// One of the files.
    pub example: String,
}

impl Engine {
    pub(super) fn format_changes(&self) -> Result<Vec<FormatChange>> {
        let mut files: BTreeMap<(Option<String>, String), Vec<PathBuf>> = BTreeMap::new();
        for (path, mark) in self.files_read()? {
            let Some((agent, changes)) = bookmark::format_changes(&mark) else { continue };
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
}

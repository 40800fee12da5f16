//! Encodes how far a file has been read, together with the version of the readers that read it.

use std::collections::BTreeMap;
use std::io;

use driftgate_model::batch::FileOffset;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::unread::Unread;

/// Raise this whenever a change makes the readers get different facts from a file. Each file is then read again.
pub const READERS_VERSION: u32 = 4;

#[derive(Serialize)]
struct Versioned<'a, T> {
    readers: u32,
    #[serde(flatten)]
    checkpoint: &'a T,
}

pub(crate) fn encode(checkpoint: &impl Serialize) -> io::Result<FileOffset> {
    Ok(FileOffset(serde_json::to_vec(&Versioned { readers: READERS_VERSION, checkpoint })?))
}

/// Decodes a checkpoint. One that no longer parses gives `None`, which only means that the file is read again.
pub(crate) fn decode<T: DeserializeOwned>(file_offset: Option<&FileOffset>) -> Option<T> {
    serde_json::from_slice(&file_offset?.0).ok()
}

/// Whether an earlier release read the file, by rules that have since been corrected.
pub fn is_outdated(file_offset: &FileOffset) -> bool {
    #[derive(Deserialize)]
    struct Version {
        #[serde(default)]
        readers: u32,
    }
    decode(Some(file_offset)).is_some_and(|Version { readers }| readers < READERS_VERSION)
}

/// If the file's format seems to have changed, returns its agent and a count of each kind of unread record or table.
pub fn format_changes(file_offset: &FileOffset) -> Option<(Option<String>, BTreeMap<String, u64>)> {
    #[derive(Deserialize)]
    struct Checkpoint {
        position: Position,
    }
    #[derive(Deserialize)]
    struct Position {
        unread: Unread,
    }
    let unread = decode::<Checkpoint>(Some(file_offset))?.position.unread;
    let changes = unread.all_changes();
    (!changes.is_empty()).then_some((unread.agent, changes))
}

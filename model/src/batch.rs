//! What travels from a source to the store in one atomic write.

use crate::fact::Fact;
use crate::{Digest, Labels, SessionKey};

#[derive(Debug, Clone, PartialEq)]
pub struct Batch {
    pub source: Source,
    /// How far the file has now been read. It is saved with the facts, or not at all.
    pub file: Option<FileProgress>,
    pub parts: Vec<Part>,
    /// Applies to every session in `parts`.
    pub given: Given,
}

/// What the user says about sessions, which outranks what their logs show.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Given {
    pub project: Option<String>,
    pub labels: Labels,
}

/// The route by which facts arrived.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    File,
}

impl Source {
    /// The name under which it is stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::File].into_iter().find(|source| source.name() == name)
    }
}

/// One session's share of a batch.
#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    pub session: SessionKey,
    pub part_of: Option<SessionKey>,
    pub facts: Vec<Fact>,
    /// See [`crate::event::Sink::lineage`].
    pub lineage: Vec<Digest>,
    /// Drop what the batch's file gave this session before.
    pub replaces: bool,
}

impl Part {
    pub fn new(session: SessionKey) -> Self {
        Self { session, part_of: None, facts: Vec::new(), lineage: Vec::new(), replaces: false }
    }
}

/// Facts that were written together.
#[derive(Debug, Clone, PartialEq)]
pub struct Chunk {
    pub source: Source,
    pub facts: Vec<Fact>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileProgress {
    pub path: String,
    /// The bookmark that the reader started from. If another process has moved it since, it stays.
    pub from: Option<Bookmark>,
    pub to: Bookmark,
    /// What the file gave before is no longer in it, so it is kept apart, where no reread replaces it.
    pub was_rewritten: bool,
}

/// A reader's place in a file, in an encoding that only the reader knows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bookmark(pub Vec<u8>);

//! What travels from a source to the store in one atomic write.
//!
//! These go between machines that run different releases: add a field only at the end, with a default.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::display::display_as_serialized;
use crate::fact::Fact;
pub use crate::source::Source;
use crate::{Digest, Labels, Session, SessionKey, Time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Batch {
    pub source: Source,
    /// How far the file has now been read. It is saved with the facts, or not at all.
    pub file: Option<FileProgress>,
    pub parts: Vec<Part>,
    /// Applies to every session in `parts`.
    pub given: UserAttributes,
    pub sighting: Option<SourceActivity>,
}

/// What the user says about sessions, which outranks what their logs show.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UserAttributes {
    pub project: Option<String>,
    pub labels: Labels,
}

impl UserAttributes {
    /// With whatever `other` says in place of its own.
    #[must_use]
    pub fn under(mut self, other: &Self) -> Self {
        self.labels.extend(other.labels.clone());
        Self { project: other.project.clone().or(self.project), labels: self.labels }
    }
}

/// The three kinds of OTLP request.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Signal {
    Traces,
    Logs,
    Metrics,
}

display_as_serialized!(Signal);

impl Signal {
    pub const ALL: [Self; 3] = [Self::Traces, Self::Logs, Self::Metrics];
}

/// That an agent was heard from by one route, whether or not anything came of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceActivity {
    pub agent: String,
    /// `file`, `gate`, or an OTLP [`Signal`].
    pub route: String,
    pub first_seen_at: Time,
    pub last_seen_at: Time,
    /// Lines, spans, log records or data points, resent ones included.
    pub records: u64,
    /// How many of them said something about a run. It is not counted for files.
    pub used: Option<u64>,
}

/// A mark by which sessions that may share history, their kin, find each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Lineage {
    /// So unique that any two sessions which have it are kin.
    Shared(Digest),
    /// Makes kin of the sessions that seek it. Many are held and few are ever sought.
    Holding(Digest),
    Seeking(Digest),
}

/// One session's share of a batch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BatchPart")]
pub struct Part {
    pub session: SessionKey,
    pub part_of: Option<SessionKey>,
    /// `part_of` holds even if the session is part of another already.
    pub moves: bool,
    pub facts: Vec<Fact>,
    pub lineage: Vec<Lineage>,
    /// Drop what the batch's file gave this session before.
    pub replaces: bool,
    /// What the source says of this session alone. The batch's outranks it.
    pub given: UserAttributes,
    /// Stands for `facts`, which are then empty. It does not travel to another machine.
    #[serde(skip)]
    pub packed: Option<Packed>,
}

/// Work that a reader has done ahead, so that the one writer need not.
#[derive(Debug, Clone, PartialEq)]
pub struct Packed {
    /// The facts as the store encodes them.
    pub bytes: Vec<u8>,
    /// What the session comes to if these facts are all there is to it, and the stamp that this was made under.
    pub alone: Option<(Digest, Option<Box<Session>>)>,
}

impl Part {
    pub fn new(session: SessionKey) -> Self {
        Self {
            session,
            part_of: None,
            moves: false,
            facts: Vec::new(),
            lineage: Vec::new(),
            replaces: false,
            given: UserAttributes::default(),
            packed: None,
        }
    }
}

/// Facts that were written together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Chunk {
    pub source: Source,
    pub facts: Vec<Fact>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileProgress {
    pub path: String,
    /// The bookmark that the reader started from. If another process has moved it since, it stays.
    pub from: Option<FileOffset>,
    pub to: FileOffset,
    /// What the file gave before is no longer in it, so it is kept apart, where no reread replaces it.
    pub was_rewritten: bool,
}

/// A reader's place in a file, in an encoding that only the reader knows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileOffset(
    #[serde(with = "serde_bytes")]
    #[schemars(with = "Vec<u8>")]
    pub Vec<u8>,
);

//! What travels from a source to the store in one atomic write.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::display::display_as_serialized;
use crate::fact::Fact;
pub use crate::source::Source;
use crate::{Digest, Labels, Session, SessionKey, Time};

/// Facts from one source, which are stored all together or not at all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Batch {
    /// The route by which the facts arrived.
    pub source: Source,
    /// How far the file has now been read. It is saved with the facts, or not at all.
    pub file: Option<FileProgress>,
    /// The facts, by session.
    pub parts: Vec<Part>,
    /// The user's project and labels for every session in the batch.
    pub user_attributes: UserAttributes,
    /// A record that the agent was heard from, even if that gave no facts.
    pub sighting: Option<SourceActivity>,
}

/// What the user says about sessions. It overrides what their logs show.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UserAttributes {
    /// The project to file the sessions under.
    pub project: Option<String>,
    /// Labels to add to the sessions.
    pub labels: Labels,
}

impl UserAttributes {
    /// Merges the two. Where both set the project or a label, `other` wins.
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
    /// Spans.
    Traces,
    /// Log records and events.
    Logs,
    /// Data points of metrics.
    Metrics,
}

display_as_serialized!(Signal);

impl Signal {
    /// Every kind of request.
    pub const ALL: [Self; 3] = [Self::Traces, Self::Logs, Self::Metrics];
}

/// When and how much an agent has sent by one route, whether or not that gave any facts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceActivity {
    /// The agent's name.
    pub agent: String,
    /// `file`, `gate`, or the OTLP signal: `traces`, `logs` or `metrics`.
    pub route: String,
    /// When the first record arrived.
    pub first_seen_at: Time,
    /// When the latest record arrived.
    pub last_seen_at: Time,
    /// The number of lines, spans, log records or data points, resent ones included.
    pub records: u64,
    /// How many of the records said something about a run. It is not counted for files.
    pub used: Option<u64>,
}

/// A fingerprint by which sessions that share history, such as forks, find each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Lineage {
    /// A fingerprint so unique that any two sessions that have it are forks of one conversation.
    Shared(Digest),
    /// A fingerprint that this session has. It links only to sessions that are `Seeking` it.
    Holding(Digest),
    /// A fingerprint that links this session to those that are `Holding` it.
    Seeking(Digest),
}

/// One session's share of a batch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BatchPart")]
pub struct Part {
    /// The session that the facts belong to.
    pub session: SessionKey,
    /// The parent session, if this one is a subagent or a trace within it.
    pub part_of: Option<SessionKey>,
    /// Whether `part_of` replaces a parent that the session already has.
    pub moves: bool,
    /// What happened in the session.
    pub facts: Vec<Fact>,
    /// Fingerprints by which the session's forks are found.
    pub lineage: Vec<Lineage>,
    /// Whether to drop the facts that the batch's file gave this session before.
    pub replaces: bool,
    /// The project and labels of this session alone. Those of the batch override them.
    pub user_attributes: UserAttributes,
    /// The facts already encoded, in which case `facts` is empty. It is never serialised.
    #[serde(skip)]
    pub packed: Option<Packed>,
}

/// Work that a reader thread has done in advance, to spare the single writer.
#[derive(Debug, Clone, PartialEq)]
pub struct Packed {
    /// The facts as the store encodes them.
    pub bytes: Vec<u8>,
    /// An analysis version, and the summary that these facts give under it if the session has no
    /// others.
    pub alone: Option<(Digest, Option<Box<Session>>)>,
}

impl Part {
    /// An empty part for this session.
    pub fn new(session: SessionKey) -> Self {
        Self {
            session,
            part_of: None,
            moves: false,
            facts: Vec::new(),
            lineage: Vec::new(),
            replaces: false,
            user_attributes: UserAttributes::default(),
            packed: None,
        }
    }
}

/// Facts that were written together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Chunk {
    /// The route by which the facts arrived.
    pub source: Source,
    /// The facts, in the order in which they were written.
    pub facts: Vec<Fact>,
}

/// How far one session file has been read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileProgress {
    /// The file's path.
    pub path: String,
    /// The offset that the reader started from. If another process has moved the stored offset
    /// since, the stored one is kept.
    pub from: Option<FileOffset>,
    /// The offset that the reader reached.
    pub to: FileOffset,
    /// Whether the file has lost its earlier content. The facts from that content are then kept
    /// apart, so that reading the file again does not replace them.
    pub was_rewritten: bool,
}

/// A reader's place in a file, in an encoding that only the reader knows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileOffset(
    #[serde(with = "serde_bytes")]
    #[schemars(with = "Vec<u8>")]
    pub Vec<u8>,
);

//! The versioned rows that hold everything known about a session.
//!
//! A row is never updated. A row with the same kind, session and key and a higher version replaces
//! it, so writing a row twice does no harm.
//!
//! There is no counter to increment without transactions. Instead each row has a pseudo-random
//! share, and a session's revision is the wrapping sum of its rows' shares. Any change gives
//! another sum.

use driftgate_model::batch::{Source, UserAttributes};
use driftgate_model::{Digest, SessionKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cluster::shard_key_of;
use super::shard::TableRow;
use super::sql::Value;
use crate::{Result, codec};

/// What a row's body holds. The numbers are stored, and must never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A [`Link`] to the session's parent.
    Parent = 1,
    /// The key of a session that is, or once was, a subagent of this one.
    Child = 2,
    /// The key of one of the session's forks.
    Fork = 3,
    /// A label's name and value, or `None` and the project.
    UserAttributes = 4,
    /// The time up to which the session was marked as finished.
    Finished = 5,
    /// The timestamp of the last chunk that was pruned, and the summary at that time.
    Pruned = 6,
    /// The halt if there is one, and when the session was last resumed.
    Halt = 7,
    /// The gate's working memory.
    Memory = 8,
    /// A summary. There is a row for each position that the session has had in the `summary` table,
    /// and only the row for the current position has a share.
    Summary = 9,
    /// Nothing. The row only changes the revision, after a change to a subagent, fork or outcome.
    Touch = 10,
    /// A [`Chunk`] from any source but the gate.
    LoggedChunk = 11,
    /// A [`Chunk`] that came through the gate.
    GateChunk = 12,
}

impl Kind {
    /// The kinds whose shares add up to the revision.
    pub const IN_REVISION: &[Self] = &[
        Self::Parent,
        Self::Fork,
        Self::UserAttributes,
        Self::Finished,
        Self::Touch,
        Self::LoggedChunk,
        Self::GateChunk,
    ];
    pub const CHUNKS: &[Self] = &[Self::LoggedChunk, Self::GateChunk];

    /// Every kind. A query names them all so that it can use the table's key, which starts with the kind.
    pub fn all() -> Vec<Self> {
        let others = [Self::Child, Self::Pruned, Self::Halt, Self::Memory, Self::Summary];
        [Self::IN_REVISION, &others].concat()
    }
}

impl Value for Kind {
    fn write(&self, sql: &mut String) {
        (*self as u8).write(sql);
    }
}

/// One piece of what is known about the session that `agent` and `id` name.
#[derive(Debug, Clone, clickhouse::Row, Serialize, Deserialize)]
pub(super) struct VersionedRow {
    pub kind: u8,
    pub id: String,
    pub agent: String,
    /// Tells apart a session's rows of one kind.
    pub key: u64,
    pub version: u64,
    /// What the row adds to its session's revision.
    #[serde(rename = "weight")]
    pub revision_share: u64,
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
}

impl TableRow for VersionedRow {
    const TABLE: &'static str = "note";

    fn shard_key(&self) -> u64 {
        shard_key_of(&self.id)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Link {
    pub parent: SessionKey,
    /// The root of the tree that the session moved from, if it had a parent before.
    pub former: Option<SessionKey>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Chunk {
    pub source: Source,
    /// The edition of the file that the chunk came from, and which reading of that file gave it.
    pub origin: Option<(Digest, u64)>,
    #[serde(with = "serde_bytes")]
    pub facts: Vec<u8>,
}

/// The body of a [`Kind::UserAttributes`] row.
type Attribute<'a> = (Option<&'a str>, &'a String);

pub(super) fn attribute_bodies(attributes: &UserAttributes) -> Vec<Attribute<'_>> {
    let labels = attributes.labels.iter().map(|(name, value)| (Some(name.as_str()), value));
    attributes.project.iter().map(|project| (None, project)).chain(labels).collect()
}

pub(super) fn digest_of(session: &SessionKey) -> Digest {
    Digest::of(&session.agent).and(&session.id)
}

impl VersionedRow {
    /// Makes a row, with a share if its kind is in [`Kind::IN_REVISION`]. The share depends on the
    /// version, so each new version changes the revision and a repeated write does not.
    pub fn new(
        session: &SessionKey,
        kind: Kind,
        key: Digest,
        version: u64,
        body: &impl Serialize,
    ) -> Result<Self> {
        let SessionKey { agent, id } = session.clone();
        let body = codec::encode(body)?;
        let share = key.and([kind as u8]).and_number(version).0;
        let revision_share = if Kind::IN_REVISION.contains(&kind) { share } else { 0 };
        Ok(Self { kind: kind as u8, id, agent, key: key.0, version, revision_share, body })
    }

    /// A row of a kind that a session has only one of.
    pub fn single(of: &SessionKey, kind: Kind, version: u64, body: impl Serialize) -> Result<Self> {
        Self::new(of, kind, Digest::default(), version, &body)
    }

    /// A [`Kind::Child`] or [`Kind::Fork`] row, which names another session.
    pub fn naming(session: &SessionKey, kind: Kind, other: &SessionKey) -> Result<Self> {
        Self::new(session, kind, digest_of(other), 0, other)
    }

    /// A row that changes the session's revision once for each `cause`.
    pub fn touch(session: &SessionKey, cause: Digest) -> Result<Self> {
        Self::new(session, Kind::Touch, cause, 0, &())
    }

    /// A chunk's row. Its version is the timestamp inverted, so the first write wins and a chunk
    /// that is sent again keeps its place in the order.
    pub fn chunk(session: &SessionKey, chunk: &Chunk, timestamp: u64) -> Result<Self> {
        let kind = if chunk.source == Source::Gate { Kind::GateChunk } else { Kind::LoggedChunk };
        let (file, reading) = chunk.origin.unwrap_or_default();
        let key = Digest::of(&chunk.facts).and_digest(file).and_number(reading);
        Ok(Self { revision_share: key.0, ..Self::new(session, kind, key, !timestamp, chunk)? })
    }

    /// When a chunk was written, or 0 if it has been withdrawn.
    pub fn timestamp(&self) -> u64 {
        !self.version
    }

    pub fn is_withdrawn(&self) -> bool {
        self.version == u64::MAX
    }

    /// An empty row that replaces this one for good.
    pub fn withdrawn(&self) -> Self {
        let SessionKey { agent, id } = self.session();
        Self { id, agent, version: u64::MAX, revision_share: 0, body: Vec::new(), ..*self }
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind as u8
    }

    pub fn session(&self) -> SessionKey {
        SessionKey::new(&self.agent, &self.id)
    }

    /// Decodes the body.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        codec::decode(&self.body)
    }
}

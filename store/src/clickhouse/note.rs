//! Notes, the rows from which all that is known of a session is put together.
//!
//! A note is never changed, but one with the same key and a higher version takes its place. To write one again does
//! nothing. The weights of a session's notes add up to its revision, so any change gives it another.

use driftgate_model::batch::Source;
use driftgate_model::{Digest, SessionKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cluster::{Row, place_of};
use super::sql::Value;
use crate::{Result, codec};

/// The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A [`Link`].
    Parent = 1,
    /// The key of a session that is, or once was, part of this one.
    Child = 2,
    Kin = 3,
    /// A label's name, or `None` for the project, and the value.
    UserAttributes = 4,
    /// Up to when it is taken as finished.
    Finished = 5,
    /// The tick of the last chunk that was pruned, and the summary then.
    Pruned = 6,
    /// The halt if there is one, and up to when the run is forgiven.
    Halt = 7,
    Memory = 8,
    /// One for each place in the list that it has had. Only the present one has weight.
    Summary = 9,
    /// Only weight, for a change to a subagent, to kin or to an outcome.
    Touch = 10,
    /// A [`Chunk`] from a file or OTLP.
    Logged = 11,
    /// One that the gate was told.
    Told = 12,
}

impl Kind {
    pub const ALL: &[Self] = &[
        Self::Parent,
        Self::Child,
        Self::Kin,
        Self::UserAttributes,
        Self::Finished,
        Self::Pruned,
        Self::Halt,
        Self::Memory,
        Self::Summary,
        Self::Touch,
        Self::Logged,
        Self::Told,
    ];
    /// All that add to the revision.
    pub const WEIGHTY: &[Self] = &[
        Self::Parent,
        Self::Kin,
        Self::UserAttributes,
        Self::Finished,
        Self::Touch,
        Self::Logged,
        Self::Told,
    ];
    pub const CHUNKS: &[Self] = &[Self::Logged, Self::Told];
}

impl Value for Kind {
    fn write(&self, sql: &mut String) {
        (*self as u8).write(sql);
    }
}

#[derive(Debug, Clone, clickhouse::Row, Serialize, Deserialize)]
pub(super) struct Note {
    pub kind: u8,
    pub id: String,
    pub agent: String,
    pub key: u64,
    pub version: u64,
    pub weight: u64,
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
}

impl Row for Note {
    const TABLE: &'static str = "note";

    fn place(&self) -> u64 {
        place_of(&self.id)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Link {
    pub parent: SessionKey,
    /// The root that it was under before.
    pub former: Option<SessionKey>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Chunk {
    pub source: Source,
    /// The edition of the file that it came from, and which reading of it.
    pub origin: Option<(Digest, u64)>,
    #[serde(with = "serde_bytes")]
    pub facts: Vec<u8>,
}

pub(super) fn digest_of(session: &SessionKey) -> Digest {
    Digest::of(&session.agent).and(&session.id)
}

impl Note {
    /// One without weight.
    pub fn new(
        session: &SessionKey,
        kind: Kind,
        key: Digest,
        version: u64,
        body: &impl Serialize,
    ) -> Result<Self> {
        let (SessionKey { agent, id }, body) = (session.clone(), codec::encode(body)?);
        Ok(Self { kind: kind as u8, id, agent, key: key.0, version, weight: 0, body })
    }

    /// Each version of it changes the session.
    pub fn weighed(self) -> Self {
        Self { weight: Digest(self.key).and([self.kind]).and_number(self.version).0, ..self }
    }

    /// It changes the session the first time only.
    pub fn once(
        session: &SessionKey,
        kind: Kind,
        key: Digest,
        body: &impl Serialize,
    ) -> Result<Self> {
        Ok(Self::new(session, kind, key, 0, body)?.weighed())
    }

    /// Versions fall with time, so that a chunk which is sent again keeps its place.
    pub fn chunk(session: &SessionKey, chunk: &Chunk, tick: u64) -> Result<Self> {
        let kind = if chunk.source == Source::Gate { Kind::Told } else { Kind::Logged };
        let (file, reading) = chunk.origin.unwrap_or_default();
        let key = Digest::of(&chunk.facts).and_digest(file).and_number(reading);
        Ok(Self { weight: key.0, ..Self::new(session, kind, key, !tick, chunk)? })
    }

    /// When a chunk was written, or 0 once it is withdrawn.
    pub fn tick(&self) -> u64 {
        !self.version
    }

    pub fn withdrawn(&self) -> Self {
        let (id, agent) = (self.id.clone(), self.agent.clone());
        Self { id, agent, version: u64::MAX, weight: 0, body: Vec::new(), ..*self }
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind as u8
    }

    pub fn session(&self) -> SessionKey {
        SessionKey::new(&self.agent, &self.id)
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        codec::decode(&self.body)
    }
}

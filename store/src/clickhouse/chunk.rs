//! The rows of `chunks`, which hold the facts.

use driftgate_model::batch::{self, Source};
use driftgate_model::{Digest, SessionKey};
use serde::Deserialize;

use super::clock::next_version;
use super::database::Database;
use super::sql::{Sql, sql};
use crate::{Result, codec};

/// The edition of the file that a chunk came from, and which reading of that file gave it.
pub(super) type Origin = (Digest, u64);

#[derive(clickhouse::Row, Deserialize)]
pub(super) struct Chunk {
    pub session_id: String,
    pub agent: String,
    /// A digest of the facts and their origin, so that a chunk which is sent again replaces itself.
    pub key: u64,
    /// When it was written, which orders a session's chunks.
    pub version: u64,
    pub source: String,
    /// These two are the [`Origin`], or zero for facts that came from no file.
    pub file: u64,
    pub reading: u64,
    #[serde(with = "serde_bytes")]
    pub facts: Vec<u8>,
}

impl Chunk {
    pub fn new(
        session: &SessionKey,
        source: Source,
        origin: Option<Origin>,
        facts: Vec<u8>,
        version: u64,
    ) -> Self {
        let SessionKey { agent, id: session_id } = session.clone();
        let (file, reading) = origin.unwrap_or_default();
        let key = Digest::of(&facts).and_digest(file).and_number(reading).0;
        let source = source.name().to_owned();
        Self { session_id, agent, key, version, source, file: file.0, reading, facts }
    }

    pub fn session(&self) -> SessionKey {
        SessionKey::new(&self.agent, &self.session_id)
    }

    /// An empty row that replaces this one.
    pub fn withdrawn(self) -> Self {
        Self { version: next_version(Some(self.version)), facts: Vec::new(), ..self }
    }

    pub fn is_withdrawn(&self) -> bool {
        self.facts.is_empty()
    }

    pub fn decode(&self) -> Result<batch::Chunk> {
        let unknown = || codec::damaged(format!("unknown source {}", self.source));
        let source = Source::named(&self.source).ok_or_else(unknown)?;
        Ok(batch::Chunk { source, facts: codec::unpack(&self.facts)? })
    }
}

/// The newest version of each chunk that meets a condition, for the sessions of any agent with the ids of
/// these. They are in the order in which they were written, and include withdrawn ones.
pub(super) fn fetch<'a>(
    database: &Database,
    sessions: impl IntoIterator<Item = &'a SessionKey>,
    condition: Sql,
) -> Result<Vec<Chunk>> {
    let ids = sessions.into_iter().map(|session| session.id.as_str());
    let mut chunks: Vec<Chunk> = database.sharded().look_up(ids, |ids| {
        sql!(
            "SELECT session_id, agent, key, version, source, file, reading, facts FROM chunks
             PREWHERE session_id IN ? WHERE ? ORDER BY version DESC LIMIT 1 BY session_id, agent, key",
            ids,
            condition
        )
    })?;
    chunks.sort_by_key(|chunk| (chunk.version, chunk.key));
    Ok(chunks)
}

//! The form in which one store's contents move into another.

use driftgate_model::batch::{FileOffset, Source, SourceActivity, UserAttributes};
use driftgate_model::gate::GateState;
use driftgate_model::outcome::Outcome;
use driftgate_model::{Digest, Session, SessionKey, Time};

use crate::Result;

/// A store that can be copied into another.
pub trait Export {
    /// Calls `take` with everything that cannot be computed again, a piece at a time.
    fn export(&self, take: Take<'_>) -> Result<()>;
}

/// The callback of [`Export::export`].
pub type Take<'a> = &'a mut dyn FnMut(Piece) -> Result<()>;

/// A part of a store that is small enough to hold in memory. Where a row starts with a number, the number
/// gives the order in which the rows were stored.
pub enum Piece {
    /// Subagents come in earlier pieces than their roots, or earlier in the same piece.
    Sessions(Vec<Exported>),
    /// Each session's lineage marks, as `rules::fork_keys` stores them.
    Lineage(Vec<(SessionKey, Digest)>),
    /// Each file's path and offset.
    Files(Vec<(String, Option<FileOffset>)>),
    /// Each document's number, collection, key and text.
    Documents(Vec<(u64, String, String, Vec<u8>)>),
    /// Each decision's number, session and encoded entry.
    Decisions(Vec<(u64, SessionKey, Vec<u8>)>),
    /// Each outcome, after its number.
    Outcomes(Vec<(u64, Outcome)>),
    /// Which agents have been heard from.
    SourceActivity(Vec<SourceActivity>),
}

/// One session, without its subagents.
#[derive(Default)]
pub struct Exported {
    pub(crate) key: SessionKey,
    /// A number that grows with each change to the session's parent or attributes.
    pub(crate) revision: u64,
    /// Whether the session has a summary.
    pub(crate) is_listed: bool,
    pub(crate) parent: Option<SessionKey>,
    pub(crate) attributes: UserAttributes,
    /// Each task and role that the session has had.
    pub(crate) roles: Vec<(String, String)>,
    pub(crate) forks: Vec<SessionKey>,
    pub(crate) finished_through: Option<Time>,
    pub(crate) pruned: Option<Session>,
    pub(crate) gate_state: Option<GateState>,
    /// Each chunk's number, source, file path and encoded facts.
    pub(crate) chunks: Vec<(u64, Source, Option<String>, Vec<u8>)>,
}

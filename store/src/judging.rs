//! The part of the store's interface that drift detection and alerts use.

use driftgate_model::{Digest, Session, SessionKey, Time};

use crate::Result;

/// One agent in one project. Labels may split it into several cohorts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group {
    /// The agent's name.
    pub agent: String,
    /// The project's name, or `None` for the sessions that have no project.
    pub project: Option<String>,
}

/// The sessions of a group that the detectors have yet to evaluate, and the state to start from.
#[derive(Debug, Default, Clone)]
pub struct Backlog {
    /// When the last session in the checkpoint started, and the detectors' saved state.
    pub checkpoint: Option<(Time, Vec<u8>)>,
    /// The sessions that started after the checkpoint, oldest first. It is `None` if they are more
    /// than [`Self::MAX_SESSIONS`], and the caller then pages through them.
    pub sessions: Option<Vec<Session>>,
    /// When each of those sessions started, and a number by which the store later tells whether it has changed.
    pub(crate) revisions: Vec<(Time, i64)>,
    /// In ClickHouse, the sum of those numbers for the sessions in the checkpoint.
    pub(crate) checkpoint_sum: i64,
}

impl Backlog {
    /// The most sessions that a backlog brings with it.
    pub const MAX_SESSIONS: usize = 5000;

    /// When each session of the backlog started, oldest first.
    pub fn starts(&self) -> Vec<Time> {
        self.revisions.iter().map(|(start, _)| *start).collect()
    }

    /// When the last of the first `sessions` sessions started, and the sum of their revisions.
    pub(crate) fn through(&self, sessions: usize) -> Option<(Time, i64)> {
        let covered = &self.revisions[..sessions];
        let revisions = covered.iter().map(|(_, revision)| *revision);
        Some((covered.last()?.0, revisions.fold(self.checkpoint_sum, i64::wrapping_add)))
    }
}

/// A named set of JSON documents that record what a person decided or the daemon did. Unlike
/// summaries, they cannot be computed again. The name is stored, so it must never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Collection(pub &'static str);

/// One change to a collection: a key, and the JSON document to put there or `None` to delete it.
pub type DocumentChange = (Collection, String, Option<String>);

/// Keeps the detectors' checkpoints, the collections of documents, and sessions' roles.
pub trait JudgingStore {
    /// The groups that have summaries, sorted, for one agent or project or for all. Each has a
    /// revision, which differs after any change to its summaries, and from that of any other store's group.
    fn groups(&self, agent: Option<&str>, project: Option<&str>) -> Result<Vec<(Group, i64)>>;

    /// What is left to evaluate of a group.
    ///
    /// `rules` is a digest of the detectors' settings. The backlog starts from the checkpoint that
    /// was saved under it, unless a session in that checkpoint has changed. With `None`, it holds
    /// every session.
    fn backlog(&self, group: &Group, rules: Option<Digest>) -> Result<Backlog>;

    /// Saves the detectors' `state` after the first `sessions` sessions of the backlog. The
    /// checkpoint is never used if a session that it covers has changed since the backlog was read.
    fn save_checkpoint(
        &mut self,
        group: &Group,
        rules: Digest,
        backlog: &Backlog,
        sessions: usize,
        state: &[u8],
    ) -> Result<()>;

    /// The documents whose keys start with `prefix`, with their keys, in the order in which they
    /// were last put.
    fn documents(&self, collection: Collection, prefix: &str) -> Result<Vec<(String, String)>>;

    /// Every task, root session and role that have ever been labelled together, for one task or
    /// all.
    fn roles(&self, task: Option<&str>) -> Result<Vec<(String, SessionKey, String)>>;

    /// Puts and deletes documents, in order.
    fn change_documents(&mut self, changes: &[DocumentChange]) -> Result<()>;
}

//! The part of the store's interface that drift detection and alerts use.

use driftgate_model::{Digest, Session, SessionKey, Time};
use serde::{Deserialize, Serialize};

use crate::Result;

/// One agent in one project. Labels may split it into several cohorts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Group {
    /// The agent's name.
    pub agent: String,
    /// The project's name, or `None` for the sessions that have no project.
    pub project: Option<String>,
}

/// The sessions of a group that the detectors have yet to evaluate, and the state to start from.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Backlog {
    /// When the last session in the checkpoint started, and the detectors' saved state.
    pub checkpoint: Option<(Time, Vec<u8>)>,
    /// The sessions that started after the checkpoint, oldest first.
    pub sessions: Vec<Session>,
    /// One number for each of `sessions`, by which the store later tells whether it has changed.
    #[serde(skip)]
    pub(crate) revisions: Vec<i64>,
    /// In ClickHouse, the sum of those numbers for the sessions in the checkpoint.
    #[serde(skip)]
    pub(crate) checkpoint_sum: i64,
}

/// A named set of JSON documents that record what a person decided or the daemon did. Unlike
/// summaries, they cannot be computed again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Collection {
    /// The baselines that users have pinned.
    Pins,
    /// The new baseline levels that users have accepted.
    Acceptances,
    /// The events that an alert was already raised for, so that none is raised twice.
    Announced,
    /// Alerts that have yet to be delivered.
    Outbox,
    /// The runs of evaluation suites.
    SuiteRuns,
    /// The findings, by id.
    Findings,
    /// The rulings on findings and their authors' accounts, under keys that begin with the
    /// finding's id.
    Remarks,
    /// The current ruling on each drift incident, in the form that the detectors need.
    DriftRulings,
    /// The results of pre-flight steps from before the work began, for later checks to compare
    /// with.
    Snapshots,
    /// The latest verdicts of pre-flight checks.
    Preflights,
    /// The latest verdicts of the judges.
    Panels,
    /// The judges' verdict on each goal in each session.
    Goals,
    /// The routing decisions.
    Routes,
    /// The settings that the last daemon ran with.
    Served,
    /// For each folder that was found to be a checkout of a project, that project.
    Folds,
    /// For each project that was renamed, where its sessions went.
    Renames,
}

impl Collection {
    /// The name under which the collection is stored, which must never change.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pins => "pins",
            Self::Acceptances => "acceptances",
            Self::Announced => "announced",
            Self::Outbox => "outbox",
            Self::SuiteRuns => "suite_runs",
            Self::Findings => "findings",
            Self::Remarks => "remarks",
            Self::DriftRulings => "drift_rulings",
            Self::Snapshots => "snapshots",
            Self::Preflights => "preflights",
            Self::Panels => "panels",
            Self::Goals => "goals",
            Self::Routes => "routes",
            Self::Served => "served",
            Self::Folds => "folds",
            Self::Renames => "renames",
        }
    }
}

/// One change to a collection: a key, and the JSON document to put there or `None` to delete it.
pub type Filing = (Collection, String, Option<String>);

/// Keeps the detectors' checkpoints, the collections of documents, and sessions' roles.
pub trait JudgingStore {
    /// The groups that have summaries, sorted, for one agent or project or for all.
    fn groups(&self, agent: Option<&str>, project: Option<&str>) -> Result<Vec<Group>>;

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

    /// A collection's keys and documents, in the order in which they were last put.
    fn shelf(&self, collection: Collection) -> Result<Vec<(String, String)>> {
        self.shelf_under(collection, "")
    }

    /// Like [`Self::shelf`] for the keys that start with `prefix`, without reading the others.
    fn shelf_under(&self, collection: Collection, prefix: &str) -> Result<Vec<(String, String)>>;

    /// Every task, root session and role that have ever been labelled together, for one task or
    /// all.
    fn roles(&self, task: Option<&str>) -> Result<Vec<(String, SessionKey, String)>>;

    /// Puts and deletes documents, in order.
    fn file(&mut self, changes: &[Filing]) -> Result<()>;
}

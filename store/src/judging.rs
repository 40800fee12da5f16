//! The part of the store's interface that judging and alerts use.

use driftgate_model::{Digest, Session, SessionKey, Time};
use serde::{Deserialize, Serialize};

use crate::Result;

/// One agent in one project. Labels may split it into several cohorts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Group {
    pub agent: String,
    pub project: Option<String>,
}

/// What is left to judge of a group, all from one snapshot.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Backlog {
    /// A saved judgement, and when the last session in it started.
    pub checkpoint: Option<(Time, Vec<u8>)>,
    /// Those that started later, in that order.
    pub sessions: Vec<Session>,
    /// By these the store tells whether the sessions, and those in the checkpoint, have changed since.
    #[serde(skip)]
    pub(crate) revisions: Vec<i64>,
    #[serde(skip)]
    pub(crate) covered: i64,
}

/// What a person has decided, or the daemon has done. It is never recomputed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Collection {
    Pins,
    Acceptances,
    /// What has been announced, so that it is not again.
    Announced,
    /// Alerts that have yet to be delivered.
    Outbox,
    SuiteRuns,
    /// The ledger's entries, by id.
    Findings,
    /// Under keys that begin with their entry's id.
    Remarks,
    /// The standing ruling on each incident, as the detectors need it.
    DriftRulings,
    Snapshots,
    /// The latest verdicts of pre-flight, and of the judges.
    Preflights,
    Panels,
    Goals,
    Routes,
    /// What the last daemon was configured with.
    Served,
    /// The project of each folder that was found to be a checkout of it.
    Folds,
    /// Where the sessions of each former project went.
    Renames,
}

impl Collection {
    /// As it is stored.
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

/// A JSON document to put under a key, or `None` to take it away.
pub type Filing = (Collection, String, Option<String>);

pub trait JudgingStore {
    fn groups(&self, agent: Option<&str>, project: Option<&str>) -> Result<Vec<Group>>;

    /// With `rules`, it starts from the checkpoint that was saved under them, unless a session in that has changed.
    fn backlog(&self, group: &Group, rules: Option<Digest>) -> Result<Backlog>;

    /// Saves a judgement that covers the backlog's first `sessions`, unless any of what it covers has changed since.
    fn save_checkpoint(
        &mut self,
        group: &Group,
        rules: Digest,
        backlog: &Backlog,
        sessions: usize,
        state: &[u8],
    ) -> Result<()>;

    /// Keys and documents, in the order in which they were filed.
    fn shelf(&self, shelf: Collection) -> Result<Vec<(String, String)>>;

    /// Only those whose keys begin with this, at a cost that does not grow with the shelf.
    fn shelf_under(&self, shelf: Collection, prefix: &str) -> Result<Vec<(String, String)>>;

    /// Each task, session and role that have ever been labelled together, for one task or all.
    fn roles(&self, task: Option<&str>) -> Result<Vec<(String, SessionKey, String)>>;

    fn file(&mut self, filings: &[Filing]) -> Result<()>;
}

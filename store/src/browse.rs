//! The part of the store's interface that pages use. None of it decodes more sessions than it returns.

use driftgate_model::gate::Logged;
pub use driftgate_model::slice::{Order, Slice};
use driftgate_model::{Labels, Session, Time};
use serde::{Deserialize, Serialize};

use crate::Result;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Selection {
    pub agent: Option<String>,
    /// `Some(None)` is the sessions that have no project.
    pub project: Option<Option<String>>,
    /// May hold `*`.
    pub model: Option<String>,
    pub labels: Labels,
    /// Keys of labels that it must not have.
    pub without: Vec<String>,
    /// It started at or after `since`, and before `until`.
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub active_since: Option<Time>,
    pub min_tool_calls: f64,
}

impl Selection {
    /// One agent's or project's sessions, or all.
    pub fn of(agent: Option<&str>, project: Option<&str>) -> Self {
        let project = project.map(|project| Some(project.to_owned()));
        Self { agent: agent.map(str::to_owned), project, ..Self::default() }
    }
}

/// What sessions are added up by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grain {
    /// Their start, in periods so short that none has two dates in any time zone.
    Time,
    Agent,
    Model,
    Version,
    Project,
    Label(String),
}

impl Grain {
    pub(crate) const PERIOD_MS: i64 = 15 * 60_000;
}

/// One metric of some sessions that have the same key and task. Other tallies may have them too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub key: Option<String>,
    pub task: Option<String>,
    pub metric: String,
    /// When the first of them started.
    pub first: Time,
    pub sessions: usize,
    /// The sums of their measures' [terms](driftgate_model::Measure::terms).
    pub terms: [f64; 6],
}

/// What some sessions cost that started in one period of [`Grain::Time`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    pub start: Time,
    pub usd: f64,
    pub sessions: usize,
    pub unpriced: usize,
    pub is_lower_bound: bool,
}

pub trait BrowseStore {
    fn select(&self, selection: &Selection, slice: Slice) -> Result<Vec<Session>>;

    fn count(&self, selection: &Selection) -> Result<usize>;

    /// In no order, and without the sessions whose start is unknown.
    fn costs(&self, selection: &Selection) -> Result<Vec<Costs>>;

    /// In no order. `None` from a store that leaves the adding to its caller.
    fn tally(&self, _: &Selection, _: &Grain) -> Result<Option<Vec<Tally>>> {
        Ok(None)
    }

    /// Newest first.
    fn latest_decisions(&self, most: usize) -> Result<Vec<Logged>>;
}

//! The part of the store's interface that lists, counts and adds up sessions for pages.

use driftgate_model::slice::Position;
pub use driftgate_model::slice::{Order, Slice};
use driftgate_model::{Labels, Session, Time};

use crate::Result;

/// A filter on summarised sessions. A session must pass every part; the default passes all.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Selection {
    /// Only this agent's sessions.
    pub agent: Option<String>,
    /// Only this project's sessions. `Some(None)` selects the sessions that have no project.
    pub project: Option<Option<String>>,
    /// Only sessions whose model matches this pattern, in which `*` and `?` are wildcards.
    pub model: Option<String>,
    /// Labels that a session must have, with these values.
    pub labels: Labels,
    /// Keys of labels that a session must not have.
    pub without: Vec<String>,
    /// Only sessions that started at or after this time.
    pub since: Option<Time>,
    /// Only sessions that started before this time.
    pub until: Option<Time>,
    /// Only sessions whose last event is at or after this time.
    pub active_since: Option<Time>,
    /// Only sessions with at least this many tool calls.
    pub min_tool_calls: f64,
    /// Only sessions that come after this one in the order by start.
    pub after: Option<Position>,
    /// Only sessions that come before this one.
    pub before: Option<Position>,
}

impl Selection {
    /// Selects the sessions of one project, or with `None` those that have no project.
    pub fn of_project(project: Option<&str>) -> Self {
        Self { project: Some(project.map(str::to_owned)), ..Self::default() }
    }

    /// Selects by agent and project. `None` stands for any.
    pub fn of(agent: Option<&str>, project: Option<&str>) -> Self {
        let project = project.map(|project| Some(project.to_owned()));
        Self { agent: agent.map(str::to_owned), project, ..Self::default() }
    }
}

/// What sessions are grouped by when their metrics are added up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Grain {
    /// When they started, in periods of 15 minutes, so that no period spans midnight in any time
    /// zone.
    Time,
    /// The agent's name.
    Agent,
    /// The model's name.
    Model,
    /// The agent's version.
    Version,
    /// The project's name.
    Project,
    /// The value of the label with this key.
    Label(String),
}

impl Grain {
    pub(crate) const PERIOD_MS: i64 = 15 * 60_000;
}

/// The sums of one metric over some sessions that have the same key and task.
#[derive(Debug, Clone, PartialEq)]
pub struct Tally {
    /// The sessions' value for the [`Grain`], if they have one. For [`Grain::Time`], use `first`.
    pub key: Option<String>,
    /// The sessions' `task` label.
    pub task: Option<String>,
    /// The metric's name.
    pub metric: String,
    /// When the first of the sessions started.
    pub first: Time,
    /// How many sessions were added up.
    pub sessions: usize,
    /// The sums of their measures' [terms](driftgate_model::Measure::terms).
    pub terms: [f64; 6],
}

/// The cost of some sessions that started in one period of [`Grain::Time`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Costs {
    /// When the first of the sessions started.
    pub start: Time,
    /// The sum of the known costs, in US dollars.
    pub usd: f64,
    /// How many sessions were added up.
    pub sessions: usize,
    /// How many of the sessions have an unknown cost.
    pub unpriced: usize,
    /// Whether any of the known costs is only a lower bound.
    pub is_lower_bound: bool,
}

/// Queries for pages. None of them decodes more summaries than it returns.
pub trait BrowseStore {
    /// One page of the selected sessions. Those that started together are in the order of their keys.
    fn select(&self, selection: &Selection, slice: Slice) -> Result<Vec<Session>>;

    /// How many sessions the selection holds. By agent and project alone, it is fast enough for the gate.
    fn count(&self, selection: &Selection) -> Result<usize>;

    /// The selected sessions' costs, in no order.
    fn costs(&self, selection: &Selection) -> Result<Vec<Costs>>;

    /// The main models of all sessions, sorted and without repeats.
    fn models(&self) -> Result<Vec<String>>;

    /// The sums of the selected sessions' metrics, in no order.
    ///
    /// A store that cannot add them up itself returns `None`, and the caller reads the summaries.
    fn tally(&self, _: &Selection, _: &Grain) -> Result<Option<Vec<Tally>>> {
        Ok(None)
    }
}

//! The part of the store's interface that pages use. None of it decodes more sessions than it returns.

use driftgate_model::gate::Logged;
use driftgate_model::{Labels, Session, Time};

use crate::Result;

#[derive(Debug, Default, Clone)]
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

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    #[default]
    Start,
    Duration,
    ToolCalls,
    ErrorRate,
    Cost,
    Model,
    Project,
}

/// A part of a list. What is unknown comes last in either direction.
#[derive(Debug, Default, Clone, Copy)]
pub struct Slice {
    pub order: Order,
    pub is_ascending: bool,
    pub skip: usize,
    pub take: usize,
}

pub trait BrowseStore {
    fn select(&self, selection: &Selection, slice: Slice) -> Result<Vec<Session>>;

    fn count(&self, selection: &Selection) -> Result<usize>;

    /// Each session's start, its cost and whether that is a lower bound, in no order.
    fn costs(&self, selection: &Selection) -> Result<Vec<(Time, Option<f64>, bool)>>;

    /// Newest first.
    fn latest_decisions(&self, most: usize) -> Result<Vec<Logged>>;
}

//! The part of the store's interface that keeps outcomes.

use driftgate_model::outcome::Outcome;

use crate::Result;

/// Keeps outcomes, which are the graded results of runs.
pub trait OutcomeStore {
    /// Stores each outcome in place of any with the same key, and marks its session as changed.
    fn save_outcomes(&mut self, outcomes: &[Outcome]) -> Result<()>;

    /// The outcomes of one arm of an experiment, or of all, in the order in which they were first
    /// stored.
    fn outcomes(&self, arm: Option<&str>) -> Result<Vec<Outcome>>;

    /// The names of the arms, starting with the one that has the newest outcome.
    fn arms(&self) -> Result<Vec<String>>;
}

//! The part of the store's interface that keeps outcomes.

use driftgate_model::outcome::Outcome;

use crate::Result;

pub trait OutcomeStore {
    /// Stores all of them, each in place of any with its key, and marks their sessions as changed.
    fn save_outcomes(&mut self, outcomes: &[Outcome]) -> Result<()>;

    /// One arm's, or all, in the order in which they were first stored.
    fn outcomes(&self, arm: Option<&str>) -> Result<Vec<Outcome>>;

    /// The one with the newest outcome first.
    fn arms(&self) -> Result<Vec<String>>;
}

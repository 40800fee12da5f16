//! What a loop rule is.

use super::attempt::Attempt;
use super::settings::LoopSettings;

pub struct LoopRule {
    pub name: &'static str,
    pub summary: &'static str,
    pub explanation: &'static str,
    /// How many rounds are allowed, or `None` if the rule is off.
    pub(crate) limit: fn(&LoopSettings) -> Option<usize>,
    /// The loop that the last attempt would continue.
    pub(super) find: fn(&[Attempt]) -> Option<Loop>,
    /// What happened, given the tool or file and the number of rounds.
    pub(super) describe: fn(&str, usize) -> String,
    pub(super) advice: &'static str,
}

pub(super) struct Loop {
    /// How often it has gone round to the end.
    pub(super) rounds: usize,
    /// Its first attempt.
    pub(super) start: usize,
}

//! The `LoopRule` type, and the `Loop` that a rule finds.

use super::attempt::Attempt;
use super::settings::LoopSettings;

/// A rule against one kind of loop.
pub struct LoopRule {
    /// The name in the gate's reasons.
    pub name: &'static str,
    /// What it detects, in one line.
    pub summary: &'static str,
    /// How it decides, for `driftgate explain`.
    pub explanation: &'static str,
    /// How many rounds are allowed, or `None` if the rule is off.
    pub(crate) limit: fn(&LoopSettings) -> Option<usize>,
    /// The loop that the last attempt would continue.
    pub(super) find: fn(&[Attempt]) -> Option<Loop>,
    /// Describes the loop in words, given the tool or file and the number of rounds.
    pub(super) describe: fn(&str, usize) -> String,
    /// What the warning tells the agent to do.
    pub(super) advice: &'static str,
    /// Whether the rule halts the run at its limit. Otherwise it only warns, once.
    pub(super) halts: bool,
}

/// A loop at the end of a trail of attempts.
pub(super) struct Loop {
    /// How many rounds it has completed.
    pub(super) rounds: usize,
    /// The index of its first attempt.
    pub(super) start: usize,
}

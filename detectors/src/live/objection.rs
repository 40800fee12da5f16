//! A warning or a halt that a rule raises against a running session.

use driftgate_model::gate::Reason;

/// A rule's warning or halt for the step that it was just shown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Objection {
    /// The rule, and what it saw.
    pub reason: Reason,
    /// Whether it halts the run. Otherwise it is a warning.
    pub halts: bool,
}

impl Objection {
    /// The first objection that halts, or else the first warning.
    pub fn most_severe(objections: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut warning = None;
        for objection in objections {
            if objection.halts {
                return Some(objection);
            }
            warning.get_or_insert(objection);
        }
        warning
    }
}

//! A warning or a halt that a rule raises against a running session.

use driftgate_model::gate::Reason;

/// What a rule has against the step that it was just shown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Objection {
    pub reason: Reason,
    /// Otherwise it is the warning.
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

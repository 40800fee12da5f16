//! The live rules, which judge one run as it goes. Each warns once before it halts.

mod budget;
mod cycle;
mod missed_edit;
mod repetition;
mod replay;
mod settings;
mod trail;

use driftgate_model::gate::Reason;

pub use self::budget::{BUDGETS, Budgets, Spent, UNPRICED};
pub use self::replay::{Objected, replay};
pub use self::settings::{BudgetSettings, LoopSettings};
use self::trail::Attempt;
pub use self::trail::Trails;

/// The registry of loop rules. Where several object, the first counts.
pub static LOOP_RULES: &[LoopRule] = &[
    repetition::REPEATED_FAILURE,
    repetition::REPEATED_CALL,
    cycle::CYCLE,
    missed_edit::MISSED_EDIT,
];

pub struct LoopRule {
    pub name: &'static str,
    pub summary: &'static str,
    pub explanation: &'static str,
    /// How many rounds are allowed, or `None` if the rule is off.
    pub(crate) limit: fn(&LoopSettings) -> Option<usize>,
    /// The loop that the last attempt would continue.
    find: fn(&[Attempt]) -> Option<Loop>,
    /// What happened, given the tool or file and the number of rounds.
    describe: fn(&str, usize) -> String,
    advice: &'static str,
}

struct Loop {
    /// How often it has gone round to the end.
    rounds: usize,
    /// Its first attempt.
    start: usize,
}

/// What a rule has against the step that it was just shown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Objection {
    pub reason: Reason,
    /// Otherwise it is the warning.
    pub halts: bool,
}

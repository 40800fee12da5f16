//! Lists the loop rules.

use super::rule::LoopRule;
use super::{cycle, missed_edit, repetition, same_failure};

/// The registry of loop rules. Where several object, the first counts.
pub static LOOP_RULES: &[LoopRule] = &[
    repetition::REPEATED_FAILURE,
    repetition::REPEATED_CALL,
    cycle::CYCLE,
    missed_edit::MISSED_EDIT,
    same_failure::SAME_FAILURE,
];

//! The settings of the live rules, as the config file spells them.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::settings::Positive;

/// The `[gate.loops]` table: how many rounds of each kind of loop may run before the next attempt
/// is halted. Each is from 3 to 50, or 0 to turn the rule off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoopSettings {
    /// How often one call may fail in the same way.
    pub(super) repeated_failure: Rounds,
    /// How often one call may give the same answer.
    pub(super) repeated_call: Rounds,
    /// How often two to five calls may repeat in turn.
    pub(super) cycle: Rounds,
    /// How often edits to one file may fail while no file changes.
    pub(super) missed_edit: Rounds,
    /// After how many edits that leave one failure as it was the agent is warned.
    pub(super) same_failure: Rounds,
}

impl Default for LoopSettings {
    fn default() -> Self {
        let [repeated_failure, repeated_call, cycle, missed_edit] = [5, 9, 5, 9].map(Rounds::UpTo);
        Self { repeated_failure, repeated_call, cycle, missed_edit, same_failure: Rounds::UpTo(5) }
    }
}

impl LoopSettings {
    /// Takes the lower limit of each rule.
    #[must_use]
    pub fn stricter(self, other: Self) -> Self {
        Self {
            repeated_failure: self.repeated_failure.min(other.repeated_failure),
            repeated_call: self.repeated_call.min(other.repeated_call),
            cycle: self.cycle.min(other.cycle),
            missed_edit: self.missed_edit.min(other.missed_edit),
            same_failure: self.same_failure.min(other.same_failure),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "i64", into = "usize")]
pub(super) enum Rounds {
    UpTo(usize),
    Unlimited,
}

impl Rounds {
    pub fn limit(self) -> Option<usize> {
        match self {
            Self::UpTo(rounds) => Some(rounds),
            Self::Unlimited => None,
        }
    }
}

impl TryFrom<i64> for Rounds {
    type Error = &'static str;

    fn try_from(number: i64) -> Result<Self, Self::Error> {
        match number {
            0 => Ok(Self::Unlimited),
            3..=50 => Ok(Self::UpTo(number as usize)),
            _ => Err("it must be from 3 to 50, or 0 to turn the rule off"),
        }
    }
}

impl From<Rounds> for usize {
    fn from(rounds: Rounds) -> Self {
        rounds.limit().unwrap_or(0)
    }
}

impl JsonSchema for Rounds {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Rounds".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "integer", "anyOf": [{ "const": 0 }, { "minimum": 3, "maximum": 50 }] })
    }
}

/// The `[gate.budget]` table: what a session may use, alone and with others. Nothing is limited by default.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetSettings {
    /// The most that a session may cost, in US dollars.
    pub(crate) cost_usd: Option<Positive>,
    /// The most tokens that a session may use, cached ones included.
    pub(crate) tokens: Option<Positive>,
    /// The most tool calls that a session may make.
    pub(crate) tool_calls: Option<Positive>,
    /// The longest that a session may work, without the time spent waiting for the person.
    pub(crate) minutes: Option<Positive>,
    /// The most edits that a session may make to files that it has not read.
    pub(crate) unread_edits: Option<u32>,
    /// The most that all of a person's sessions may cost in a day, in US dollars.
    pub(crate) daily_cost_usd: Option<Positive>,
    /// The most that all of a project's sessions may cost in a day, in US dollars.
    pub(crate) project_daily_cost_usd: Option<Positive>,
}

impl BudgetSettings {
    /// Whether no budget is set.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The daily limits of a person and of a project, in US dollars.
    pub fn daily_limits(&self) -> [Option<f64>; 2] {
        [self.daily_cost_usd, self.project_daily_cost_usd].map(|limit| Some(limit?.0))
    }

    pub(super) fn has_daily_limit(&self) -> bool {
        self.daily_limits() != [None, None]
    }

    /// Takes the lower limit of each budget. `daily_cost_usd` is kept from `self`, as it covers other projects too.
    #[must_use]
    pub fn stricter(self, other: Self) -> Self {
        fn least<T: PartialOrd>(a: Option<T>, b: Option<T>) -> Option<T> {
            if a.is_none() || (b.is_some() && b < a) { b } else { a }
        }
        Self {
            cost_usd: least(self.cost_usd, other.cost_usd),
            tokens: least(self.tokens, other.tokens),
            tool_calls: least(self.tool_calls, other.tool_calls),
            minutes: least(self.minutes, other.minutes),
            unread_edits: least(self.unread_edits, other.unread_edits),
            daily_cost_usd: self.daily_cost_usd,
            project_daily_cost_usd: least(
                self.project_daily_cost_usd,
                other.project_daily_cost_usd,
            ),
        }
    }
}

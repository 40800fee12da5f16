//! The settings of the live rules, as the config file spells them.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::settings::Positive;

/// How many rounds of each kind of loop may run. The attempt after them is halted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoopSettings {
    pub(super) repeated_failure: Rounds,
    pub(super) repeated_call: Rounds,
    pub(super) cycle: Rounds,
    pub(super) missed_edit: Rounds,
}

impl Default for LoopSettings {
    fn default() -> Self {
        let [repeated_failure, repeated_call, cycle, missed_edit] = [5, 9, 5, 9].map(Rounds::UpTo);
        Self { repeated_failure, repeated_call, cycle, missed_edit }
    }
}

impl LoopSettings {
    #[must_use]
    pub fn stricter(self, other: Self) -> Self {
        Self {
            repeated_failure: self.repeated_failure.min(other.repeated_failure),
            repeated_call: self.repeated_call.min(other.repeated_call),
            cycle: self.cycle.min(other.cycle),
            missed_edit: self.missed_edit.min(other.missed_edit),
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

/// What one session may use. None is limited by default.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetSettings {
    pub(crate) cost_usd: Option<Positive>,
    pub(crate) tokens: Option<Positive>,
    pub(crate) tool_calls: Option<Positive>,
    pub(crate) minutes: Option<Positive>,
    pub(crate) unread_edits: Option<u32>,
}

impl BudgetSettings {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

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
        }
    }
}

//! The `[gate]` table of the config file.
//!
//! Each enum lists its variants from the most lenient to the strictest, which
//! [`Settings::stricter`] relies on.

use std::num::NonZero;
use std::time::Duration;

use driftgate_detectors::live::{BudgetSettings, LoopSettings};
use driftgate_model::gate::{Decision, Reason, Reply};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The `[gate]` table: when a run in progress is warned or halted.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "GateSettings")]
pub struct Settings {
    /// Whether decisions are enforced or only recorded.
    pub mode: Mode,
    /// What happens to a call that the gate cannot decide on.
    pub fail: Fail,
    /// What happens to a run whose cohort has got worse.
    pub on_drift: OnDrift,
    /// What happens when an agent says that tests pass and its latest run failed.
    pub on_false_pass: OnFalsePass,
    /// How long a decision may take, in milliseconds. The default is 2500.
    timeout_ms: Option<NonZero<u32>>,
    /// How often a task may go back to its builder before the builder is halted. The default is 3.
    max_rework_rounds: Option<u32>,
    /// How many rounds of each kind of loop are allowed.
    pub loops: LoopSettings,
    /// What one session may use.
    pub budget: BudgetSettings,
}

/// Whether the gate's decisions are enforced or only recorded.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "GateMode")]
pub enum Mode {
    /// Record what would have happened, and tell the agent nothing.
    Shadow,
    /// Warn and halt the agent.
    #[default]
    Enforce,
}

/// What happens to a call that the gate cannot decide on.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "GateFail")]
pub enum Fail {
    /// The call goes ahead unchecked.
    #[default]
    Open,
    /// The run stops.
    Closed,
}

/// What happens to a run whose cohort has got worse.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum OnDrift {
    /// It is only warned.
    Warn,
    /// It is warned, and then halted if it is unattended and is off in the same way.
    #[default]
    Halt,
    /// Every run of the cohort is halted while a blocking finding is active.
    HaltAll,
}

/// What happens when an agent says that tests pass and its latest run failed.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum OnFalsePass {
    /// It only counts in the metric `false_pass`.
    Ignore,
    /// The agent is sent back once, and a claim that still stands fails `run` and `check PATH`.
    #[default]
    Block,
}

impl Settings {
    /// How long a decision may take.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms.map_or(2500, NonZero::get).into())
    }

    /// How often a task may go back to its builder.
    pub fn max_rework_rounds(&self) -> usize {
        self.max_rework_rounds.unwrap_or(3) as usize
    }

    /// Takes the stricter value of each setting. A timeout is neither strict nor lenient, so that
    /// of `self` is kept.
    #[must_use]
    pub fn stricter(self, other: Self) -> Self {
        Self {
            mode: self.mode.max(other.mode),
            fail: self.fail.max(other.fail),
            on_drift: self.on_drift.max(other.on_drift),
            on_false_pass: self.on_false_pass.max(other.on_false_pass),
            timeout_ms: self.timeout_ms,
            max_rework_rounds: if other.max_rework_rounds() < self.max_rework_rounds() {
                other.max_rework_rounds
            } else {
                self.max_rework_rounds
            },
            loops: self.loops.stricter(other.loops),
            budget: self.budget.stricter(other.budget),
        }
    }

    /// Whether a run stops when the gate cannot decide.
    pub fn fails_closed(&self) -> bool {
        self.fail == Fail::Closed && self.mode == Mode::Enforce
    }

    /// The reply when no decision could be reached.
    pub fn undecided(&self, cause: &str) -> Reply {
        let (decision, outcome) = if self.fails_closed() {
            (Decision::Halt, "gate.fail is \"closed\", so the run stops")
        } else {
            (Decision::Continue, "the run goes on unchecked")
        };
        Reply::new(
            decision,
            vec![Reason::new(
                "gate-failure",
                format!("driftgate could not decide, and {outcome}: {cause}"),
            )],
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn settings_survive_json() {
        let written = json!({
            "mode": "shadow",
            "on_drift": "halt-all",
            "timeout_ms": 10,
            "loops": { "cycle": 0, "repeated_call": 3 },
            "budget": { "cost_usd": 0.5, "unread_edits": 0 },
        });
        for settings in [Settings::default(), serde_json::from_value(written).unwrap()] {
            let json = serde_json::to_string(&settings).unwrap();
            assert_eq!(serde_json::from_str::<Settings>(&json).unwrap(), settings);
        }
    }
}

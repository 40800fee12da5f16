//! The optional limits on what one session may use.

use std::time::Duration;

use driftgate_analysis::metrics::Unit;
use driftgate_analysis::trajectory::{ModelCall, Outcome, Step, StepKind, Trajectory};
use driftgate_model::Time;
use driftgate_model::fact::{ToolClass, Usage};
use driftgate_model::gate::Reason;
use serde::{Deserialize, Serialize};

use super::objection::Objection;
use super::settings::BudgetSettings;
use crate::settings::Positive;

/// The share of a budget at which it warns.
pub(super) const WARNING_SHARE: f64 = 0.8;
/// Tolerance for floating-point error in sums of costs, so that exactly reaching a budget does not exceed it.
pub(super) const EPSILON: f64 = 1e-9;

/// A silence longer than this after a message counts as waiting for the next turn, not as working time.
const BETWEEN_TURNS: Duration = Duration::from_secs(120);

/// The rule name for the warning that a cost budget cannot count a model, because the model has no price.
pub const UNPRICED: &str = "unpriced-model";

/// Each budget's rule name, its key under `[gate.budget]`, and a summary of when it halts a run.
pub static BUDGETS: [(&str, &str, &str); 5] = [
    ("cost-budget", "cost_usd", "A session has cost more than its budget"),
    ("token-budget", "tokens", "A session has used more tokens than its budget"),
    ("call-budget", "tool_calls", "A session makes more tool calls than its budget"),
    ("time-budget", "minutes", "A session has worked for longer than its budget"),
    ("unread-edit-budget", "unread_edits", "A session edits more unread files than its budget"),
];

/// What a run has used. A response with no price or no token counts adds nothing.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    /// The cost in US dollars.
    pub cost_usd: f64,
    /// Input and output tokens, cached ones included.
    pub tokens: f64,
    /// The number of tool calls.
    pub tool_calls: f64,
    /// The agent's working time, without the time spent waiting for the person.
    pub seconds: f64,
    /// The number of edits of files that were not read first.
    pub unread_edits: f64,
    /// Whether the newest step edits an unread file. Earlier edits cannot be undone, so only a new one is halted.
    pub edits_unread: bool,
    clock: Option<Time>,
    /// Whether the newest step may be a question to the person.
    is_asking: bool,
    /// Whether the agent has written a message since its last tool call, so that its turn may be over.
    #[serde(default)]
    has_spoken: bool,
}

impl Spent {
    /// Adds up a whole trajectory.
    pub fn of(trajectory: &Trajectory) -> Self {
        let mut spent = Self::default();
        trajectory.steps.iter().for_each(|step| spent.add(step));
        // Look at the last tool call, not the last step: a log may timestamp a response after the call that it made.
        spent.edits_unread =
            trajectory.tool_calls().last().is_some_and(|tool| !tool.unread.is_empty());
        spent
    }

    pub(super) fn add(&mut self, step: &Step) {
        // A schedule or a teammate can start a turn without a prompt, so a long silence after a
        // message is idle time too.
        let was_idle =
            self.has_spoken && self.clock.is_some_and(|last| step.time.since(last) > BETWEEN_TURNS);
        self.reach(step.time, was_idle || matches!(step.kind, StepKind::Prompt));
        match step.kind {
            StepKind::Message { .. } => self.has_spoken = true,
            StepKind::ToolCall(_) | StepKind::Prompt => self.has_spoken = false,
            _ => {}
        }
        self.is_asking = matches!(&step.kind, StepKind::ToolCall(tool) if tool.call.class == ToolClass::Bookkeeping);
        match &step.kind {
            StepKind::ModelCall(call) => self.add_response(call.cost_usd, call.response.usage),
            StepKind::ToolCall(tool) if tool.outcome != Outcome::Refused => {
                self.add_call(tool.unread.len())
            }
            _ => {}
        }
    }

    /// Advances the clock. The time before a prompt, or after a question, is the person's and is
    /// not counted.
    pub fn reach(&mut self, time: Time, is_prompt: bool) {
        self.edits_unread = false;
        if time == Time::UNKNOWN {
            return;
        }
        if let Some(before) = self.clock {
            let was_asking = std::mem::take(&mut self.is_asking);
            if !was_asking && !is_prompt {
                self.seconds += time.since(before).as_secs_f64();
            }
        }
        self.clock = self.clock.max(Some(time));
    }

    /// Counts one response of the model.
    pub fn add_response(&mut self, cost_usd: Option<f64>, usage: Option<Usage>) {
        self.cost_usd += cost_usd.unwrap_or(0.0);
        self.tokens += usage.map_or(0.0, |usage| usage.all_input() as f64 + usage.output as f64);
    }

    /// Counts one tool call, which edits this many unread files.
    pub fn add_call(&mut self, unread_edits: usize) {
        self.tool_calls += 1.0;
        self.unread_edits += unread_edits as f64;
        self.edits_unread = unread_edits > 0;
    }
}

/// Which budgets have given their warning.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Budgets {
    warned: Vec<String>,
}

impl Budgets {
    /// Whether a cost budget is set, and the warning about unpriced models has not been given yet.
    pub fn would_miss_unpriced(&self, settings: &BudgetSettings) -> bool {
        (settings.cost_usd.is_some() || settings.has_daily_limit())
            && !self.warned.iter().any(|warned| warned == UNPRICED)
    }

    /// Warns, once per run, that the cost budget cannot count a response because its model has no price.
    pub fn unpriced(&mut self, call: &ModelCall, settings: &BudgetSettings) -> Option<Objection> {
        let has_tokens = call.response.usage.is_some_and(|it| it.all_input() > 0 || it.output > 0);
        if !(has_tokens && call.cost_usd.is_none() && self.would_miss_unpriced(settings)) {
            return None;
        }
        self.warned.push(UNPRICED.to_owned());
        let model = call.response.model.as_deref().unwrap_or("a model with no name");
        let message = format!(
            "The cost budget cannot count what {model} costs, as it has no price. \
             Whoever set the budget can add one under [prices], or set gate.budget.tokens."
        );
        Some(Objection { reason: Reason::new(UNPRICED, message), halts: false })
    }

    /// Warns once for each budget that is nearly used, and after that halts for each that is
    /// exceeded.
    pub fn judge(&mut self, spent: &Spent, settings: &BudgetSettings) -> Vec<Objection> {
        let number = |value: f64| format!("{}", (value * 100.0).round() / 100.0);
        let dollars = |value: f64| Unit::Usd.format(value);
        let unread_edits =
            if spent.edits_unread { settings.unread_edits.map(f64::from) } else { None };
        let limit = |limit: Option<Positive>| limit.map(|limit| limit.0);
        // In the order of `BUDGETS`.
        let lines: [(_, _, _, &dyn Fn(f64) -> String); 5] = [
            ("", spent.cost_usd, limit(settings.cost_usd), &dollars),
            (" tokens", spent.tokens, limit(settings.tokens), &number),
            (" tool calls", spent.tool_calls, limit(settings.tool_calls), &number),
            (" minutes", spent.seconds / 60.0, limit(settings.minutes), &number),
            (" edits of files that were not read first", spent.unread_edits, unread_edits, &number),
        ];
        let mut objections = Vec::new();
        for ((rule, ..), (noun, used, limit, write)) in BUDGETS.into_iter().zip(lines) {
            let Some(limit) = limit.filter(|limit| used + EPSILON >= WARNING_SHARE * limit) else {
                continue;
            };
            let has_warned = self.warned.iter().any(|warned| warned == rule);
            let what =
                format!("The run is at {}{noun}, and its budget is {}.", write(used), write(limit));
            if !has_warned {
                self.warned.push(rule.to_owned());
                let when = if used > limit + EPSILON { "If it goes on," } else { "Past that" };
                let message = format!("{what} {when} it will be halted.");
                objections.push(Objection { reason: Reason::new(rule, message), halts: false });
            } else if used > limit + EPSILON {
                objections.push(Objection { reason: Reason::new(rule, what), halts: true });
            }
        }
        objections
    }
}

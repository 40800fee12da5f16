//! Says what goes wrong in a set of sessions, what that costs, and what to do about it.
//!
//! A [`Diagnoser`] is given one trajectory at a time, and then makes the [`Diagnosis`].

mod advice;
pub mod behaviours;
mod failures;
mod spend;
mod waste;

use driftgate_model::{Session, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::failures::Failures;
pub use self::failures::{Example, FailureGroup};
use self::waste::Waste;
pub use self::waste::{WasteItem, WasteKind};
use crate::prices::Prices;
use crate::trajectory::Trajectory;

/// Why calls fail in some sessions, and where their money goes.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    /// The causes of failure, with the one most worth fixing first.
    pub failures: Vec<FailureGroup>,
    /// The kinds of waste, and then all spend by tool and by subagent.
    pub waste: Vec<WasteItem>,
    /// How many sessions were looked at.
    pub sessions: usize,
    /// When the first of them started.
    pub since: Option<Time>,
    /// What their responses cost, in US dollars. Null if none has a known cost.
    pub cost_usd: Option<f64>,
    /// The sum of the items in `waste` that are `in_total`. Null if no response has a known cost.
    pub wasted_usd: Option<f64>,
    /// How many responses have no known cost, and so are in none of the sums.
    pub unpriced_responses: usize,
}

impl Diagnosis {
    /// The first failure that recurs and has a remedy.
    pub fn top_problem(&self) -> Option<&FailureGroup> {
        self.failures.iter().find(|it| it.advice.is_some() && it.calls > 1)
    }
}

/// Adds up the failures and the waste of sessions.
pub struct Diagnoser<'a> {
    prices: &'a Prices,
    failures: Failures,
    waste: Waste,
    diagnosis: Diagnosis,
}

impl<'a> Diagnoser<'a> {
    /// Starts an empty diagnosis. `prices` tell what a response would have cost with a shorter context or a warm cache.
    pub fn new(prices: &'a Prices) -> Self {
        let (failures, waste, diagnosis) = Default::default();
        Self { prices, failures, waste, diagnosis }
    }

    /// Adds one session.
    pub fn add(&mut self, session: &Session, trajectory: &Trajectory) {
        let responses = spend::responses(trajectory);
        self.failures.add(session, trajectory, &responses);
        self.waste.add(trajectory, &responses, self.prices);
        let all = &mut self.diagnosis;
        all.sessions += 1;
        let started = Some(session.started_at).filter(|time| *time != Time::UNKNOWN);
        all.since = all.since.into_iter().chain(started).min();
        for response in &responses {
            match response.call.cost_usd {
                Some(cost) => *all.cost_usd.get_or_insert_default() += cost,
                None => all.unpriced_responses += 1,
            }
        }
    }

    /// The diagnosis of all sessions that were added.
    pub fn finish(self) -> Diagnosis {
        let waste = self.waste.finish();
        let wasted =
            waste.iter().filter(|item| item.in_total).fold(0.0, |sum, it| sum + it.cost_usd);
        Diagnosis {
            failures: self.failures.finish(),
            wasted_usd: self.diagnosis.cost_usd.map(|_| wasted),
            waste,
            ..self.diagnosis
        }
    }
}

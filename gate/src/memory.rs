//! What the gate remembers of a run between its events.
//!
//! [`Memory`] is serialised by field position, so add fields only at the end. If a run's memory is lost, the gate is
//! only more lenient for a while.

use std::collections::VecDeque;

use driftgate_analysis::prices::Prices;
use driftgate_detectors::live::{Budgets, DailyBudgets, Spent, Trails};
use driftgate_model::fact::{Access, Call, Fact, FactKind, Mode, Response, Status, ToolClass};
use driftgate_model::gate::{Halt, Reason};
use driftgate_model::{Digest, Time};
use serde::{Deserialize, Serialize};

use crate::drift::DriftState;

const MAX_SEEN_FILES: usize = 128;
/// The whole session is measured again once its call count has grown by 1/20: after call 100, next at call 106. The
/// average cost of a call is then the same at any length of run.
const CHECK_INTERVAL_DIVISOR: u64 = 20;

/// The rules' working state for one run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// The latest calls, for the loop rules.
    pub(crate) trails: Trails,
    pub(crate) budgets: Budgets,
    /// An upper estimate of what the run has used. Hooks, files and OTLP may report the same usage, so the whole
    /// session is measured before a budget is enforced.
    pub(crate) spent: Spent,
    pub(crate) drift: DriftState,
    pub(crate) calls: u64,
    /// The call count at which the whole session is next measured.
    pub(crate) next_full_check: u64,
    pub(crate) is_interactive: bool,
    /// In shadow mode, the halt that would be in force if the gate were enforcing.
    pub(crate) shadow_halt: Option<Halt>,
    /// Warnings, already worded, that the agent could not be given when they arose.
    pub(crate) undelivered: Vec<Reason>,
    /// How far the facts from files and OTLP have been read.
    pub(crate) cursor: i64,
    /// The time of the latest event, which never goes back.
    pub(crate) clock: Time,
    /// For a run that sends the gate no events, how many objections from replaying its log have been acted on.
    pub(crate) reviewed: usize,
    /// The sequence number of the latest event.
    events: u64,
    knows_folder: bool,
    mode: Option<Mode>,
    /// The files most recently read or written. An edit of one is not an unread edit, so the session need not be
    /// measured to find that out.
    seen: VecDeque<Digest>,
    /// The id and start time of the latest script call in the session file.
    script: Option<(Digest, Time)>,
    /// The task for which this run is the builder, and the task's project.
    pub(crate) builds: Option<(String, Option<String>)>,
    /// Whether the run's rework round has been checked against the limit since its last prompt.
    pub(crate) knows_round: bool,
    /// Whether a model response with no known price has arrived since the session was last measured.
    #[serde(default)]
    pub(crate) has_unpriced: bool,
    /// Whether the agent has been kept from stopping, for a false claim that tests pass, since the last prompt.
    #[serde(default)]
    pub(crate) was_sent_back: bool,
    #[serde(default)]
    pub(crate) daily: DailyBudgets,
}

impl Memory {
    /// Forgets what the run did, but keeps its clock, its cursor and what is known of its setup.
    pub(crate) fn reset(&mut self) {
        let Self { cursor, clock, events, is_interactive, knows_folder, mode, .. } = *self;
        let daily = std::mem::take(&mut self.daily);
        *self = Self {
            cursor,
            clock,
            events,
            is_interactive,
            knows_folder,
            mode,
            daily,
            ..Self::default()
        };
    }

    /// Masks the commands quoted in stored messages, and forgets the latest calls, whose digests
    /// may cover a secret.
    pub fn remask(&mut self, mask: fn(&str) -> String) {
        self.trails.clear();
        let halted = self.shadow_halt.iter_mut().flat_map(|halt| &mut halt.reasons);
        for reason in halted.chain(&mut self.undelivered) {
            reason.message = mask(&reason.message);
        }
    }

    /// Forgets the latest calls, so that the count toward a loop starts again. If some calls are missing from the
    /// memory, one of them may be the edit that ended a loop.
    pub fn forget_calls(&mut self) {
        self.trails.clear();
    }

    pub(crate) fn schedule_full_check(&mut self) {
        self.next_full_check = self.calls + 1 + self.calls / CHECK_INTERVAL_DIVISOR;
    }

    /// Whether the run sends its events to the gate, rather than being known only from files or OTLP.
    pub(crate) fn reports_events(&self) -> bool {
        self.events > 0
    }

    /// Numbers the facts in order of arrival and keeps their times from going back. Drops a context fact that adds
    /// neither the working folder nor the mode.
    pub(crate) fn order_by_arrival(&mut self, facts: &mut Vec<Fact>) {
        facts.retain(|fact| match &fact.kind {
            FactKind::Context(context) => {
                let before = (self.knows_folder, self.mode);
                self.knows_folder |= context.cwd.is_some();
                self.mode = self.mode.or(context.mode);
                self.is_interactive |= context.mode == Some(Mode::Interactive);
                !self.reports_events() || (self.knows_folder, self.mode) != before
            }
            _ => true,
        });
        for fact in facts {
            self.clock = self.clock.max(fact.time);
            // Events get even numbers, so that a refused call's result can take the odd number after the call's.
            self.events += 2;
            fact.time = self.clock;
            fact.seq = self.events;
        }
    }

    /// Takes from files and OTLP what hooks do not report: the cost of responses, and the results of Codex's calls.
    pub(crate) fn catch_up(&mut self, logged: &[Fact], prices: &Prices) {
        for fact in logged {
            match &fact.kind {
                FactKind::Response(response) => self.note_response(response, prices),
                FactKind::Call(call) if call.class == ToolClass::Script => {
                    self.script = Some((call.call_id, fact.time))
                }
                FactKind::Result(result) => match self.script {
                    Some((script, began))
                        if script == result.call_id && result.status == Status::Failed =>
                    {
                        self.trails.script_failed(began, fact.time, *result);
                    }
                    _ => self.trails.result(fact.time, *result),
                },
                _ => {}
            }
        }
    }

    pub(crate) fn note_response(&mut self, response: &Response, prices: &Prices) {
        let priced = || prices.cost(response.model.as_deref()?, &response.usage?);
        let cost_usd = response.cost_usd.or_else(priced);
        self.has_unpriced |= cost_usd.is_none() && response.usage.is_some();
        self.spent.add_response(cost_usd, response.usage);
    }

    /// Counts a call, and its edits of files that are not among those read lately.
    pub(crate) fn note_call(&mut self, call: &Call, thread: Option<&str>) {
        let mut maybe_unread = 0;
        for (access, path) in call
            .effects
            .touches
            .iter()
            .filter_map(|touch| Some((touch.access, touch.path.as_ref()?)))
        {
            let file = Digest::of(thread.unwrap_or_default()).and(path);
            match (access, self.seen.contains(&file)) {
                (Access::Edit, false) => maybe_unread += 1,
                (Access::Read | Access::Write, false) => self.seen.push_front(file),
                _ => {}
            }
        }
        self.seen.truncate(MAX_SEEN_FILES);
        self.spent.add_call(maybe_unread);
        self.calls += 1;
    }
}

//! What the gate remembers of a run between its events.
//!
//! It is stored by position, so add fields only at the end. If it is lost, the gate is only more
//! lenient for a while.

use std::collections::VecDeque;

use driftgate_analysis::prices::Prices;
use driftgate_detectors::live::{Budgets, DailyBudgets, Spent, Trails};
use driftgate_model::fact::{Access, Call, Fact, FactKind, Mode, Response, Status, ToolClass};
use driftgate_model::gate::{Halt, Reason};
use driftgate_model::{Digest, Time};
use serde::{Deserialize, Serialize};

use crate::drift::DriftState;

const MAX_SEEN_FILES: usize = 128;
/// The whole session is measured each time that its calls have grown by one part in this many. The
/// average cost of a call is then the same at any length of run.
const CHECK_INTERVAL_DIVISOR: u64 = 20;

/// The rules' working state for one run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// The latest calls, for the loop rules.
    pub(crate) trails: Trails,
    pub(crate) budgets: Budgets,
    /// An upper estimate of what the run has used. Sources overlap, so the session is measured
    /// before a budget is enforced.
    pub(crate) spent: Spent,
    pub(crate) drift: DriftState,
    pub(crate) calls: u64,
    /// The call count at which the whole session is next measured.
    pub(crate) next_full_check: u64,
    pub(crate) is_interactive: bool,
    /// The halt that the run would be under, were the gate not in shadow mode.
    pub(crate) shadow_halt: Option<Halt>,
    /// Warnings, already worded, that the agent could not be given when they arose.
    pub(crate) undelivered: Vec<Reason>,
    /// How far the facts from files and OTLP have been read.
    pub(crate) cursor: i64,
    /// The time of the latest event, which never goes back.
    pub(crate) clock: Time,
    /// For a run that reports no events, how many objections from replaying its log have been acted
    /// on.
    pub(crate) reviewed: usize,
    /// The sequence number of the latest event.
    events: u64,
    knows_folder: bool,
    mode: Option<Mode>,
    /// The files read last. An edit of one of them needs no measuring.
    seen: VecDeque<Digest>,
    /// The latest script in the session file, and when it began.
    script: Option<(Digest, Time)>,
    /// The task that the run builds, and its project.
    pub(crate) builds: Option<(String, Option<String>)>,
    /// Whether its round of rework has been counted since its last prompt.
    pub(crate) knows_round: bool,
    /// A response that has no price has come since the session was last measured.
    #[serde(default)]
    pub(crate) has_unpriced: bool,
    /// The agent has been sent back for a false claim since the last prompt.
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

    /// Whether the run tells the gate of its events.
    pub(crate) fn reports_events(&self) -> bool {
        self.events > 0
    }

    /// Orders the facts by their arrival, and drops a context that says nothing new.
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
            // The odd number is left for the refusal that may follow a call.
            self.events += 2;
            fact.time = self.clock;
            fact.seq = self.events;
        }
    }

    /// Takes from files and OTLP what hooks do not tell: cost, and how Codex's calls ended.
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

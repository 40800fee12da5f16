//! Tracks a long run that sends the gate no events, by reading only its newly logged facts, so that a review need not
//! replay the whole run.
//!
//! This module only says when a full replay is worth its cost. The replay decides whether to warn or halt.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_detectors::live::Spent;
use driftgate_model::Time;
use driftgate_model::fact::FactKind;

use super::Run;
use crate::evidence::Evidence;
use crate::policy::Policy;

/// A run with fewer calls than this is replayed at every review.
const LONG_RUN: u64 = 500;

impl Run {
    /// Takes in what has been logged since the last review, and returns whether any rule may object now.
    pub(super) fn needs_replay<E: Evidence>(
        &mut self,
        policy: Policy<'_>,
        evidence: &mut E,
        now: Time,
    ) -> Result<bool, E::Error> {
        let memory = &mut self.memory;
        if memory.calls < LONG_RUN {
            return Ok(true);
        }
        let mut logged = evidence.logged_since(&mut memory.cursor)?;
        logged.sort_by_key(|fact| (fact.time, fact.seq));
        let mut may_object = false;
        for fact in &logged {
            let thread = fact.thread.as_deref();
            match &fact.kind {
                // A prompt may lift a halt.
                FactKind::Prompt if thread.is_none() => {
                    memory.spent.reach(fact.time, true);
                    memory.trails.clear();
                    may_object |= self.halt.is_some() || memory.shadow_halt.is_some();
                }
                FactKind::Response(response) => {
                    memory.spent.reach(fact.time, false);
                    memory.note_response(response, policy.prices);
                }
                FactKind::Call(call) if !memory.trails.has(fact.id) => {
                    memory.spent.reach(fact.time, false);
                    memory.note_call(call, thread);
                    memory.trails.call(fact.id, fact.time, thread, call, &policy.gate.loops);
                    let is_unread = memory.spent.edits_unread;
                    // The replay may detect a loop a call or two later, so once a loop rule has objected, every further
                    // call asks for a replay.
                    may_object |= memory.trails.has_objected()
                        || policy
                            .assertions
                            .iter()
                            .any(|it| it.may_halt_at(call, is_unread, false));
                }
                FactKind::Result(result) => memory.trails.result(fact.time, *result),
                _ => {}
            }
        }
        if self.halt.is_some() || memory.shadow_halt.is_some() {
            return Ok(may_object);
        }
        memory.drift.update(evidence, now)?;
        let budget = &policy.gate.budget;
        Ok(may_object
            || memory.calls >= memory.next_full_check
            || (!logged.is_empty()
                && !memory.budgets.clone().judge(&memory.spent, budget).is_empty())
            || (std::mem::take(&mut memory.has_unpriced)
                && memory.budgets.would_miss_unpriced(budget))
            || memory.daily.is_due(memory.spent.cost_usd, budget, now)
            || memory.drift.may_object(policy, self.resumed_at.is_some()))
    }

    /// Sets the memory's counts from a full replay, so that tracking can go on from there. A short run is not tracked.
    pub(super) fn follow_from(&mut self, trajectory: &Trajectory, policy: Policy<'_>) {
        let spent = Spent::of(trajectory);
        let memory = &mut self.memory;
        if (spent.tool_calls as u64) < LONG_RUN {
            memory.calls = 0;
            return;
        }
        memory.calls = spent.tool_calls as u64;
        memory.schedule_full_check();
        // Mark the budget warnings that are due as given: the replay gives those, so only a further one needs another
        // replay.
        let budget = &policy.gate.budget;
        memory.budgets.judge(&spent, budget);
        trajectory.model_calls().for_each(|call| _ = memory.budgets.unpriced(call, budget));
        memory.spent = spent;
    }
}

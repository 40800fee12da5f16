//! Checks a run against its budgets, the assertions, the limit on rework rounds and its cohort's drift.

use driftgate_detectors::live::{Objection, Spent};
use driftgate_detectors::{assertions, hygiene};
use driftgate_model::Time;
use driftgate_model::fact::{Fact, FactKind};

use super::Run;
use crate::drift::RunStatus;
use crate::evidence::Evidence;
use crate::memory::Memory;
use crate::policy::Policy;

impl Run {
    /// The objections from the daily budgets.
    pub(super) fn check_day<E: Evidence>(
        &mut self,
        facts: &[Fact],
        policy: Policy<'_>,
        evidence: &mut E,
        now: Time,
    ) -> Result<Vec<Objection>, E::Error> {
        let Memory { daily, spent, .. } = &mut self.memory;
        if !daily.is_due(spent.cost_usd, &policy.gate.budget, now) {
            return Ok(Vec::new());
        }
        let today = evidence.spent_today(facts, now)?;
        Ok(daily.judge(today, spent.cost_usd, &policy.gate.budget, now))
    }

    /// The objections from budgets, assertions, rework and drift. It measures the whole session
    /// only when one of them may object.
    pub(super) fn check_session<E: Evidence>(
        &mut self,
        facts: &[Fact],
        policy: Policy<'_>,
        evidence: &mut E,
        now: Time,
    ) -> Result<Vec<Objection>, E::Error> {
        let memory = &mut self.memory;
        let budget = &policy.gate.budget;
        let has_call = facts.iter().any(|fact| matches!(fact.kind, FactKind::Call(_)));
        let is_due = has_call && memory.calls >= memory.next_full_check;
        if is_due {
            memory.schedule_full_check();
        }
        let mut measured = None;
        if has_call && !memory.drift.has_cohort() {
            measured = evidence.measure(facts)?;
            memory.drift.set_cohort(
                measured.as_ref().map(|(session, _)| policy.detection.cohort.cohort_of(session)),
            );
        }
        if is_due || (has_call && memory.drift.is_outdated(now)) {
            memory.drift.update(evidence, now)?;
        }
        let may_break = |fact: &Fact| match &fact.kind {
            FactKind::Call(call) => policy
                .assertions
                .iter()
                .any(|it| it.may_halt_at(call, memory.spent.edits_unread, is_due)),
            _ => false,
        };
        let may_object = !memory.budgets.clone().judge(&memory.spent, budget).is_empty()
            || (std::mem::take(&mut memory.has_unpriced)
                && memory.budgets.would_miss_unpriced(budget))
            || facts.iter().any(may_break);
        if measured.is_none()
            && (may_object || (is_due && (memory.drift.has_breaches() || !budget.is_empty())))
        {
            measured = evidence.measure(facts)?;
        }

        let mut objections = Vec::new();
        if let Some((session, trajectory)) = &measured {
            memory.is_interactive |= session.is_interactive();
            memory.spent = Spent::of(trajectory);
            memory.spent.edits_unread &= has_call;
            objections = memory.budgets.judge(&memory.spent, budget);
            objections.extend(
                trajectory.model_calls().find_map(|it| memory.budgets.unpriced(it, budget)),
            );
            objections.extend(assertions::objections(policy.assertions, session, trajectory));
            memory.builds = hygiene::builds(session);
        }
        if has_call
            && !memory.knows_round
            && self.resumed_at.is_none()
            && let Some((task, project)) = &memory.builds
        {
            let round = evidence.rework_round(
                task,
                project.as_deref(),
                facts.last().map(|fact| fact.time),
            )?;
            objections.extend(hygiene::objection(task, round, policy.gate.max_rework_rounds()));
            memory.knows_round = true;
        }
        let status = RunStatus {
            session: measured.as_ref().map(|(session, _)| session),
            calls: memory.calls,
            is_interactive: memory.is_interactive,
            was_resumed: self.resumed_at.is_some(),
        };
        if has_call {
            objections.extend(memory.drift.judge(&status, policy));
        }
        Ok(objections)
    }
}

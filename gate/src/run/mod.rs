//! One run's state at the gate, and how each event changes it.

mod follow;
mod limits;

use driftgate_detectors::live::{self, Objected, Objection, Spent};
use driftgate_detectors::{assertions, hygiene};
use driftgate_model::Time;
use driftgate_model::fact::{CallResult, Fact, FactKind, Message, Status};
use driftgate_model::gate::{Action, Decision, Entry, Halt, Reason, Reply, WayOut};

use crate::claims;
use crate::drift::RunStatus;
use crate::evidence::Evidence;
use crate::memory::Memory;
use crate::policy::Policy;
use crate::settings::{Mode, OnFalsePass};

/// One run's state at the gate. The caller loads it, passes it an event, and stores what has changed.
pub struct Run {
    /// The halt that is in force, if there is one.
    pub halt: Option<Halt>,
    /// When the run was last resumed. Events up to then no longer count.
    pub resumed_at: Option<Time>,
    /// The rules' working state.
    pub memory: Memory,
    /// The decisions that have yet to be recorded.
    pub entries: Vec<Entry>,
    /// Whether a prompt is trusted to come from a person even in an unattended run, and so can lift a halt.
    pub trusts_prompts: bool,
    /// The command that resumes the run, as a person would type it.
    pub resume_command: String,
}

/// One event of a run, for the gate to decide on.
pub struct Question {
    /// The event's facts. [`Run::answer`] changes them in place into the facts to store.
    pub facts: Vec<Fact>,
    /// Whether the reply can carry a warning to the agent. If not, the warning waits for a later reply.
    pub can_warn: bool,
    /// The current time.
    pub now: Time,
}

impl Run {
    /// Decides on an event, and updates the run's state.
    pub fn answer<E: Evidence>(
        &mut self,
        question: &mut Question,
        policy: Policy<'_>,
        evidence: &mut E,
    ) -> Result<Reply, E::Error> {
        let is_shadow = policy.gate.mode == Mode::Shadow;
        let facts = &mut question.facts;
        let now = question.now;
        self.lift_expired(now);
        if !self.memory.reports_events() {
            // This is the run's first event. Calls already tracked from its log may now arrive again as events.
            self.memory.trails.clear();
            self.memory.next_full_check = 0;
        }
        let was_interactive = self.memory.is_interactive;
        self.memory.order_by_arrival(facts);
        if self.halt.is_some() {
            // A halted run must not turn interactive, or the agent could lift the halt by reporting a prompt.
            self.memory.is_interactive = was_interactive;
        }
        let is_work = |fact: &Fact| matches!(fact.kind, FactKind::Call(_) | FactKind::Response(_));
        if facts.iter().any(is_work) {
            let logged = evidence.logged_since(&mut self.memory.cursor)?;
            self.memory.catch_up(&logged, policy.prices);
        }
        let is_new = facts.iter().any(|fact| is_work(fact) && !self.memory.trails.has(fact.id));
        let loop_objection = self.remember(facts, policy, now);

        let mut shadow_reply = None;
        if let Some(halt) = &self.halt {
            let goes_on = |fact: &Fact| matches!(fact.kind, FactKind::Call(_) | FactKind::Prompt);
            if facts.iter().any(goes_on) {
                self.entries.push(halt_entry(halt, Action::Refuse, false, now));
            }
        } else if is_new && !(is_shadow && self.memory.shadow_halt.is_some()) {
            let mut others = self.check_session(facts, policy, evidence, now)?;
            others.extend(self.check_day(facts, policy, evidence, now)?);
            shadow_reply = self.act_on(others, loop_objection, is_shadow, now);
        }

        if self.halt.is_some() {
            facts.extend(facts.last().and_then(refusal));
        }
        Ok(self.reply(question.can_warn, shadow_reply))
    }

    /// Decides whether an agent may stop with this final message. A warning makes it go on working, at most once per
    /// prompt.
    pub fn answer_stop<E: Evidence>(
        &mut self,
        last_words: &Message,
        policy: Policy<'_>,
        evidence: &mut E,
        now: Time,
    ) -> Result<Reply, E::Error> {
        let is_checked = last_words.claims_tests && policy.gate.on_false_pass == OnFalsePass::Block;
        if !is_checked || self.halt.is_some() || self.memory.was_sent_back {
            return Ok(self.reply(false, None));
        }
        let measured = evidence.measure(&[])?;
        let Some(reason) = measured.and_then(|(_, run)| claims::at_stop(last_words, &run)) else {
            return Ok(self.reply(false, None));
        };
        self.memory.was_sent_back = true;
        let is_shadow = policy.gate.mode == Mode::Shadow;
        let entry = Entry { reasons: vec![reason], ..bare_entry(Action::Warn, is_shadow, now) };
        let reply = Reply::new(Decision::Warn, entry.announced_reasons());
        self.entries.push(entry);
        Ok(if is_shadow { self.reply(false, Some(reply)) } else { reply })
    }

    /// Judges a run by replaying what has been logged of it.
    ///
    /// A run that reports its events to the gate is skipped unless `is_thorough`, which also finds
    /// loops of calls that fire no hook.
    pub fn review<E: Evidence>(
        &mut self,
        is_thorough: bool,
        policy: Policy<'_>,
        evidence: &mut E,
        now: Time,
    ) -> Result<Reply, E::Error> {
        let is_shadow = policy.gate.mode == Mode::Shadow;
        self.lift_expired(now);
        let reports_events = self.memory.reports_events();
        let is_replayed =
            is_thorough || (!reports_events && self.needs_replay(policy, evidence, now)?);
        let measured = if is_replayed { evidence.measure(&[])? } else { None };
        if let Some((_, trajectory)) = measured.as_ref().filter(|_| !reports_events) {
            self.follow_from(trajectory, policy);
        }
        let Some((session, trajectory)) =
            measured.filter(|(session, _)| !policy.detection.cohort.is_over(session, now))
        else {
            return Ok(self.reply(false, None));
        };
        let replayed = live::replay(&trajectory, &policy.gate.loops, &policy.gate.budget);
        if !reports_events
            && self.prompt_can_lift()
            && replayed
                .iter()
                .rfind(|objected| objected.objection.halts)
                .is_some_and(|last| last.is_lifted)
        {
            self.lift(now);
        }
        if self.halt.is_some() || (is_shadow && self.is_halted_in_shadow()) {
            return Ok(self.reply(false, None));
        }
        self.memory.is_interactive |= session.is_interactive();
        let memory = &mut self.memory;
        let mut others = Vec::new();
        let mut loop_objection = None;
        let seen = std::mem::replace(&mut memory.reviewed, replayed.len());
        // A run that reports its events has already been answered on each of them. Only a halt for a loop can be new,
        // as some calls fire no hook.
        let is_new = |objected: &Objected| {
            !objected.is_lifted
                && (!reports_events || (objected.is_for_loop && objected.objection.halts))
        };
        for objected in replayed.into_iter().skip(seen).filter(is_new) {
            if objected.is_for_loop {
                loop_objection = Some(objected.objection)
            } else {
                others.push(objected.objection)
            }
        }
        if reports_events {
            self.act_on(others, loop_objection, is_shadow, now);
            return Ok(self.reply(false, None));
        }
        others.extend(assertions::objections(policy.assertions, &session, &trajectory));
        if self.resumed_at.is_none()
            && let Some((task, project)) = hygiene::builds(&session)
        {
            let round = evidence.rework_round(&task, project.as_deref(), None)?;
            others.extend(hygiene::objection(&task, round, policy.gate.max_rework_rounds()));
        }
        memory.drift.set_cohort(Some(policy.detection.cohort.cohort_of(&session)));
        memory.drift.update(evidence, now)?;
        let status = RunStatus {
            session: Some(&session),
            calls: session.tool_calls() as u64,
            is_interactive: session.is_interactive(),
            was_resumed: self.resumed_at.is_some(),
        };
        others.extend(memory.drift.judge(&status, policy));
        memory.spent = Spent::of(&trajectory);
        others.extend(self.check_day(&[], policy, evidence, now)?);
        let shadow_reply = self.act_on(others, loop_objection, is_shadow, now);
        Ok(self.reply(true, shadow_reply))
    }

    fn reply(&mut self, can_warn: bool, shadow_reply: Option<Reply>) -> Reply {
        if let Some(halt) = &self.halt {
            return halt.reply();
        }
        let warnings =
            if can_warn { std::mem::take(&mut self.memory.undelivered) } else { Vec::new() };
        let decision = if warnings.is_empty() { Decision::Continue } else { Decision::Warn };
        Reply { shadow: shadow_reply.map(Box::new), ..Reply::new(decision, warnings) }
    }

    /// Halts the run, and returns the reasons as they are worded in the reply.
    pub fn stop(
        &mut self,
        reasons: Vec<Reason>,
        is_for_loop: bool,
        is_shadow: bool,
        now: Time,
    ) -> Vec<Reason> {
        let way_out = WayOut {
            resume_command: self.resume_command.clone(),
            by_prompt: is_for_loop && self.prompt_can_lift(),
        };
        let halt = Halt { reasons, is_for_loop, way_out: Some(way_out) };
        let reply = halt.reply();
        self.entries.push(halt_entry(&halt, Action::Halt, is_shadow, now));
        if is_shadow {
            self.memory.shadow_halt = Some(halt);
        } else {
            self.halt = Some(halt);
        }
        self.memory.undelivered.clear();
        reply.reasons
    }

    /// Lifts any halt. Events up to `last_event` no longer count against the run.
    pub fn resume(&mut self, last_event: Time, now: Time) {
        let through = last_event.max(self.memory.clock);
        self.memory.daily.resume(&self.halt.take().map(|halt| halt.reasons).unwrap_or_default());
        self.resumed_at = Some(through);
        self.memory.reset();
        self.memory.clock = Time(through.0 + 1);
        self.entries.push(bare_entry(Action::Resume, false, now));
    }

    /// Whether the run has a shadow halt: one that would be in force if the gate were enforcing.
    pub fn is_halted_in_shadow(&self) -> bool {
        self.memory.shadow_halt.is_some()
    }

    /// Adds the facts to the memory, and returns the loop rules' most severe objection.
    fn remember(&mut self, facts: &[Fact], policy: Policy<'_>, now: Time) -> Option<Objection> {
        let mut objections = Vec::new();
        for fact in facts {
            let memory = &mut self.memory;
            let thread = fact.thread.as_deref();
            match &fact.kind {
                FactKind::Context(_) => memory.drift.set_cohort(None),
                FactKind::Prompt if thread.is_none() => {
                    memory.spent.reach(fact.time, true);
                    memory.knows_round = false;
                    memory.was_sent_back = false;
                    if self.halt.is_none() || self.prompt_can_lift() {
                        self.lift(now);
                    }
                }
                FactKind::Response(response) => {
                    memory.spent.reach(fact.time, false);
                    memory.note_response(response, policy.prices);
                }
                FactKind::Call(call) if self.halt.is_none() && !memory.trails.has(fact.id) => {
                    memory.spent.reach(fact.time, false);
                    memory.note_call(call, thread);
                    objections.extend(memory.trails.call(
                        fact.id,
                        fact.time,
                        thread,
                        call,
                        &policy.gate.loops,
                    ));
                }
                FactKind::Result(result) => memory.trails.result(fact.time, *result),
                _ => {}
            }
        }
        Objection::most_severe(objections)
    }

    /// Whether a prompt can lift a halt. It cannot in an unattended run, where the halted agent
    /// could report a prompt itself.
    fn prompt_can_lift(&self) -> bool {
        self.trusts_prompts || self.memory.is_interactive
    }

    /// Forgets the latest calls, and ends any halt that was only for a loop.
    fn lift(&mut self, now: Time) {
        self.memory.trails.clear();
        for is_shadow in [false, true] {
            let halt = if is_shadow { &mut self.memory.shadow_halt } else { &mut self.halt };
            if halt.take_if(|halt| halt.is_for_loop).is_some() {
                self.entries.push(bare_entry(Action::Lift, is_shadow, now));
            }
        }
    }

    /// Ends any halt that was only for an earlier day's budgets.
    fn lift_expired(&mut self, now: Time) {
        let Memory { shadow_halt, daily, .. } = &mut self.memory;
        for (halt, is_shadow) in [(&mut self.halt, false), (shadow_halt, true)] {
            if halt.take_if(|halt| daily.has_expired(&halt.reasons, now)).is_some() {
                self.entries.push(bare_entry(Action::Lift, is_shadow, now));
            }
        }
    }

    /// Halts or warns for these objections. In shadow mode it only records the decision, and returns the reply that the
    /// agent would have been given.
    fn act_on(
        &mut self,
        others: Vec<Objection>,
        loop_objection: Option<Objection>,
        is_shadow: bool,
        now: Time,
    ) -> Option<Reply> {
        let is_for_loop = !others.iter().any(|objection| objection.halts);
        let (halts, warnings): (Vec<_>, Vec<_>) =
            others.into_iter().chain(loop_objection).partition(|objection| objection.halts);
        let reasons = |objections: Vec<Objection>| {
            objections.into_iter().map(|objection| objection.reason).collect::<Vec<_>>()
        };
        let reply = if !halts.is_empty() {
            Reply::new(Decision::Halt, self.stop(reasons(halts), is_for_loop, is_shadow, now))
        } else if !warnings.is_empty() {
            let entry =
                Entry { reasons: reasons(warnings), ..bare_entry(Action::Warn, is_shadow, now) };
            let warnings = entry.announced_reasons();
            self.entries.push(entry);
            if !is_shadow {
                self.memory.undelivered.extend(warnings.iter().cloned());
            }
            Reply::new(Decision::Warn, warnings)
        } else {
            return None;
        };
        is_shadow.then_some(reply)
    }
}

fn bare_entry(action: Action, shadow: bool, time: Time) -> Entry {
    Entry { time, action, shadow, reasons: Vec::new(), way_out: None }
}

fn halt_entry(halt: &Halt, action: Action, shadow: bool, time: Time) -> Entry {
    Entry { time, action, shadow, reasons: halt.reasons.clone(), way_out: halt.way_out.clone() }
}

/// The `Refused` result to store for a call that a halt keeps from running. `None` for any other kind of fact.
fn refusal(fact: &Fact) -> Option<Fact> {
    let FactKind::Call(call) = &fact.kind else { return None };
    let result = CallResult::bare(call.call_id, Status::Refused);
    let (refusal, _) = fact.clone().with(FactKind::Result(result));
    Some(Fact { id: fact.id.and("refused"), seq: fact.seq + 1, ..refusal })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run() -> Run {
        Run {
            halt: None,
            resumed_at: None,
            memory: Memory::default(),
            entries: Vec::new(),
            trusts_prompts: true,
            resume_command: "driftgate resume 1".to_owned(),
        }
    }

    fn objection(halts: bool) -> Option<Objection> {
        Some(Objection { reason: Reason::new("cycle", "It loops."), halts })
    }

    #[test]
    fn a_halt_is_stored_plain_and_worded_in_the_reply() {
        let mut run = run();
        run.act_on(Vec::new(), objection(true), false, Time(1));
        let worded = "Halted by driftgate. It loops. To go on, send a new prompt, or run `driftgate resume 1`.";
        assert_eq!(run.reply(true, None).message(), worded);
        assert_eq!(run.entries[0].announcement(), worded);
        assert_eq!(run.entries[0].reasons[0].message, "It loops.");
        assert_eq!(run.halt.unwrap().reasons[0].message, "It loops.");
    }

    #[test]
    fn a_warning_is_stored_plain_and_worded_in_the_reply() {
        let mut run = run();
        run.act_on(Vec::new(), objection(false), false, Time(1));
        assert_eq!(run.reply(true, None).message(), "Warning from driftgate: It loops.");
        assert_eq!(run.entries[0].reasons[0].message, "It loops.");
    }
}

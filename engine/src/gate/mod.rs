//! Passes a run's events to the gate, and stores its decisions. Both the hook and the daemon use this module.

pub mod decisions;
mod evidence;
pub mod findings;
mod request;

use driftgate_api::Sender;
use driftgate_api::gate::{GateRequest, RunName};
use driftgate_config::Config;
use driftgate_gate::{MANUAL, Policy, Question, Run};
use driftgate_model::batch::Batch;
use driftgate_model::fact::{FactKind, Message};
use driftgate_model::gate::{GateState, Reason, Reply};
use driftgate_model::{Session, SessionKey, Time};
use driftgate_store::{Lookup, Store};

use self::evidence::Stored;
use crate::admission::Admission;
use crate::error::{Result, unavailable};
use crate::location::Location;
use crate::summaries;

/// How often saving a run's gate state is tried. Parallel tool calls race to update that state, but one wins each
/// round, so this limit is never reached in practice.
const MAX_TRIES: usize = 200;

/// What a gate operation works with: the store, the config, the request's sender and the current time.
pub struct Gate<'a> {
    pub store: &'a mut dyn Store,
    pub config: &'a Config,
    /// Where the store is, for the command that resumes a run.
    pub location: &'a Location,
    pub sender: Sender,
    pub now: Time,
}

impl Gate<'_> {
    /// Stores the events and decides on them.
    pub fn ask(&mut self, mut request: GateRequest) -> Result<Reply> {
        let (sender, now) = (self.sender, self.now);
        request::admit(
            &mut request,
            Admission::new(self.store, &self.config.own_detection.cohort, now),
            now,
        )?;
        let top = request.parent.as_ref().unwrap_or(&request.session);
        let reply = self.with_run(top, |run, policy, stored| {
            if let Some(server) = &request.server {
                run.resume_command = request::resume_command(&stored.key, None, Some(server));
            }
            run.trusts_prompts = sender == Sender::Owner;
            let facts = request::facts_under(&request, &stored.key);
            let mut question = Question { facts, can_warn: request.can_warn, now };
            stored.user_attributes = request.attributes.clone();
            let reply = run.answer(&mut question, policy, stored)?;
            Ok((reply, Some(request::batch(&request, question.facts, now))))
        })?;
        tracing::debug!("the gate answers {} to {:?}", reply.decision, request.session);
        // Summarise a session that has ended, as without a daemon nothing else would. On ClickHouse the next query
        // does.
        let has_ended = request.facts.iter().any(|fact| matches!(fact.kind, FactKind::End(_)));
        if has_ended && self.location.file().is_some() {
            let (root, _) = self.store.gate_state(&request.session)?;
            summaries::summarize(self.store, &[root], self.config)?;
        }
        Ok(reply)
    }

    /// Decides whether a run may stop with this final message.
    pub fn ask_to_stop(&mut self, run: &RunName, last_words: &Message) -> Result<Reply> {
        let now = self.now;
        let Some(session) = self.keys_of(run)?.pop() else { return Ok(Reply::default()) };
        self.with_run(&session, |run, policy, stored| {
            Ok((run.answer_stop(last_words, policy, stored, now)?, None))
        })
    }

    /// The halt that is stored for a run, if any. Looking it up runs no rule and writes nothing.
    pub fn stored_halt(&self, run: &RunName) -> Result<Option<Reply>> {
        for key in self.keys_of(run)? {
            if let Some(halt) = self.store.gate_state(&key)?.1.halt {
                return Ok(Some(halt.reply()));
            }
        }
        Ok(None)
    }

    /// The sessions with exactly this id.
    fn keys_of(&self, RunName { id, agent, project }: &RunName) -> Result<Vec<SessionKey>> {
        let keys = match agent {
            Some(agent) => vec![SessionKey::new(agent, id)],
            None => self.store.find(Lookup::Id(id))?,
        };
        let Some(project) = project else { return Ok(keys) };
        let settings = &self.config.own_detection.cohort;
        let mut admission = Admission::new(&*self.store, settings, Time::UNKNOWN);
        keys.iter().map(|key| admission.key_in(key, project)).collect()
    }

    /// The most severe reply among the sessions with exactly this id.
    pub fn standing(&mut self, run: &RunName) -> Result<Reply> {
        let keys = self.keys_of(run)?;
        let replies = keys.iter().map(|key| self.review(key, false)).collect::<Result<Vec<_>>>()?;
        Ok(replies.into_iter().max_by_key(|reply| reply.decision).unwrap_or_default())
    }

    /// Judges a session that does not call the gate, by what its file or telemetry says so far. With
    /// `is_thorough`, any session is judged in this way, at a cost that grows with its length.
    pub fn review(&mut self, session: &SessionKey, is_thorough: bool) -> Result<Reply> {
        let (sender, now) = (self.sender, self.now);
        self.with_run(session, |run, policy, stored| {
            run.trusts_prompts = sender == Sender::Owner;
            Ok((run.review(is_thorough, policy, stored, now)?, None))
        })
    }

    /// Halts a session by hand, and returns whether it was halted already.
    pub fn halt(&mut self, session: &Session, why: Option<&str>) -> Result<bool> {
        let now = self.now;
        let message = match why {
            Some(why) => format!("A person stopped this run: {}.", why.trim_end_matches('.')),
            None => "A person stopped this run.".to_owned(),
        };
        self.with_run(&session.key, |run, _, _| {
            let was_halted = run.halt.is_some();
            run.stop(vec![Reason::new(MANUAL, &message)], false, false, now);
            Ok((was_halted, None))
        })
    }

    /// Lifts a session's halt, and returns whether it had one.
    pub fn resume(&mut self, session: &Session) -> Result<bool> {
        let now = self.now;
        self.with_run(&session.key, |run, _, _| {
            let was_halted = run.halt.is_some() || run.is_halted_in_shadow();
            if was_halted {
                run.resume(session.ended_at, now);
            }
            Ok((was_halted, None))
        })
    }

    /// Loads a run, applies `change` and saves it. If another process saved the run in between, it starts again.
    fn with_run<T>(
        &mut self,
        session: &SessionKey,
        mut change: impl FnMut(&mut Run, Policy<'_>, &mut Stored<'_>) -> Result<(T, Option<Batch>)>,
    ) -> Result<T> {
        let policy = Policy {
            gate: &self.config.gate,
            detection: &self.config.own_detection,
            prices: &self.config.prices,
            assertions: &self.config.assertions,
        };
        // The users of a shared daemon cannot reach its store, so the resume command does not name it.
        let store = self.config.tokens.is_empty().then_some(self.location);
        for _ in 0..MAX_TRIES {
            let (key, mut before) = self.store.gate_state(session)?;
            let mut run = Run {
                halt: before.halt.clone(),
                resumed_at: before.resumed_at,
                memory: rmp_serde::from_slice(&before.memory).unwrap_or_default(),
                entries: Vec::new(),
                trusts_prompts: true,
                resume_command: request::resume_command(&key, store, None),
            };
            if std::mem::take(&mut before.may_lack_events) {
                run.memory.forget_calls();
                // This alone is no change to save, as the daemon that has the run may still be alive.
                before.memory = rmp_serde::to_vec(&run.memory).unwrap_or_default();
            }
            let mut stored = Stored::new(
                &mut *self.store,
                key.clone(),
                before.resumed_at,
                self.config,
                self.location,
            );
            let (outcome, batch) = change(&mut run, policy, &mut stored)?;
            let memory = rmp_serde::to_vec(&run.memory).unwrap_or_default();
            let after = GateState {
                revision: before.revision,
                halt: run.halt,
                resumed_at: run.resumed_at,
                memory,
                may_lack_events: false,
            };
            let is_unchanged = after == before && batch.is_none() && run.entries.is_empty();
            if is_unchanged
                || self.store.save_gate_state(&key, &after, batch.as_ref(), &run.entries)?
            {
                // The halt is stored already, and must reach the agent even if adding its finding fails.
                findings::enter_halts(self.store, self.config, &key, &run.entries).unwrap_or_else(
                    |error| tracing::warn!("cannot enter the halt in the ledger: {error}"),
                );
                return Ok(outcome);
            }
        }
        Err(unavailable("too many processes are changing the session at once").into())
    }
}

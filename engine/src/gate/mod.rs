//! Puts a run's events to the gate, and stores what it decides. The hook and the daemon both call this.

mod evidence;
pub mod failures;
mod findings;
mod message;

use driftgate_gate::{MANUAL, Policy, Question, Run};
use driftgate_model::batch::Batch;
use driftgate_model::fact::FactKind;
use driftgate_model::gate::{Decision, GateState, Logged, Reason, Reply};
use driftgate_model::{Session, SessionKey, Time};

pub use driftgate_collector::gate::{Envelope, Error as BadMessage};
pub use driftgate_gate::{Fail, Mode, Settings};

use self::evidence::Stored;
pub use self::message::{GateRequest, Message, RunName};
use crate::admission::Admission;
use crate::ingest::{Inputs, Request};
use crate::remote::Call;
use crate::{Engine, Error, Filter, Result, Sender};

/// A session's parallel calls race to update it. Each round has a winner, so this is never reached in practice.
const MAX_TRIES: usize = 200;

impl Engine {
    /// Stores the message and decides on it. If that fails, [`Self::stored_halt`] may still answer.
    pub fn ask_gate(&mut self, message: &Message, sender: Sender, now: Time) -> Result<Reply> {
        self.read_logs(message)?;
        if message.facts.is_empty() {
            return Ok(Reply::default());
        }
        self.answer(message.asking(now), sender, now)
    }

    /// Fails if a daemon would refuse what it takes to gate a run and judge it.
    pub fn try_gating(&self) -> Result<()> {
        self.store.sessions_of(&[], &[])?;
        self.sessions_of_run("").map(drop)
    }

    /// The halt that is stored for a run. It needs neither the rules nor a write.
    pub fn stored_halt(&self, run: &RunName) -> Result<Option<Reply>> {
        if let Some(remote) = &self.remote {
            return Ok(remote.call(Call::StoredHalt(run.clone()))?);
        }
        for key in self.keys_of(run)? {
            if let Some(halt) = self.store.gate_state(&key)?.1.halt {
                return Ok(Some(Reply::new(Decision::Halt, halt.reasons)));
            }
        }
        Ok(None)
    }

    /// The sessions with exactly this id.
    fn keys_of(&self, RunName { id, agent, project }: &RunName) -> Result<Vec<SessionKey>> {
        let keys = match agent {
            Some(agent) => vec![SessionKey::new(agent, id)],
            None => self.store.with_id(id)?,
        };
        let Some(project) = project else { return Ok(keys) };
        let settings = &self.config.own_detection.cohort;
        let mut admission = Admission::new(&*self.store, settings, Time::UNKNOWN);
        keys.iter().map(|key| admission.key_in(key, project)).collect()
    }

    fn read_logs(&mut self, message: &Message) -> Result<()> {
        let logs = &message.envelope.logs;
        if !logs.is_empty() {
            let logs = logs.iter().filter(|path| path.is_absolute()).cloned().collect();
            let request = Request {
                inputs: Inputs::AgentFolders(logs),
                given: message.given(),
                reread: false,
            };
            match self.read(&request, &mut |_, _| {}) {
                // The payloads alone are enough to decide on.
                Ok(_) | Err(Error::Unreadable { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The second half of [`Self::ask_gate`], which can be done on another machine.
    pub fn answer(&mut self, mut asking: GateRequest, sender: Sender, now: Time) -> Result<Reply> {
        if let Some(remote) = &self.remote {
            asking.server = Some(remote.server.url.clone());
            asking.is_relayed |= sender == Sender::Agent;
            return Ok(remote.call(Call::Ask(asking))?);
        }
        asking.admit(Admission::new(&*self.store, &self.config.own_detection.cohort, now), now)?;
        self.decide(&asking, sender, now)
    }

    fn decide(&mut self, asking: &GateRequest, sender: Sender, now: Time) -> Result<Reply> {
        let session = &asking.session;
        let family = asking.parent.as_ref().unwrap_or(session);
        let reply = self.with_run(family, |run, policy, stored| {
            if let Some(server) = &asking.server {
                run.resume_command = message::resume_command(&stored.key, None, Some(server));
            }
            run.trusts_prompts = sender == Sender::Owner && !asking.is_relayed;
            let mut question =
                Question { facts: asking.facts_under(&stored.key), can_warn: asking.can_warn, now };
            stored.given = asking.given.clone();
            let reply = run.answer(&mut question, policy, stored)?;
            Ok((reply, Some(asking.batch(question.facts, now))))
        })?;
        if asking.facts.iter().any(|fact| matches!(fact.kind, FactKind::End(_))) {
            let (root, _) = self.store.gate_state(session)?;
            crate::refresh::summarize(&mut *self.store, &[root], &self.config)?;
        }
        Ok(reply)
    }

    /// How the sessions with exactly this id stand. An id that is not known yet may go on.
    pub fn gate_standing(&mut self, run: &RunName, sender: Sender, now: Time) -> Result<Reply> {
        let keys = self.keys_of(run)?;
        let replies = keys.iter().map(|key| self.review(key, false, sender, now));
        let replies = replies.collect::<Result<Vec<_>>>()?;
        Ok(replies.into_iter().max_by_key(|reply| reply.decision).unwrap_or_default())
    }

    /// A session that does not ask the gate is judged by what its file or telemetry says so far.
    /// With `is_thorough` any session is, at a cost that grows with it.
    pub fn review(
        &mut self,
        session: &SessionKey,
        is_thorough: bool,
        sender: Sender,
        now: Time,
    ) -> Result<Reply> {
        if let Some(remote) = &self.remote {
            return Ok(remote.call(Call::Review(session.clone(), is_thorough))?);
        }
        self.with_run(session, |run, policy, stored| {
            run.trusts_prompts = sender == Sender::Owner;
            Ok((run.review(is_thorough, policy, stored, now)?, None))
        })
    }

    /// Returns the session, and whether it was halted already.
    pub fn halt(
        &mut self,
        prefix: &str,
        agent: Option<&str>,
        why: Option<&str>,
        now: Time,
    ) -> Result<(Session, bool)> {
        let (session, _) = self.session(prefix, agent)?;
        let message = why.map_or("A person stopped this run.".to_owned(), |why| {
            format!("A person stopped this run: {}.", why.trim_end_matches('.'))
        });
        let was_halted = self.with_run(&session.key, |run, _, _| {
            let was_halted = run.halt.is_some();
            run.stop(vec![Reason::new(MANUAL, &message)], false, false, now);
            Ok((was_halted, None))
        })?;
        Ok((session, was_halted))
    }

    /// Returns the session, and whether it was halted. One that was not is left as it is.
    pub fn resume(
        &mut self,
        prefix: &str,
        agent: Option<&str>,
        now: Time,
    ) -> Result<(Session, bool)> {
        let (session, _) = self.session(prefix, agent)?;
        let was_halted = self.with_run(&session.key, |run, _, _| {
            let was_halted = run.halt.is_some() || run.is_halted_in_shadow();
            if was_halted {
                run.resume(session.ended_at, now);
            }
            Ok((was_halted, None))
        })?;
        Ok((session, was_halted))
    }

    /// Oldest first. The filter's `since` and `until` apply to the decisions, and the rest to their sessions.
    pub fn decisions(&mut self, filter: &Filter) -> Result<Vec<Logged>> {
        let sessions = self.sessions(&Filter { since: None, until: None, ..filter.clone() })?;
        let keys: std::collections::HashSet<&SessionKey> =
            sessions.iter().map(|session| &session.key).collect();
        let mut decisions = self.store.decisions(None)?;
        decisions.retain(|(key, entry)| {
            keys.contains(key)
                && filter.since.is_none_or(|since| entry.time >= since)
                && filter.until.is_none_or(|until| entry.time < until)
        });
        Ok(decisions)
    }

    pub fn decisions_on(&self, session: &SessionKey) -> Result<Vec<Logged>> {
        Ok(self.store.decisions(Some(session))?)
    }

    pub fn sessions_of_run(&self, run_id: &str) -> Result<Vec<SessionKey>> {
        Ok(self.store.of_run(run_id)?)
    }

    /// Loads a run, changes it and saves it, again from the start if another process got there first.
    fn with_run<T>(
        &mut self,
        session: &SessionKey,
        mut change: impl FnMut(&mut Run, Policy<'_>, &mut Stored<'_>) -> Result<(T, Option<Batch>)>,
    ) -> Result<T> {
        let policy = Policy {
            gate: &self.config.gate,
            detection: &self.config.own_detection,
            prices: &self.prices,
            assertions: &self.config.assertions,
        };
        // Those who use a team's daemon cannot reach its file.
        let store = self.location.as_ref().filter(|_| self.config.tokens.is_empty());
        let mut key = session.clone();
        for _ in 0..MAX_TRIES {
            let _turn = self.store.take_turn(&key);
            let (root, before) = self.store.gate_state(session)?;
            if root != key {
                key = root;
                continue;
            }
            let mut run = Run {
                halt: before.halt.clone(),
                resumed_at: before.resumed_at,
                memory: rmp_serde::from_slice(&before.memory).unwrap_or_default(),
                entries: Vec::new(),
                trusts_prompts: true,
                resume_command: message::resume_command(&key, store, None),
            };
            let mut stored =
                Stored::new(&mut *self.store, key.clone(), before.resumed_at, &self.config);
            let (outcome, batch) = change(&mut run, policy, &mut stored)?;
            let memory = rmp_serde::to_vec(&run.memory).unwrap_or_default();
            let after = GateState {
                revision: before.revision,
                halt: run.halt,
                resumed_at: run.resumed_at,
                memory,
            };
            let is_unchanged = after == before && batch.is_none() && run.entries.is_empty();
            if is_unchanged
                || self.store.save_gate_state(&key, &after, batch.as_ref(), &run.entries)?
            {
                // The halt is on disk, and must reach the agent whatever becomes of this.
                self.enter_halts(&key, &run.entries).unwrap_or_else(|error| {
                    tracing::warn!("cannot enter the halt in the ledger: {error}")
                });
                return Ok(outcome);
            }
        }
        Err(Error::Contended)
    }
}

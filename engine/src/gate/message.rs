//! One message to the gate, reduced to facts.

use driftgate_collector::gate::{self, Emit, Envelope, Error};
use driftgate_collector::{instructions, repository};
use driftgate_model::batch::{Batch, Lineage, Part, Source, SourceActivity, UserAttributes};
use driftgate_model::fact::{Fact, FactKind};
use driftgate_model::{Agent, Digest, SessionKey, Time};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::admission::Admission;
use crate::gather::instructions_of;
use crate::{Engine, Location, Sender};

#[derive(Debug, Clone)]
pub struct Message {
    pub envelope: Envelope,
    pub facts: Vec<Fact>,
    /// What the caller knows of the session. Its project gives way to one that the message names.
    pub tags: UserAttributes,
    /// Whether the reply can carry a warning to the agent.
    pub can_warn: bool,
}

/// All that the gate needs of a message. Nothing is left to look up on the machine that it came from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GateRequest {
    pub(super) session: SessionKey,
    pub(super) parent: Option<SessionKey>,
    /// Its context comes first.
    pub(super) facts: Vec<Fact>,
    pub(super) given: UserAttributes,
    pub(super) can_warn: bool,
    /// The address under which its sender knows the daemon.
    pub server: Option<String>,
    /// A run's collector passes it on for an agent, so the collector's token does not vouch for it.
    #[serde(default)]
    pub(super) is_relayed: bool,
}

/// How a caller names a run. Without an agent, it is any agent's session with that id.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunName {
    pub id: String,
    pub agent: Option<String>,
    pub project: Option<String>,
}

impl Engine {
    pub fn read_gate_request(&mut self, body: &[u8], now: Timestamp) -> Result<Message, Error> {
        self.read_message(|emit| gate::read_request(body, now, emit))
    }

    pub fn read_hook(
        &mut self,
        agent: Agent,
        payload: &[u8],
        now: Timestamp,
    ) -> Result<Message, Error> {
        self.read_message(|emit| gate::read_hook(agent, payload, now, emit))
    }

    fn read_message(
        &mut self,
        read: impl FnOnce(Emit<'_>) -> Result<Envelope, Error>,
    ) -> Result<Message, Error> {
        let reducer = self.reducer.get_or_insert_with(|| Box::new(self.config.reducer()));
        let mut facts = Vec::new();
        let envelope = read(&mut |event| facts.push(reducer.reduce(event)))?;
        Ok(Message { envelope, facts, tags: UserAttributes::default(), can_warn: true })
    }
}

impl Message {
    /// Whether it holds a prompt, which may lift a halt.
    pub fn has_prompt(&self) -> bool {
        self.facts.iter().any(|fact| fact.kind == FactKind::Prompt)
    }

    /// The run that it is about, of which its session may be a subagent.
    pub fn run_name(&self) -> RunName {
        let SessionKey { agent, id } =
            self.envelope.parent.as_ref().unwrap_or(&self.envelope.session);
        RunName { id: id.clone(), agent: Some(agent.clone()), project: self.given().project }
    }

    pub(super) fn given(&self) -> UserAttributes {
        UserAttributes {
            project: self.envelope.project.clone().or_else(|| self.tags.project.clone()),
            labels: self
                .envelope
                .labels
                .clone()
                .into_iter()
                .chain(self.tags.labels.clone())
                .collect(),
        }
    }

    pub(super) fn asking(&self, now: Time) -> GateRequest {
        let Envelope { session, parent, context, .. } = &self.envelope;
        let mut context = context.clone();
        context.repository = context.cwd.as_deref().and_then(repository::of_folder);
        let id = context.id().and(&session.id);
        let time = self.facts.first().map_or(now, |first| first.time);
        let kind = FactKind::Context(context);
        let context =
            Fact { id, time, seq: 0, thread: None, node: None, echo: false, kind, inside: None };
        let given = self
            .facts
            .iter()
            .any(|fact| fact.kind == FactKind::Prompt)
            .then(|| instructions_of(session, &context, instructions::in_folder));
        GateRequest {
            session: session.clone(),
            parent: parent.clone(),
            facts: [context].into_iter().chain(given.flatten()).chain(self.facts.clone()).collect(),
            given: self.given(),
            can_warn: self.can_warn,
            server: None,
            is_relayed: false,
        }
    }
}

impl GateRequest {
    /// Whether it holds a prompt, which may lift a halt.
    pub fn has_prompt(&self) -> bool {
        self.facts.iter().any(|fact| fact.kind == FactKind::Prompt)
    }

    /// Changes it into what may be stored. Whoever passes them on, these are an agent's events.
    pub(super) fn admit(&mut self, mut admission: Admission<'_>, now: Time) -> crate::Result<()> {
        let facts = std::mem::take(&mut self.facts);
        let mut batch = self.batch(facts, now);
        admission.admit(&mut batch, Sender::Agent)?;
        if let Some(Part { session, part_of, facts, given, .. }) = batch.parts.pop() {
            (self.session, self.parent, self.facts, self.given) = (session, part_of, facts, given);
        }
        Ok(())
    }

    /// Its facts, as part of the session `root`.
    pub(super) fn facts_under(&self, root: &SessionKey) -> Vec<Fact> {
        let mut facts = self.facts.clone();
        for fact in facts.iter_mut().filter(|_| self.session != *root) {
            fact.thread.get_or_insert_with(|| self.session.id.clone());
        }
        facts
    }

    pub(super) fn batch(&self, facts: Vec<Fact>, now: Time) -> Batch {
        let Self { session, parent, .. } = self;
        // An evaluator may name the session by its id alone.
        let is_opening = facts.iter().any(|fact| matches!(fact.kind, FactKind::Context(_)));
        let lineage =
            is_opening.then(|| Lineage::Holding(Digest::of(&session.id))).into_iter().collect();
        let route = Source::Gate.name().to_owned();
        Batch {
            source: Source::Gate,
            file: None,
            parts: vec![Part {
                part_of: parent.clone(),
                facts,
                lineage,
                ..Part::new(session.clone())
            }],
            given: self.given.clone(),
            sighting: Some(SourceActivity {
                agent: session.agent.clone(),
                route,
                first_seen_at: now,
                last_seen_at: now,
                records: 1,
                used: None,
            }),
        }
    }
}

/// It names the daemon, or a file other than the usual one, as the person's shell may not know of it.
pub(super) fn resume_command(
    session: &SessionKey,
    store: Option<&Location>,
    server: Option<&str>,
) -> String {
    let usual = crate::location::usual_file().ok().and_then(|path| path.canonicalize().ok());
    let is_named = |store: &&Location| {
        !matches!(store, Location::ClickHouse(_))
            && (store.file().is_none() || store.file() != usual.as_deref())
    };
    let server = server.map(|url| ["--server".to_owned(), url.to_owned()]);
    let option = server.or_else(|| store.filter(is_named).map(Location::option));
    let words = ["driftgate", "resume", &session.id]
        .into_iter()
        .chain(option.iter().flatten().map(String::as_str));
    shlex::try_join(words).unwrap_or_else(|_| "driftgate resume SESSION".to_owned())
}

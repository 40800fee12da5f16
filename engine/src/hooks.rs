//! Reads a hook's payload or a request to the gate API, and asks the gate for a decision on it.

use driftgate_api::gate::{GateRequest, RunName};
use driftgate_api::{Api, Result};
use driftgate_collector::gate::{self, Emit, Envelope, Error};
use driftgate_collector::{instructions, repository};
use driftgate_model::batch::UserAttributes;
use driftgate_model::fact::{Fact, FactKind};
use driftgate_model::gate::Reply;
use driftgate_model::{Agent, SessionKey};
use jiff::Timestamp;

use crate::gather::instructions_of;
use crate::ingest::{IngestRequest, Inputs, Reader};

/// One message from a running agent, reduced to facts.
#[derive(Debug, Clone)]
pub struct Message {
    /// Which session it is about, and where that session's logs are.
    pub envelope: Envelope,
    facts: Vec<Fact>,
    /// The project and labels that the caller supplies. A project named in the message itself takes precedence.
    pub tags: UserAttributes,
    /// Whether the reply can carry a warning to the agent.
    pub can_warn: bool,
}

impl Message {
    /// Reads the body of a request to the gate API.
    pub fn of_request(
        reader: &Reader,
        body: &[u8],
        now: Timestamp,
    ) -> std::result::Result<Self, Error> {
        Self::read(reader, |emit| gate::read_request(body, now, emit))
    }

    /// Reads what an agent gave its hook.
    pub fn of_hook(
        reader: &Reader,
        agent: Agent,
        payload: &[u8],
        now: Timestamp,
    ) -> std::result::Result<Self, Error> {
        Self::read(reader, |emit| gate::read_hook(agent, payload, now, emit))
    }

    fn read(
        reader: &Reader,
        read: impl FnOnce(Emit<'_>) -> std::result::Result<Envelope, Error>,
    ) -> std::result::Result<Self, Error> {
        let mut facts = Vec::new();
        let envelope = read(&mut |event| facts.push(reader.reducer().reduce(event)))?;
        Ok(Self { envelope, facts, tags: UserAttributes::default(), can_warn: true })
    }

    /// Reads what is new in the session's logs, and then stores the message and decides on it.
    /// If that fails, the operation `stored_halt` may still answer.
    pub fn ask_gate(&self, reader: &Reader, api: &mut dyn Api) -> Result<Reply> {
        // The payloads alone are enough to decide on, so a log that cannot be reached is passed over.
        let mut logs = self.envelope.logs.clone();
        logs.retain(|path| path.is_absolute() && path.exists());
        if !logs.is_empty() {
            let inputs = Inputs::AgentFolders(logs);
            let request =
                IngestRequest { inputs, user_attributes: self.attributes(), reread: false };
            reader.read(api, &request, &mut |_, _| {})?;
        }
        let reply =
            self.request(reader.server_url()).map(|request| api.ask_gate(request)).transpose()?;
        match self.envelope.last_words.as_deref().map(|text| reader.reducer().message(text)) {
            Some(last_words) if last_words.claims_tests => {
                api.ask_to_stop(self.run_name(), last_words)
            }
            _ => Ok(reply.unwrap_or_default()),
        }
    }

    /// Whether it holds a prompt, which may lift a halt.
    pub fn has_prompt(&self) -> bool {
        self.facts.iter().any(|fact| fact.kind == FactKind::Prompt)
    }

    /// The run that the message is about. The message's own session may be a subagent of that run.
    pub fn run_name(&self) -> RunName {
        let SessionKey { agent, id } =
            self.envelope.parent.as_ref().unwrap_or(&self.envelope.session);
        RunName { id: id.clone(), agent: Some(agent.clone()), project: self.attributes().project }
    }

    fn attributes(&self) -> UserAttributes {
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

    /// The request to send to the gate. `None` if the message has no event.
    fn request(&self, server: Option<String>) -> Option<GateRequest> {
        let Envelope { session, parent, context, .. } = &self.envelope;
        let mut context = context.clone();
        context.repository = context.cwd.as_deref().and_then(repository::of_folder);
        let id = context.id().and(&session.id);
        let time = self.facts.first()?.time;
        let kind = FactKind::Context(context);
        let context =
            Fact { id, time, seq: 0, thread: None, node: None, echo: false, kind, inside: None };
        let instructions =
            self.has_prompt().then(|| instructions_of(session, &context, instructions::in_folder));
        Some(GateRequest {
            session: session.clone(),
            parent: parent.clone(),
            facts: [context]
                .into_iter()
                .chain(instructions.flatten())
                .chain(self.facts.clone())
                .collect(),
            attributes: self.attributes(),
            can_warn: self.can_warn,
            server,
        })
    }
}

//! Emits the events of one message. Their ids are chosen so that a message that arrives twice counts once.

use driftgate_analysis::reduce::fingerprint;
use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{FactKind, Mode, Stamped};
use driftgate_model::{Digest, SessionKey, Time};
use jiff::Timestamp;

use super::envelope::{Emit, Envelope, Error};
use crate::json::Raw;
use crate::names::bounded;

/// Collects one message's envelope, and emits its events. A reader sets the fields before it emits.
pub(super) struct Writer<'a> {
    pub envelope: Envelope,
    pub time: Time,
    /// Identifies the events that have no id of their own. By default it is the time of arrival.
    pub message_id: Digest,
    /// Shared by the calls that the model asked for at once.
    pub group: Option<Digest>,
    /// The id of the call that this one runs inside.
    pub wrapper: Option<Digest>,
    /// Identifies the model's response that a call belongs to, by its id or else by its time.
    pub response_id: Digest,
    emit: Emit<'a>,
}

impl<'a> Writer<'a> {
    pub fn new(
        agent: &str,
        session_id: &str,
        now: Timestamp,
        emit: Emit<'a>,
    ) -> Result<Self, Error> {
        if session_id.is_empty() {
            return Err(Error::new("`session_id` is empty"));
        }
        let session = SessionKey::new(bounded(agent), bounded(session_id));
        let mut envelope = Envelope { session, ..Envelope::default() };
        envelope.context.records.prompts = true;
        let message_id = Digest::of(now.as_nanosecond().to_le_bytes());
        Ok(Self {
            envelope,
            time: now.into(),
            message_id,
            group: None,
            wrapper: None,
            response_id: Digest::default(),
            emit,
        })
    }

    pub fn set_subagent(&mut self, id: Option<&str>) {
        self.envelope.subagent = id.filter(|id| !id.is_empty()).map(|id| bounded(id).to_owned());
    }

    pub fn set_interactive(&mut self, is_interactive: Option<bool>) {
        self.envelope.context.mode =
            is_interactive.map(|is| if is { Mode::Interactive } else { Mode::Unattended });
    }

    pub fn prompt(&mut self, id: Option<Digest>) {
        self.fact(id.unwrap_or(self.message_id).and("prompt"), FactKind::Prompt);
    }

    /// Emits the message that a turn ends with, for a sender that has no log to hold it.
    pub fn last_message(&mut self, text: &str) {
        self.emit(self.message_id.and("stop"), EventKind::Text(text));
    }

    /// Asks the gate whether the run is halted, from a hook that has no event to report. The gate is asked only about
    /// messages with an event, so this emits the context, which is not stored again if unchanged.
    pub fn ask_standing(&mut self) {
        let context = self.envelope.context.clone();
        self.fact(context.id(), FactKind::Context(context));
    }

    pub fn end(&mut self) {
        self.fact(self.message_id, FactKind::End(Digest::of(&self.envelope.session.id)));
    }

    pub fn fact(&mut self, id: Digest, fact: FactKind) {
        self.emit(id, EventKind::Fact(fact));
    }

    /// The id that links a result to its call. If the agent gives none, the tool and arguments serve.
    pub fn call_id(id: Option<&str>, tool: &str, arguments: Option<Raw<'_>>) -> Digest {
        let arguments = arguments.map_or(Arguments::Hidden, |json| Arguments::Json(json.get()));
        id.map_or_else(|| with_arguments(Digest::of(tool), tool, arguments), Digest::of)
    }

    /// Emits a tool call. Some providers reuse ids, so the same id with other arguments, or in another
    /// response, counts as another call.
    pub fn call(
        &mut self,
        id: Option<&str>,
        tool: &str,
        arguments: Arguments<'_>,
        call_id: Digest,
    ) {
        let id = id.map_or(self.message_id, Digest::of).and(tool);
        let id = with_arguments(id, tool, arguments).and_digest(self.response_id);
        let cwd = self.envelope.context.cwd.clone();
        let Self { group, wrapper, .. } = *self;
        let call = ToolCall { call_id, group, wrapper, tool, arguments, cwd: cwd.as_deref() };
        self.emit(id, EventKind::Call(call));
    }

    /// Emits a tool call whose arguments are JSON.
    pub fn json_call(&mut self, id: Option<&str>, tool: &str, arguments: Option<Raw<'_>>) {
        let json = arguments.map_or(Arguments::Hidden, |json| Arguments::Json(json.get()));
        self.call(id, tool, json, Self::call_id(id, tool, arguments));
    }

    /// Emits a call's result. A repeat does no harm, because only a call's first result counts.
    pub fn result(&mut self, result: ToolResult<'_>) {
        self.emit(self.message_id.and_digest(result.call_id), EventKind::Result(result));
    }

    fn emit(&mut self, id: Digest, kind: EventKind<'_>) {
        let thread = self.envelope.subagent.clone();
        let id = id.and(&self.envelope.session.id).and(thread.as_deref().unwrap_or_default());
        (self.emit)(Stamped {
            id,
            time: self.time,
            seq: 0,
            thread,
            node: None,
            echo: false,
            kind,
            inside: None,
        });
    }
}

/// Adds a call's arguments to an id. Ids are stored, so any secret in the arguments is left out.
fn with_arguments(id: Digest, tool: &str, arguments: Arguments<'_>) -> Digest {
    match (fingerprint::stand_in(tool, arguments), arguments) {
        (Some(stand_in), _) => id.and_digest(stand_in),
        (None, Arguments::Hidden) => id.and(""),
        (None, Arguments::Json(text) | Arguments::Text(text)) => id.and(text),
    }
}

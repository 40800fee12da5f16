//! Gives the events of one message their ids, so that a message which comes twice counts once.

use driftgate_analysis::reduce::fingerprint;
use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{FactKind, Mode, Stamped};
use driftgate_model::{Digest, SessionKey, Time};
use jiff::Timestamp;

use super::{Emit, Envelope, Error};
use crate::json::Raw;
use crate::otlp::bounded;

pub(super) struct Writer<'a> {
    pub envelope: Envelope,
    pub time: Time,
    /// Tells this message from others that are alike, where it has no id of its own.
    pub occasion: Digest,
    pub group: Option<Digest>,
    pub wrapper: Option<Digest>,
    /// Whatever the message says of which response it belongs to, or when it happened.
    pub round: Digest,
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
            return Err(Error("`session_id` is empty".to_owned()));
        }
        let envelope = Envelope {
            session: SessionKey::new(bounded(agent), bounded(session_id)),
            ..Envelope::default()
        };
        let occasion = Digest::of(now.as_nanosecond().to_le_bytes());
        Ok(Self {
            envelope,
            time: now.into(),
            occasion,
            group: None,
            wrapper: None,
            round: Digest::default(),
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
        self.envelope.context.records.prompts = true;
        self.fact(id.unwrap_or(self.occasion).and("prompt"), FactKind::Prompt);
    }

    pub fn end(&mut self) {
        self.fact(self.occasion, FactKind::End(Digest::of(&self.envelope.session.id)));
    }

    pub fn fact(&mut self, id: Digest, fact: FactKind) {
        self.emit(id, EventKind::Fact(fact));
    }

    /// What ties a result to its call. Without an id, it is the call itself.
    pub fn call_id(id: Option<&str>, tool: &str, arguments: Option<Raw<'_>>) -> Digest {
        let arguments = arguments.map_or(Arguments::Hidden, |json| Arguments::Json(json.get()));
        id.map_or_else(|| with_arguments(Digest::of(tool), tool, arguments), Digest::of)
    }

    /// Some providers use an id again, so the same id with other arguments or in another response is another call.
    pub fn call(
        &mut self,
        id: Option<&str>,
        tool: &str,
        arguments: Arguments<'_>,
        call_id: Digest,
    ) {
        let id = id.map_or(self.occasion, Digest::of).and(tool);
        let id = with_arguments(id, tool, arguments).and_digest(self.round);
        let (cwd, group, wrapper) = (self.envelope.context.cwd.clone(), self.group, self.wrapper);
        self.emit(
            id,
            EventKind::Call(ToolCall {
                call_id,
                group,
                wrapper,
                tool,
                arguments,
                cwd: cwd.as_deref(),
            }),
        );
    }

    pub fn json_call(&mut self, id: Option<&str>, tool: &str, arguments: Option<Raw<'_>>) {
        let json = arguments.map_or(Arguments::Hidden, |json| Arguments::Json(json.get()));
        self.call(id, tool, json, Self::call_id(id, tool, arguments));
    }

    /// A result that comes twice does no harm, as only a call's first one counts.
    pub fn result(&mut self, result: ToolResult<'_>) {
        self.emit(self.occasion.and_digest(result.call_id), EventKind::Result(result));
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

/// Adds a call's arguments to an id. Ids are stored, so they leave out secrets as other digests do.
fn with_arguments(id: Digest, tool: &str, arguments: Arguments<'_>) -> Digest {
    match (fingerprint::stand_in(tool, arguments), arguments) {
        (Some(stand_in), _) => id.and_digest(stand_in),
        (None, Arguments::Hidden) => id.and(""),
        (None, Arguments::Json(text) | Arguments::Text(text)) => id.and(text),
    }
}

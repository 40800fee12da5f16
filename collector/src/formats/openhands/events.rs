//! Reads the events of one OpenHands conversation, in order.

use std::collections::{BTreeMap, HashSet};

use driftgate_model::Digest;
use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{FactKind, Response, Status};

use super::spending::{ResponseIds, Spent};
use super::wire::{Action, Event, Observation, Thinking};
use crate::emitter::Emitter;
use crate::formats::{authorship, call, emit_thought};
use crate::json::{Raw, text_of};

/// Prefixes of the messages that OpenHands itself sends in the user's role.
const NUDGES: [&str; 5] = [
    "Your previous response was blocked",
    "Your last response did not include",
    "The task appears incomplete (iteration",
    "Missing required parameters for function",
    "Parameter '",
];
/// The exit code of a command that has not ended yet.
const RUNNING: i64 = -1;
/// The exit code of a command that the agent stopped with Ctrl-C.
const INTERRUPTED: i64 = 130;

#[derive(Default)]
pub(super) struct Conversation<'a> {
    cwd: Option<&'a str>,
    /// The responses in the state file that have not yet been matched to an event.
    pub spent: BTreeMap<Digest, Spent>,
    ids: ResponseIds,
    /// The provider's id and ours for the response whose calls are being read. Each call is an event.
    open_response: Option<(Digest, Digest)>,
    /// The calls that wait for a command, or type into it.
    polls: HashSet<Digest>,
    running: Option<Digest>,
}

impl<'a> Conversation<'a> {
    pub fn new(cwd: Option<&'a str>, spent: BTreeMap<Digest, Spent>) -> Self {
        Self { cwd, spent, ..Self::default() }
    }

    pub fn read(
        &mut self,
        event: &Event<'_>,
        json: &str,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<()> {
        let id = Digest::of(&*event.id);
        let call_id = Digest::of(&*event.tool_call_id);
        let ended = |status, output| ToolResult { call_id, status, exit_code: None, output };
        match (&*event.kind, &event.observation) {
            ("ActionEvent", _) => self.read_action(id, event, json, out)?,
            ("MessageEvent", _) => self.read_message(id, event, json, out)?,
            ("ObservationEvent", Some(answer)) => self.read_observation(id, call_id, answer, out),
            ("AgentErrorEvent", _) => {
                let error = event.error.as_deref();
                let is_cut = error.is_some_and(|it| it.starts_with("Tool call interrupted"));
                out.result(
                    id,
                    ended(if is_cut { Status::Cancelled } else { Status::Failed }, error),
                );
            }
            ("UserRejectObservation", _) => out.result(id, ended(Status::Refused, None)),
            ("PauseEvent" | "InterruptEvent", _) => out.fact(id, FactKind::Interrupt),
            ("HookExecutionEvent", _)
                if event.hook_event_type.as_deref() == Some("Stop")
                    && event.blocked == Some(true) =>
            {
                out.fact(id, FactKind::StopBlocked)
            }
            ("HookExecutionEvent", _) => {}
            (kind, _) if !event.tool_call_id.is_empty() || event.llm_message.is_some() => {
                out.unread().work(kind)
            }
            _ => {}
        }
        Ok(())
    }

    /// Emits the response that an event belongs to, unless an earlier call has. Returns its id.
    fn read_response(
        &mut self,
        event: &Event<'_>,
        json: &str,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<Digest> {
        let providers_id = event.llm_response_id.as_deref().unwrap_or(&event.id);
        if let Some((_, id)) = self.open_response.filter(|it| it.0 == Digest::of(providers_id)) {
            return Ok(id);
        }
        let id = self.ids.next(providers_id);
        self.open_response = Some((Digest::of(providers_id), id));
        let response = self.spent.remove(&id).map(|spent| spent.response).unwrap_or_default();
        out.fact(id, FactKind::Response(Response { shows_thoughts: true, ..response }));
        let thinking: Thinking<'_> = serde_json::from_str(json)?;
        let thinking = thinking.llm_message.as_deref().unwrap_or(&thinking);
        for block in &thinking.thinking_blocks {
            emit_thought(out, id, &block.thinking, block.signature.as_deref().unwrap_or_default());
        }
        let text = thinking.reasoning_content.as_deref().unwrap_or_default();
        let has_thought = !text.is_empty() || thinking.responses_reasoning_item.is_some();
        if has_thought && thinking.thinking_blocks.is_empty() {
            emit_thought(out, id, text, "");
        }
        Ok(id)
    }

    fn read_message(
        &mut self,
        id: Digest,
        event: &Event<'_>,
        json: &str,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<()> {
        let text = event.llm_message.as_ref().map(|it| it.content.text()).unwrap_or_default();
        self.open_response = None;
        match &*event.source {
            "agent" => {
                // An agent message without a response id was written by OpenHands, not by the model.
                if event.llm_response_id.is_some() {
                    self.read_response(event, json, out)?;
                    self.open_response = None;
                }
                out.emit(id, EventKind::Text(&text));
            }
            "user" if event.sender.is_some() && out.thread.is_none() => {}
            "user" if NUDGES.iter().any(|opening| text.starts_with(opening)) => {}
            "user" if authorship::is_prompt([&*text]) => out.fact(id, FactKind::Prompt),
            _ => {}
        }
        Ok(())
    }

    fn read_action(
        &mut self,
        id: Digest,
        event: &Event<'_>,
        json: &str,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<()> {
        let group = Some(self.read_response(event, json, out)?);
        let call_id = Digest::of(&*event.tool_call_id);
        let action: Action<'_> = event.action.and_then(Raw::parse).unwrap_or_default();
        let text = match &*event.tool_name {
            "finish" => [&event.thought.text(), &*action.message].join("\n").into(),
            _ => event.thought.text(),
        };
        if !text.is_empty() {
            out.emit(id, EventKind::Text(&text));
        }
        if &*event.tool_name == "terminal" && (action.is_input || action.command.is_empty()) {
            self.polls.insert(call_id);
        }
        // A call that failed validation has only the model's own arguments.
        let arguments = event.action.or(event.tool_call.as_ref().and_then(|it| it.arguments));
        let arguments = arguments.map(text_of);
        let arguments = arguments.as_deref().map_or(Arguments::Hidden, Arguments::Json);
        let made = call(call_id, &event.tool_name, None);
        out.call(id, ToolCall { arguments, group, cwd: self.cwd, ..made });
        Ok(())
    }

    fn read_observation(
        &mut self,
        id: Digest,
        call_id: Digest,
        observation: &Observation<'_>,
        out: &mut Emitter<'_>,
    ) {
        self.open_response = None;
        let text = observation.content.text();
        let is_poll = self.polls.remove(&call_id);
        // OpenHands does not set `is_error` for a failed command, so the exit code is checked too.
        let status = match (observation.is_error, observation.exit_code) {
            (Some(true), _) => Status::Failed,
            (_, Some(RUNNING)) | (None, None) => Status::Unknown,
            (_, Some(INTERRUPTED)) if is_poll => Status::Cancelled,
            (_, Some(0) | None) => Status::Ok,
            (_, Some(_)) => Status::Failed,
        };
        let exit_code = observation.exit_code.filter(|code| *code != RUNNING).map(|it| it as i32);
        let output = observation.content.is_all_text().then_some(&*text);
        let result = ToolResult { call_id, status, exit_code, output };
        if is_poll && observation.is_error != Some(true) {
            // The exit code belongs to the command that was still running.
            if let Some(call_id) = self.running.take_if(|_| exit_code.is_some()) {
                out.result(id.and("end"), ToolResult { call_id, ..result });
            }
            return out.result(id, ToolResult { status: Status::Ok, exit_code: None, ..result });
        }
        if observation.exit_code.is_some() && observation.is_error != Some(true) {
            self.running = exit_code.is_none().then_some(call_id);
        }
        out.result(id, result);
    }
}

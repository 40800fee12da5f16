//! Qwen Code's sessions: one message to a line, in Gemini's format, wrapped in a record like Claude Code's.

mod telemetry;
mod wire;

use driftgate_model::event::{EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Context, FactKind, Records, Response, Status, Usage};
use driftgate_model::{Digest, path};
use serde::{Deserialize, Serialize};

use self::telemetry::{Statistics, Told};
use self::wire::{Call, Ending, Entry, Payload, Tokens};
use super::{Format, authorship, call, emit_thought, gemini};
use crate::emitter::Emitter;
use crate::json::{Raw, owned, text_of};
use crate::names::bounded;
use crate::outline::Outline;

const AGENT: &str = "qwen-code";
const RECORDS: Records = Records { interrupts: false, stop_hooks: false, ..Records::ALL };

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Qwen {
    /// The folder and version that were last reported.
    context: Option<Digest>,
    /// The id of the latest response. In a subagent's log, a response's calls follow it on separate lines.
    response: Option<Digest>,
    statistics: Statistics,
}

impl Format for Qwen {
    fn recognises(record: &Outline<'_>) -> bool {
        record.has_texts(&["sessionId", "uuid", "type"])
            && (record.has("systemPayload") || record.object_with("message", "parts").is_some())
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let entry: Entry<'_> = serde_json::from_str(record)?;
        let id = Digest::of(&*entry.uuid);
        if entry.session_id.as_deref().is_some_and(|session| out.enter(AGENT, session)) {
            *self = Self::default();
            // A fork copies its original's records with the same ids, so the first record's id links the two.
            out.lineage(id);
        }
        out.thread = entry.agent_id.as_deref().map(|agent| bounded(agent).to_owned());
        out.at(entry.timestamp.as_deref());
        self.read_context(&entry, out);
        match &*entry.kind {
            "user" => read_prompt(id, &entry, out),
            "assistant" | "tool_result" if entry.message.is_none() && entry.model.is_none() => {
                out.unread().unknown_shape(&entry.kind)
            }
            "assistant" => self.read_response(id, &entry, out),
            "tool_result" => read_results(id, &entry, out),
            "system" => self.read_system(id, &entry, out)?,
            kind if entry.usage_metadata.is_some() => out.unread().work(kind),
            kind => out.unread().other(kind),
        }
        Ok(())
    }
}

impl Qwen {
    fn read_context(&mut self, entry: &Entry<'_>, out: &mut Emitter<'_>) {
        let context = Context {
            cwd: owned(&entry.cwd),
            agent_version: owned(&entry.version),
            branch: owned(&entry.git_branch),
            records: RECORDS,
            ..Context::default()
        };
        if self.context.replace(context.id()) != self.context {
            out.context(Context { forked: entry.forked_from.is_some(), ..context });
        }
    }

    fn read_response(&mut self, id: Digest, entry: &Entry<'_>, out: &mut Emitter<'_>) {
        let usage = entry.usage_metadata.and_then(Tokens::usage);
        let calls = || entry.parts().filter_map(|part| part.function_call.as_ref());
        let subagent = out.thread.clone();
        if subagent.is_none() || usage.is_some() || calls().next().is_none() {
            let id = match (&subagent, usage) {
                (Some(subagent), Some(usage)) => subagent_response_id(subagent, usage),
                (None, Some(usage)) => self.statistics.pair(id, usage, Told::InConversation),
                (_, None) => id,
            };
            let model = owned(&entry.model);
            let response = Response { model, usage, shows_thoughts: true, ..Response::default() };
            out.fact(id, FactKind::Response(response));
            self.response = Some(id);
        }
        let text = |is_thought: bool| {
            let parts = entry.parts().filter(|part| part.thought.unwrap_or(false) == is_thought);
            parts.filter_map(|part| part.text.as_deref()).collect::<String>()
        };
        let (thought, answer) = (text(true), text(false));
        if !thought.is_empty() {
            emit_thought(out, self.response.unwrap_or(id), &thought, "");
        }
        if !answer.is_empty() {
            out.emit(id.and("text"), EventKind::Text(&answer));
        }
        for (index, made) in (0..).zip(calls()) {
            // A tool that was loaded on demand is called through `tool_call`.
            let inner = made.args.filter(|_| &*made.name == "tool_call").and_then(Raw::parse);
            let Call { name, args, .. } = inner.as_ref().unwrap_or(made);
            if &**name == "exec" {
                // `exec` runs a script, and the calls that the script makes are not logged in the conversation.
                out.unread().lose_work();
            }
            let call = call(Digest::of(&*made.id), name, *args);
            let own_id = exchange_id(id.and_number(index), &made.id, out);
            out.call(own_id, ToolCall { group: self.response, cwd: entry.cwd.as_deref(), ..call });
        }
    }

    fn read_system(
        &mut self,
        id: Digest,
        entry: &Entry<'_>,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<()> {
        let payload =
            || serde_json::from_str::<Payload<'_>>(entry.system_payload.map_or("{}", Raw::get));
        match entry.subtype.as_deref() {
            Some("rewind") => {
                out.fact(id, FactKind::Rewind(entry.parent_uuid.as_deref().map(Digest::of)))
            }
            Some("at_command") => {
                for file in payload()?.files_read {
                    let file = path::resolve(&file, entry.cwd.as_deref());
                    out.fact(id.and(&file), FactKind::Attachment(file));
                }
            }
            Some("ui_telemetry") => {
                if let Some(event) = payload()?.ui_event {
                    self.statistics.read(id, event, entry, out)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// An id for a subagent's response that is the same in its own log and its parent's, which share only token counts.
fn subagent_response_id(subagent: &str, usage: Usage) -> Digest {
    Digest::of(subagent).and_number(usage.all_input()).and_number(usage.output)
}

/// The id of a call or its result. For a subagent, the id is the same in its own log and in its parent's.
fn exchange_id(record: Digest, call_id: &str, out: &Emitter<'_>) -> Digest {
    let subagent = out.thread.as_deref().filter(|_| !call_id.is_empty());
    subagent.map_or(record, Digest::of).and(call_id)
}

fn read_prompt(id: Digest, entry: &Entry<'_>, out: &mut Emitter<'_>) {
    let is_persons = matches!(entry.subtype.as_deref(), None | Some("mid_turn_user_message"))
        && matches!(entry.provenance.as_deref(), None | Some("real_user"))
        && entry.parts().all(|part| part.function_response.is_none());
    if is_persons && authorship::is_prompt(entry.parts().filter_map(|part| part.text.as_deref())) {
        // A rewind names the record before the prompt that it drops.
        out.node = entry.parent_uuid.as_deref().map(Digest::of);
        out.fact(id.and("before"), FactKind::Marker);
        out.node = Some(id.and("after"));
        out.fact(id, FactKind::Prompt);
    }
}

fn read_results(id: Digest, entry: &Entry<'_>, out: &mut Emitter<'_>) {
    for answer in entry.parts().filter_map(|part| part.function_response.as_ref()) {
        let error = answer.response.error;
        let text = error.or(answer.response.output).map(text_of);
        let ending = entry.tool_call_result.as_ref();
        let result = result(&answer.id, &answer.name, text.as_deref(), error.is_some(), ending);
        out.result(exchange_id(id, &answer.id, out), result);
    }
}

fn result<'a>(
    call_id: &str,
    tool: &str,
    text: Option<&'a str>,
    is_error: bool,
    ending: Option<&Ending<'_>>,
) -> ToolResult<'a> {
    // A hook's warning is appended to a result, and would make equal failures look different.
    let text = text.and_then(|text| text.split("\n\nWarning from driftgate:").next());
    let text = text.map(without_appendix);
    let status = ending.and_then(|ending| ending.status.as_deref());
    let error_type = ending.and_then(|ending| ending.error_type.as_deref());
    let opening = text.and_then(|text| text.lines().next()).unwrap_or_default();
    let is_cancelled = status == Some("cancelled")
        || ["[Operation Cancelled]", "Tool call cancelled by user"]
            .iter()
            .any(|it| opening.starts_with(it));
    let is_error = is_error || status == Some("error");
    let result = gemini::result(Digest::of(call_id), tool, text, is_error);
    let status = match error_type {
        Some("execution_denied") => Status::Refused,
        _ if is_error && opening.contains("permission was declined") => Status::Refused,
        _ if is_cancelled && opening.contains("User did not allow") => Status::Refused,
        _ if is_cancelled => Status::Cancelled,
        _ if !is_error && opening.starts_with("Background shell") => Status::Unknown,
        _ => result.status,
    };
    ToolResult { status, ..result }
}

/// Cuts off any text that hooks added after a command's result, whose last line is `Process Group PGID: …`.
fn without_appendix(text: &str) -> &str {
    let last_line = text.rfind("\nProcess Group PGID: ").map(|at| at + 1);
    let end = last_line.and_then(|at| Some(at + text[at..].find('\n')?));
    &text[..end.unwrap_or(text.len())]
}

//! Reads the payloads of Qwen Code's hooks.
//!
//! The payloads have Claude Code's field names and Gemini CLI's tool results. `UserPromptSubmit` fires not only for a
//! prompt, but also before each model request that carries tool results.

use std::path::{Path, PathBuf};

use driftgate_model::Digest;
use driftgate_model::event::{Arguments, ToolResult};
use driftgate_model::fact::Status;
use serde::Deserialize;
use serde_json::Value;

use super::envelope::Error;
use super::payload::Payload;
use super::transcript;
use super::writer::Writer;
use crate::formats::authorship::is_typed;
use crate::formats::gemini::result;
use crate::json::{Raw, Str, text_of};

/// One of the calls in a `PostToolBatch`.
#[derive(Deserialize)]
struct BatchedCall<'a> {
    #[serde(borrow)]
    tool_name: Str<'a>,
    /// The model's id for the call, unlike `tool_use_id` in Qwen Code's other hooks.
    tool_use_id: Str<'a>,
    tool_input: Option<Raw<'a>>,
    status: Option<Str<'a>>,
    tool_response: Option<Outcome>,
}

#[derive(Deserialize)]
struct Outcome {
    execution_status: Option<String>,
    error: Option<String>,
    error_type: Option<String>,
}

pub(super) fn read(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    // The timestamp is the id, so an event that reaches two of our hooks counts once.
    out.message_id = payload.timestamp.map_or(out.message_id, |time| Digest::of(time.get()));
    let event = &*payload.hook_event_name;
    let (tool, own_id) = (payload.tool(), payload.tool_use_id.as_deref());
    // The session file knows a call only by the model's id.
    let id = payload.tool_call_id.as_deref().or(own_id);
    let call_id = Writer::call_id(id, tool, payload.tool_input);
    if matches!(event, "UserPromptSubmit" | "PreToolUse" | "Stop" | "SessionEnd") {
        out.envelope.logs = logs(payload);
    }
    match event {
        "UserPromptSubmit" if is_from_person(payload) => out.prompt(None),
        // Only the answer to this hook can end a halted turn.
        "UserPromptSubmit" => out.ask_standing(),
        "PreToolUse" => {
            let json = payload.tool_input.map(Raw::get);
            out.call(own_id, tool, json.map_or(Arguments::Hidden, Arguments::Json), call_id);
        }
        "PostToolUse" => {
            let output = text_for_model(&payload.response()?["llmContent"]);
            out.result(result(call_id, tool, output.as_deref(), false));
        }
        "PostToolUseFailure" => {
            let error = payload.error.map(text_of);
            let failure = result(call_id, tool, error.as_deref(), true);
            let status =
                if payload.is_interrupt == Some(true) { Status::Cancelled } else { failure.status };
            out.result(ToolResult { status, ..failure });
        }
        "PostToolBatch" => read_batch(payload, out)?,
        "SessionEnd" => out.end(),
        _ => {}
    }
    Ok(())
}

/// Whether a person has just sent this prompt.
///
/// `submitted_prompt` shows that, but is missing for text recalled from history, in Vim mode and in most editors.
/// Without it, a person's prompt is recognised by starting a new turn, which a stop hook's feedback does not.
fn is_from_person(payload: &Payload<'_>) -> bool {
    match payload.submitted_prompt.as_deref() {
        Some(submitted) => is_typed(submitted),
        None => payload.prompt.as_deref().is_some_and(is_typed) && !continues_turn(payload),
    }
}

/// Whether the model's latest response in the session file belongs to this payload's turn.
fn continues_turn(payload: &Payload<'_>) -> bool {
    let (Some(turn), Some(file)) = (payload.prompt_id.as_deref(), &payload.transcript_path) else {
        return false;
    };
    let tail = transcript::tail(file).unwrap_or_default();
    // A turn's id is `SESSION########NUMBER`. Subagents and side requests have ids of other forms.
    let turn_of = |record: Value| {
        let id = record["systemPayload"]["uiEvent"]["prompt_id"].as_str()?;
        id.contains("########").then(|| id.to_owned())
    };
    transcript::newest_first(&tail).find_map(turn_of).is_some_and(|latest| latest == turn)
}

/// The session file, and the log of the subagent that sent the payload. For the main agent, the folder of all
/// subagents' logs is given instead, except before a tool call.
fn logs(payload: &Payload<'_>) -> Vec<PathBuf> {
    let subagents = |file: &Path| {
        let folder = file.parent()?.with_file_name("subagents").join(file.file_stem()?);
        match payload.agent_id.as_deref() {
            Some(id) => Some(folder.join(format!("agent-{id}.jsonl"))),
            None => (&*payload.hook_event_name != "PreToolUse").then_some(folder),
        }
    };
    let file = payload.transcript_path.as_deref();
    file.map(Path::to_owned).into_iter().chain(file.and_then(subagents)).collect()
}

/// A tool's answer, which is text, a part or a list of parts. `None` if some of it is not text, as two
/// different pictures would then look like the same answer.
fn text_for_model(content: &Value) -> Option<String> {
    match content {
        Value::String(text) => Some(text.clone()),
        Value::Array(parts) => parts.iter().map(text_for_model).collect(),
        part => part["text"].as_str().map(str::to_owned),
    }
}

/// Emits the calls that failed before they could start, such as those of an unknown tool or with bad
/// arguments. No other hook reports those.
fn read_batch(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let calls: Vec<BatchedCall<'_>> =
        serde_json::from_str(payload.tool_calls.map_or("[]", Raw::get))?;
    out.group = calls.first().map(|first| out.message_id.and(&*first.tool_use_id));
    // Some providers give every call the same id, so the message's id keeps the calls of two batches apart.
    out.response_id = out.message_id;
    for call in &calls {
        let Some(outcome) = &call.tool_response else { continue };
        // A call that was denied did not fail, and one that the gate denied is recorded already.
        let is_rejected = call.status.as_deref() == Some("error")
            && outcome.execution_status.as_deref() == Some("not_started")
            && outcome.error_type.as_deref() != Some("execution_denied");
        if is_rejected {
            let call_id = Digest::of(&*call.tool_use_id);
            out.json_call(Some(&call.tool_use_id), &call.tool_name, call.tool_input);
            out.result(result(call_id, &call.tool_name, outcome.error.as_deref(), true));
        }
    }
    Ok(())
}

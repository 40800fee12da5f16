//! Reads what our plugin for OpenCode sends.

use driftgate_model::fact::{FactKind, Response, Usage};
use driftgate_model::{Digest, SessionKey};
use serde_json::Value;

use super::envelope::Error;
use super::payload::Payload;
use super::writer::Writer;
use crate::formats::opencode::{self, v2};
use crate::json::text_of;
use crate::names::bounded;

pub(super) fn read(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let id = payload.tool_use_id.as_deref();
    let tool = payload.tool();
    let call_id = Writer::call_id(id, tool, payload.tool_input);
    out.group = payload.response_id.as_deref().map(Digest::of);
    if let Some(parent) = payload.parent_session_id.as_deref() {
        out.envelope.parent = Some(SessionKey::new(&out.envelope.session.agent, bounded(parent)));
        out.set_subagent(Some(payload.session()?));
        out.envelope.last_words = None;
    }
    match &*payload.hook_event_name {
        "chat.message" if payload.is_from_person() => {
            out.prompt(payload.prompt_id.as_deref().map(Digest::of))
        }
        "tool.execute.before" => out.json_call(id, tool, payload.tool_input),
        "tool.execute.after" => {
            let response = payload.response()?;
            let (output, exit) = (response["output"].as_str(), response["exit"].as_i64());
            out.result(match payload.tool_metadata {
                // Only OpenCode 2 sends `tool_metadata`, and `error_type` below.
                Some(metadata) => v2::completion(call_id, output, Some(metadata)),
                None => opencode::completion(call_id, tool, output, exit),
            });
        }
        "tool.error" => {
            let message = payload.error.map(text_of).unwrap_or_default();
            out.result(match payload.error_type.as_deref() {
                Some(kind) => v2::failure(call_id, kind, &message),
                None => opencode::failure(call_id, &message),
            });
        }
        "step.finish" => {
            let step: Value = crate::json::tree(payload.step.map_or("null", |step| step.get()))?;
            let id = step["id"].as_str().map_or(out.message_id, Digest::of);
            out.fact(id, FactKind::Response(response(&step)));
        }
        "Stop" if payload.parent_session_id.is_none() => {
            // The response's id is used, so a stop that two of our plugins report counts once.
            out.message_id = out.group.unwrap_or(out.message_id);
            payload.last_assistant_message.iter().for_each(|text| out.last_message(text))
        }
        "session.idle"
            if payload.interactive == Some(false) && payload.parent_session_id.is_none() =>
        {
            out.end()
        }
        _ => {}
    }
    Ok(())
}

/// OpenCode counts reasoning apart from the output, so the two are added. Reasoning itself stays
/// unknown, because OpenCode writes zero where a provider does not count it.
fn response(step: &Value) -> Response {
    let count =
        |pointer: &str| step["tokens"].pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let usage = Usage {
        input: count("/input"),
        cache_read: count("/cache/read"),
        cache_write: count("/cache/write"),
        output: count("/output").saturating_add(count("/reasoning")),
        lacks_input: !step["tokens"]["input"].is_number(),
        lacks_output: !step["tokens"]["output"].is_number(),
        ..Usage::default()
    };
    Response {
        model: step["model"].as_str().map(|model| bounded(model).to_owned()),
        usage: Some(usage),
        cost_usd: step["cost"].as_f64().filter(|cost| *cost > 0.0),
        ..Response::default()
    }
}

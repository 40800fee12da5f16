//! Reads what our extension for Pi sends.

use driftgate_model::Digest;
use driftgate_model::event::ToolResult;
use driftgate_model::fact::Status;

use super::envelope::Error;
use super::payload::Payload;
use super::writer::Writer;
use crate::formats::pi::failure;
use crate::json::{Content, Raw, TextBlock};

pub(super) fn read(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let id = payload.tool_use_id.as_deref();
    let tool = payload.tool();
    let event = &*payload.hook_event_name;
    out.group = payload.response_id.as_deref().map(Digest::of);
    out.wrapper = payload.parent_tool_use_id.as_deref().map(Digest::of);
    if matches!(event, "tool_call" | "agent_end" | "session_shutdown") {
        out.envelope.logs.extend(payload.transcript_path.clone());
    }
    if matches!(event, "tool_call" | "tool_rejected") {
        out.json_call(id, tool, payload.tool_input);
    }
    match event {
        "input" if payload.is_from_person() => {
            out.prompt(payload.timestamp.map(|time| Digest::of(time.get())))
        }
        "tool_result" | "tool_rejected" => {
            let content: Content<TextBlock<'_>> =
                serde_json::from_str(payload.tool_response.map_or("null", Raw::get))?;
            let call_id = Writer::call_id(id, tool, payload.tool_input);
            let text = content.text();
            if payload.error.is_some_and(|error| error.get() == "true") {
                out.result(failure(call_id, tool, &text));
            } else {
                let output = content.is_all_text().then_some(&*text);
                out.result(ToolResult { call_id, status: Status::Ok, exit_code: None, output });
            }
        }
        "session_shutdown" => out.end(),
        _ => {}
    }
    Ok(())
}

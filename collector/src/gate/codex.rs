//! Codex's hooks. They give no exit code, which is taken from the session file before the next call.

use driftgate_model::Digest;
use driftgate_model::event::{Arguments, ToolResult};
use driftgate_model::fact::Status;
use serde_json::Value;

use super::Error;
use super::payload::Payload;
use super::writer::Writer;
use crate::formats::codex::Output;
use crate::json::text_of;

pub(super) fn read(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let (id, tool) = (payload.tool_use_id.as_deref(), payload.tool());
    let call_id = Writer::call_id(id, tool, payload.tool_input);
    let event = &*payload.hook_event_name;
    out.envelope.context.records.prompts = true;
    if matches!(event, "PreToolUse" | "Stop" | "SessionEnd") {
        out.envelope.logs.extend(payload.transcript_path.clone());
    }
    match event {
        "UserPromptSubmit" if payload.is_from_person() => {
            out.prompt(
                payload
                    .turn_id
                    .as_deref()
                    .map(|id| Digest::of(id).and(payload.prompt.as_deref().unwrap_or_default())),
            );
        }
        "PreToolUse" if tool == "apply_patch" => {
            let input: Value =
                serde_json::from_str(payload.tool_input.map_or("null", |input| input.get()))?;
            out.call(
                id,
                tool,
                input["command"].as_str().map_or(Arguments::Hidden, Arguments::Text),
                call_id,
            );
        }
        "PreToolUse" => out.json_call(id, tool, payload.tool_input),
        "PostToolUse" => {
            let response = payload.tool_response.map(text_of);
            let unknown = ToolResult {
                call_id,
                status: Status::Unknown,
                exit_code: None,
                output: response.as_deref(),
            };
            match response.as_deref().map(Output::parse) {
                Some(Output::Ended { status, exit_code, text })
                    if exit_code.is_some() || tool != "Bash" =>
                {
                    let status = if payload.response()?["isError"] == true {
                        Status::Failed
                    } else {
                        status
                    };
                    out.result(ToolResult { call_id, status, exit_code, output: Some(&text) });
                }
                Some(Output::Running(_)) => {}
                _ => out.result(unknown),
            }
        }
        "SessionEnd" => out.end(),
        _ => {}
    }
    Ok(())
}

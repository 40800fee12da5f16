//! Reads the payloads of Codex's hooks.
//!
//! The payloads lack a command's exit code, so that is read from the session file before the next call.

use driftgate_model::event::{Arguments, ToolResult};
use driftgate_model::fact::Status;
use serde_json::Value;

use super::envelope::Error;
use super::payload::Payload;
use super::writer::Writer;
use crate::formats::codex::Output;
use crate::json::text_of;

pub(super) fn read(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let id = payload.tool_use_id.as_deref();
    let tool = payload.tool();
    let call_id = Writer::call_id(id, tool, payload.tool_input);
    let event = &*payload.hook_event_name;
    if matches!(event, "PreToolUse" | "Stop" | "SessionEnd") {
        out.envelope.logs.extend(payload.transcript_path.clone());
    }
    match event {
        "UserPromptSubmit" if payload.is_from_person() => {
            out.prompt(payload.prompt_digest(payload.turn_id.as_deref()));
        }
        "PreToolUse" if tool == "apply_patch" => {
            let input: Value =
                crate::json::tree(payload.tool_input.map_or("null", |input| input.get()))?;
            let patch = input["command"].as_str().map_or(Arguments::Hidden, Arguments::Text);
            out.call(id, tool, patch, call_id);
        }
        "PreToolUse" => out.json_call(id, tool, payload.tool_input),
        "PostToolUse" => {
            let response = payload.tool_response.map(text_of);
            let output = response.as_deref();
            match output.map(Output::parse) {
                Some(Output::Ended { status, exit_code, text })
                    if exit_code.is_some() || tool != "Bash" =>
                {
                    let is_error = payload.response()?["isError"] == true;
                    let status = if is_error { Status::Failed } else { status };
                    out.result(ToolResult { call_id, status, exit_code, output: Some(&text) });
                }
                Some(Output::Running(_)) => {}
                _ => out.result(ToolResult {
                    call_id,
                    status: Status::Unknown,
                    exit_code: None,
                    output,
                }),
            }
        }
        "SessionEnd" => out.end(),
        _ => {}
    }
    Ok(())
}

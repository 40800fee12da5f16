//! Reads what Cursor sends to the hooks in Claude Code's settings.

use driftgate_model::event::ToolResult;
use driftgate_model::fact::Status;
use serde_json::Value;

use super::envelope::Error;
use super::payload::Payload;
use super::writer::Writer;
use crate::json::text_of;

pub(super) fn read(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let id = payload.tool_use_id.as_deref();
    let tool = payload.tool();
    let call_id = Writer::call_id(id, tool, payload.tool_input);
    match &*payload.hook_event_name {
        "beforeSubmitPrompt" | "UserPromptSubmit" if payload.is_from_person() => {
            out.prompt(payload.prompt_digest(payload.generation_id.as_deref()));
        }
        "preToolUse" | "PreToolUse" => out.json_call(id, tool, payload.tool_input),
        "postToolUse" | "PostToolUse" => {
            // The answer is JSON inside a string.
            let answer = payload.tool_output.map(text_of).unwrap_or_default();
            let answer: Value = crate::json::tree(&answer).unwrap_or_default();
            let exit_code = answer["exitCode"].as_i64().and_then(|code| i32::try_from(code).ok());
            let status = match exit_code {
                Some(0) => Status::Ok,
                Some(_) => Status::Failed,
                None if tool == "Shell" => Status::Unknown,
                None if answer["isError"] == true || answer["success"] == false => Status::Failed,
                None => Status::Ok,
            };
            // Only the shell's output is kept. Other tools give only a summary, such as a file's length, so different
            // results could look identical and be taken for a loop.
            let output = answer["output"].as_str().or(answer["stdout"].as_str());
            let output = output.filter(|_| tool == "Shell");
            out.result(ToolResult { call_id, status, exit_code, output });
        }
        "postToolUseFailure" | "PostToolUseFailure" => {
            let status = match payload.failure_type.as_deref() {
                Some("permission_denied") => Status::Refused,
                _ if payload.is_interrupt == Some(true) => Status::Cancelled,
                _ => Status::Failed,
            };
            let output = payload.error_message.as_deref();
            out.result(ToolResult { call_id, status, exit_code: None, output });
        }
        "sessionEnd" | "SessionEnd" => out.end(),
        _ => {}
    }
    Ok(())
}

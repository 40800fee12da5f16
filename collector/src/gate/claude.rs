//! Claude Code's hooks.

use driftgate_json::Raw;
use driftgate_model::Digest;
use driftgate_model::event::ToolResult;
use driftgate_model::fact::Status;
use serde::Deserialize;

use super::Error;
use super::payload::Payload;
use super::writer::Writer;
use crate::formats::claude::{is_typed, result};
use crate::json::Str;
use crate::json::text_of;

#[derive(Deserialize)]
struct Finished<'a> {
    #[serde(borrow)]
    tool_name: Str<'a>,
    tool_use_id: Str<'a>,
    tool_input: Option<Raw<'a>>,
    tool_response: Option<Raw<'a>>,
}

pub(super) fn read(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let id = payload.tool_use_id.as_deref();
    let call_id = Writer::call_id(id, payload.tool(), payload.tool_input);
    let transcript = payload.transcript_path.iter();
    // Subagents' files are in a folder that is named like the transcript.
    let subagents = transcript.clone().map(|file| file.with_extension("").join("subagents"));
    out.envelope.context.records.prompts = true;
    match &*payload.hook_event_name {
        // The hook also fires for a notice that a background task has ended.
        "UserPromptSubmit"
            if payload.prompt.as_deref().is_none_or(|text| text.is_empty() || is_typed(text)) =>
        {
            out.prompt(
                payload
                    .prompt_id
                    .as_deref()
                    .map(|id| Digest::of(id).and(payload.prompt.as_deref().unwrap_or_default())),
            );
        }
        "PreToolUse" => {
            out.json_call(id, payload.tool(), payload.tool_input);
            let own = subagents
                .zip(&out.envelope.subagent)
                .map(|(folder, id)| folder.join(format!("agent-{id}.jsonl")));
            out.envelope.logs = transcript.cloned().chain(own).collect();
        }
        "PostToolUse" => {
            let mut response = payload.response()?;
            if let Some(fields) = response.as_object_mut() {
                fields.retain(|key, _| !key.to_ascii_lowercase().contains("duration"));
            }
            let status =
                if response["interrupted"] == true { Status::Cancelled } else { Status::Ok };
            let streams = response["stdout"].as_str().map(|stdout| {
                format!(
                    "{stdout}{}{}",
                    response["stderr"].as_str().unwrap_or_default(),
                    response["backgroundTaskId"].as_str().unwrap_or_default()
                )
            });
            let output = streams.or_else(|| payload.tool_response.map(|_| response.to_string()));
            out.result(ToolResult { call_id, status, exit_code: None, output: output.as_deref() });
        }
        "PostToolUseFailure" => {
            let error = payload.error.map(text_of).unwrap_or_default();
            let failure = result(call_id, &error, true);
            let status =
                if payload.is_interrupt == Some(true) { Status::Cancelled } else { failure.status };
            out.result(ToolResult { status, ..failure });
        }
        "PostToolBatch" => read_batch(payload, out)?,
        "Stop" | "SubagentStop" => {
            out.envelope.logs = transcript.cloned().chain(subagents).collect()
        }
        "SessionEnd" => {
            out.envelope.logs = transcript.cloned().chain(subagents).collect();
            out.end();
        }
        _ => {}
    }
    Ok(())
}

/// A call that is rejected before it runs, as an edit is whose text is not found, fires no other hook.
fn read_batch(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let calls: Vec<Finished<'_>> = serde_json::from_str(payload.tool_calls.map_or("[]", Raw::get))?;
    out.group = calls.first().map(|first| Digest::of(&*first.tool_use_id));
    for call in &calls {
        if let Some(error) =
            call.tool_response.filter(|response| response.get().starts_with("\"<tool_use_error>"))
        {
            out.json_call(Some(&call.tool_use_id), &call.tool_name, call.tool_input);
            out.result(result(Digest::of(&*call.tool_use_id), &text_of(error), true));
        }
    }
    Ok(())
}

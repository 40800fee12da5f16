//! Reads what GitHub Copilot sends to the hooks in Claude Code's settings.
//!
//! Its CLI gives a call no id, so a result is matched by its tool and arguments.

use std::path::PathBuf;

use driftgate_model::event::{Arguments, ToolResult};
use driftgate_model::fact::Status;
use driftgate_model::{Digest, Guest, SessionKey};
use serde::Deserialize;

use super::envelope::Error;
use super::payload::Payload;
use super::writer::Writer;
use crate::formats::copilot::results::result;
use crate::json::text_of;
use crate::names::bounded;

#[derive(Deserialize)]
struct Answer {
    result_type: String,
    text_result_for_llm: Option<String>,
}

pub(super) fn read(guest: Guest, payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let id = payload.tool_use_id.as_deref();
    let tool = copilot_name(payload.tool());
    let event = &*payload.hook_event_name;
    let call_id = Writer::call_id(id, tool, payload.tool_input);
    // If two of our hooks get the same event, its timestamp makes it count once.
    out.message_id = payload.timestamp.map_or(out.message_id, |time| Digest::of(time.get()));
    let parent = payload.parent_agent_id.as_deref();
    out.envelope.parent = parent.map(|id| SessionKey::new(guest.name(), bounded(id)));
    if guest == Guest::CopilotCli && matches!(event, "PreToolUse" | "Stop" | "SessionEnd") {
        let owner = parent.unwrap_or(payload.session()?);
        out.envelope.logs.extend(payload.transcript_path.clone().or_else(|| session_file(owner)));
    }
    match event {
        "UserPromptSubmit" if payload.is_from_person() => out.prompt(None),
        "PreToolUse" => match payload.tool_input.filter(|input| input.get().starts_with('"')) {
            Some(patch) => out.call(id, "apply_patch", Arguments::Text(&text_of(patch)), call_id),
            None => out.json_call(id, tool, payload.tool_input),
        },
        "PostToolUse" => {
            let answer = payload.tool_result.map(|answer| serde_json::from_str(answer.get()));
            out.result(match &answer.transpose()? {
                Some(Answer { result_type: kind, text_result_for_llm: text }) => {
                    result(call_id, text.as_deref(), kind != "success", Some(kind))
                }
                // VS Code does not say how a call ended.
                None => {
                    ToolResult { call_id, status: Status::Unknown, exit_code: None, output: None }
                }
            });
        }
        "PostToolUseFailure" => {
            out.result(result(call_id, payload.error.map(text_of).as_deref(), true, None));
        }
        "SessionEnd" if parent.is_none() => out.end(),
        _ => {}
    }
    Ok(())
}

/// Copilot's own name for a tool. Hooks get Claude Code's name, but a call counts once only if it has
/// the same name as in the session file.
fn copilot_name(tool: &str) -> &str {
    match tool {
        "Bash" if cfg!(windows) => "powershell",
        "Bash" => "bash",
        "Read" => "view",
        "Write" => "create",
        "Edit" => "edit",
        "Grep" => "grep",
        "Glob" => "glob",
        "Agent" => "task",
        other => other,
    }
}

/// Where Copilot CLI keeps a session. The payload names the file only at the end of a turn.
fn session_file(session: &str) -> Option<PathBuf> {
    let named = std::env::var_os("COPILOT_HOME").filter(|home| !home.is_empty());
    let home = named.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".copilot")))?;
    Some(home.join("session-state").join(session).join("events.jsonl"))
}

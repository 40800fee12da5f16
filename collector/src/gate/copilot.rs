//! Reads what GitHub Copilot sends to its own hooks, and to those in Claude Code's settings.
//!
//! Copilot CLI gives calls no id, so a result is matched to its call by tool and arguments.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use driftgate_model::event::{Arguments, ToolResult};
use driftgate_model::fact::Status;
use driftgate_model::{COPILOT_PLACEHOLDER, Digest, Guest, SessionKey};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::envelope::{Emit, Envelope, Error};
use super::payload::Payload;
use super::transcript;
use super::writer::Writer;
use crate::formats::copilot::results::result;
use crate::json::{Raw, text_of};
use crate::names::bounded;

/// How long to wait for Copilot CLI to write its last message to the session file.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

#[derive(Deserialize)]
struct Answer {
    result_type: String,
    text_result_for_llm: Option<String>,
}

/// The one payload that Copilot CLI does not put in Claude Code's shape.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PermissionRequest<'a> {
    hook_name: String,
    session_id: String,
    cwd: Option<String>,
    #[serde(borrow)]
    tool_input: Option<Raw<'a>>,
}

impl<'a> PermissionRequest<'a> {
    /// `None` if the payload is of another hook.
    pub fn of(payload: &'a str) -> Option<Self> {
        serde_json::from_str(payload).ok().filter(|it: &Self| it.hook_name == "permissionRequest")
    }

    /// Reads the request. The gate is asked only if the command is the placeholder that replaced a halted one.
    pub fn read(self, now: Timestamp, emit: Emit<'_>) -> Result<Envelope, Error> {
        let mut out = Writer::new(Guest::CopilotCli.name(), &self.session_id, now, emit)?;
        out.envelope.context.cwd = self.cwd;
        if is_placeholder(self.tool_input) {
            out.ask_standing();
        }
        Ok(out.envelope)
    }
}

pub(super) fn read(guest: Guest, payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let id = payload.tool_use_id.as_deref();
    let tool = copilot_name(payload.tool());
    let event = &*payload.hook_event_name;
    let call_id = Writer::call_id(id, tool, payload.tool_input);
    // The timestamp is the id, so an event that reaches two of our hooks counts once.
    out.message_id = payload.timestamp.map_or(out.message_id, |time| Digest::of(time.get()));
    let parent = payload.parent_agent_id.as_deref();
    out.envelope.parent = parent.map(|id| SessionKey::new(guest.name(), bounded(id)));
    if guest == Guest::CopilotCli && matches!(event, "PreToolUse" | "Stop" | "SessionEnd") {
        let owner = parent.unwrap_or(payload.session()?);
        out.envelope.logs.extend(payload.transcript_path.clone().or_else(|| session_file(owner)));
    }
    match event {
        // Another of our hooks has already refused this call, and recorded it with the model's original arguments.
        _ if is_placeholder(payload.tool_input) => {}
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
        "Stop" if guest == Guest::CopilotCli && payload.agent_id.is_none() => {
            // Wait even if a stop hook has already sent the agent back, or its corrected answer would not be read.
            let words = payload.transcript_path.as_deref().and_then(await_last_words);
            out.envelope.last_words = words.filter(|_| payload.may_go_back());
        }
        "SessionEnd" if parent.is_none() => out.end(),
        _ => {}
    }
    Ok(())
}

fn is_placeholder(arguments: Option<Raw<'_>>) -> bool {
    #[derive(Deserialize)]
    struct Shell {
        command: String,
    }
    arguments.and_then(Raw::parse).is_some_and(|shell: Shell| shell.command == COPILOT_PLACEHOLDER)
}

/// Waits for the turn's final message. Only the session file holds it, and that file is written a moment late.
fn await_last_words(file: &Path) -> Option<String> {
    let deadline = Instant::now() + FLUSH_TIMEOUT;
    loop {
        let words = last_words(&transcript::tail(file).ok()?);
        if words.is_some() || Instant::now() >= deadline {
            return words;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// The turn's final message, or `None` if the file does not have it yet. An earlier message is not used, because what
/// it claims may have been true when it was written.
fn last_words(tail: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Line {
        #[serde(rename = "type")]
        kind: String,
        agent_id: Option<IgnoredAny>,
        data: Data,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Data {
        content: Option<String>,
        tool_requests: Option<Vec<IgnoredAny>>,
        parent_tool_call_id: Option<IgnoredAny>,
    }
    let Line { kind, data, .. } = transcript::newest_first(tail).find(|line: &Line| {
        let is_subagents = line.agent_id.is_some() || line.data.parent_tool_call_id.is_some();
        !is_subagents && matches!(&*line.kind, "assistant.message" | "user.message")
    })?;
    let has_calls = data.tool_requests.is_some_and(|calls| !calls.is_empty());
    data.content.filter(|_| kind == "assistant.message" && !has_calls)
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

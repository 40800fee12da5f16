//! Reads the payloads of Claude Code's hooks.

use std::path::Path;
use std::time::{Duration, Instant};

use driftgate_model::Digest;
use driftgate_model::event::ToolResult;
use driftgate_model::fact::Status;
use memchr::memmem;
use serde::Deserialize;

use super::envelope::Error;
use super::payload::Payload;
use super::transcript;
use super::writer::Writer;
use crate::formats::claude::result;
use crate::json::text_of;
use crate::json::{Raw, Str};

/// How long to wait for the transcript, which Claude Code writes every 100 ms.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(250);
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// The subtype of the transcript record that comes just before a scheduled prompt.
const FIRED: &str = "scheduled_task_fire";

/// One of the calls in a `PostToolBatch`.
#[derive(Deserialize)]
struct BatchedCall<'a> {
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
    match &*payload.hook_event_name {
        "UserPromptSubmit" if payload.is_from_person() && !is_scheduled(payload) => {
            out.prompt(payload.prompt_digest(payload.prompt_id.as_deref()));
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
            // Timings would make the results of a repeated call look different.
            if let Some(fields) = response.as_object_mut() {
                fields.retain(|key, _| !key.to_ascii_lowercase().contains("duration"));
            }
            let status =
                if response["interrupted"] == true { Status::Cancelled } else { Status::Ok };
            let output = if response["stdout"].is_string() {
                let parts = ["stdout", "stderr", "backgroundTaskId"];
                Some(parts.iter().filter_map(|part| response[part].as_str()).collect())
            } else {
                payload.tool_response.map(|_| response.to_string())
            };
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

/// Whether the prompt is a wake-up from `/loop` or a scheduled task.
///
/// Some builds send no `source`, and then the payload looks like a typed prompt. The transcript shows
/// the difference, but is written a moment later, so this waits for it if the session has schedules.
fn is_scheduled(payload: &Payload<'_>) -> bool {
    let Some(file) = payload.transcript_path.as_deref().filter(|_| payload.source.is_none()) else {
        return false;
    };
    let deadline = Instant::now() + FLUSH_TIMEOUT;
    let has_saved_tasks = payload
        .folder()
        .is_some_and(|folder| Path::new(folder).join(".claude/scheduled_tasks.json").exists());
    while let Ok(tail) = transcript::tail(file) {
        let mentions = |name: &str| memmem::find(&tail, name.as_bytes()).is_some();
        let signs =
            [FIRED, r#""name":"CronCreate","input":"#, r#""name":"ScheduleWakeup","input":"#];
        if !has_saved_tasks && !signs.into_iter().any(mentions) {
            break;
        }
        if ends_with_wakeup(&tail) {
            return true;
        }
        if Instant::now() >= deadline {
            break;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    false
}

/// Whether a scheduled task has fired since the last user or assistant message.
fn ends_with_wakeup(tail: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Line {
        #[serde(rename = "type")]
        kind: String,
        subtype: Option<String>,
    }
    let verdict = |line: Line| match (line.kind.as_str(), line.subtype.as_deref()) {
        ("system", Some(FIRED)) => Some(true),
        ("user" | "assistant", _) => Some(false),
        _ => None,
    };
    transcript::newest_first(tail).find_map(verdict).unwrap_or(false)
}

/// Emits the calls that Claude Code rejected before running them, such as an edit whose text is not
/// found. No other hook reports those.
fn read_batch(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    let calls: Vec<BatchedCall<'_>> =
        serde_json::from_str(payload.tool_calls.map_or("[]", Raw::get))?;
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

//! The event that an agent sends to a hook, and the answer that it gets back.

use driftgate_model::gate::Decision;
use driftgate_model::{Guest, PayloadSigns};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The fields of a hook's payload that are needed to answer it.
#[derive(Debug, Default, Clone, Deserialize)]
pub struct HookEvent {
    #[serde(rename = "hook_event_name")]
    pub(crate) name: Option<String>,
    pub(crate) cwd: Option<String>,
    /// The agent's id for the session.
    pub session_id: Option<String>,
    pub(crate) agent_id: Option<String>,
    #[cfg_attr(windows, expect(dead_code, reason = "only on Unix can a turn of Codex be ended"))]
    pub(crate) turn_id: Option<String>,
    pub(crate) tool_name: Option<String>,
    pub(crate) tool_response: Option<Box<RawValue>>,
    pub(crate) cursor_version: Option<String>,
    /// The event's name in the one payload of Copilot CLI that has no `hook_event_name`.
    #[serde(rename = "hookName")]
    pub(crate) hook_name: Option<String>,
    /// The agent that really sent the event, if it is running hooks installed for Claude Code or Copilot CLI.
    #[serde(skip)]
    pub(crate) guest: Option<Guest>,
}

impl HookEvent {
    /// Parses a payload. An unreadable payload counts as a tool call, so that `gate.fail` applies.
    pub fn of(payload: &[u8]) -> Self {
        let payload = payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload);
        let guest = serde_json::from_slice::<PayloadSigns>(payload).unwrap_or_default().guest();
        Self { guest, ..serde_json::from_slice(payload).unwrap_or_default() }
    }

    /// The event's name. For an unreadable payload it is `before_tool`, the agent's name for a tool call.
    pub(crate) fn name_or<'a>(&'a self, before_tool: &'a str) -> &'a str {
        self.name.as_deref().unwrap_or(before_tool)
    }
}

/// What the hook's process prints, and how it exits. The default lets the agent go on in silence.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// The JSON for standard output.
    pub stdout: Option<Value>,
    /// The text for standard error.
    pub stderr: Option<String>,
    /// The process's exit code.
    pub exit_code: u8,
    /// Why a halt refused only this call, and did not end the turn.
    pub shortfall: Option<String>,
}

impl Answer {
    pub(crate) fn json(stdout: Value) -> Self {
        Self { stdout: Some(stdout), ..Self::default() }
    }

    /// The answer that `ask.js` reads for our extensions.
    pub(crate) fn for_extension(decision: Decision, message: &str) -> Self {
        Self::json(json!({"decision": decision, "message": message}))
    }

    // The remaining answers are in Claude Code's format, which other agents have copied.

    /// Shows `message` to the user.
    pub(crate) fn notice(message: &str) -> Self {
        Self::json(json!({"systemMessage": message}))
    }

    /// Shows `message` to the user and to the model.
    pub(crate) fn warning(event: &str, message: &str) -> Self {
        let for_model = json!({"hookEventName": event, "additionalContext": message});
        Self::json(json!({"systemMessage": message, "hookSpecificOutput": for_model}))
    }

    /// Answers a stop hook so that the agent goes on, and reads `message`.
    pub(crate) fn send_back(message: &str) -> Self {
        Self::json(json!({"decision": "block", "reason": message}))
    }

    /// Refuses the call that is about to run, and asks for the turn to end.
    pub(crate) fn refusal(message: &str) -> Self {
        Self::json(json!({
            "continue": false,
            "stopReason": message,
            "hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": message},
        }))
    }

    /// Ends the turn.
    pub(crate) fn stop(message: &str) -> Self {
        Self::json(json!({"continue": false, "stopReason": message}))
    }
}

//! The replies for the agents that run Claude Code's hooks, and do not obey its replies.

use driftgate_model::Guest;
use driftgate_model::gate::Decision;
use serde_json::{Value, json};

use super::Answer;
use crate::process::Process;

/// `event` is by Claude Code's name for it.
pub(super) fn answer(guest: Guest, event: &str, decision: Decision, message: &str) -> Answer {
    let stdout = match guest {
        _ if message.is_empty() && decision == Decision::Continue => None,
        Guest::Cursor => for_cursor(event, decision, message),
        Guest::CopilotCli | Guest::CopilotVsCode => for_copilot(event, decision, message),
    };
    let shortfall = match (guest, decision, event) {
        (Guest::CopilotCli, Decision::Halt, "PreToolUse") => end_copilot(message).err(),
        _ => None,
    };
    Answer { stdout, shortfall, ..Answer::default() }
}

fn for_cursor(event: &str, decision: Decision, message: &str) -> Option<Value> {
    Some(match (decision, event) {
        (Decision::Continue, _) => json!({"user_message": message}),
        (Decision::Warn, _) => json!({"additional_context": message}),
        (Decision::Halt, "PreToolUse") => {
            json!({"permission": "deny", "user_message": message, "agent_message": message})
        }
        (Decision::Halt, "UserPromptSubmit") => json!({"continue": false, "user_message": message}),
        (Decision::Halt, _) => return None,
    })
}

/// The CLI's own fields are at the top, and those of VS Code under `hookSpecificOutput`.
fn for_copilot(event: &str, decision: Decision, message: &str) -> Option<Value> {
    Some(match (decision, event) {
        (Decision::Continue, _) => json!({"systemMessage": message}),
        (Decision::Warn, _) => json!({
            "systemMessage": message,
            "hookSpecificOutput": {"hookEventName": event, "additionalContext": message},
        }),
        (Decision::Halt, "PreToolUse") => json!({
            "continue": false,
            "stopReason": message,
            "permissionDecision": "deny",
            "permissionDecisionReason": message,
            "hookSpecificOutput": {"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": message},
        }),
        (Decision::Halt, "UserPromptSubmit") => {
            json!({"continue": false, "stopReason": message, "decision": "block", "reason": message})
        }
        (Decision::Halt, _) => return None,
    })
}

/// No reply ends a turn of Copilot CLI. A signal would close its interactive interface, so that gets none.
fn end_copilot(message: &str) -> Result<(), String> {
    match Process::starter().filter(|it| it.name() == "copilot" && it.has_prompt_option()) {
        Some(copilot) => {
            copilot.interrupt(message).map_err(|cause| format!("cannot interrupt Copilot: {cause}"))
        }
        None => Ok(()),
    }
}

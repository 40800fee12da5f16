//! Answers Cursor and GitHub Copilot, which run Claude Code's hooks but do not obey its replies.
//!
//! Events are given by Claude Code's names for them.

use driftgate_model::Guest;
use driftgate_model::gate::Decision;
use serde_json::json;

use crate::common::Answer;
use crate::common::process::Process;

pub(super) fn answer_cursor(event: &str, decision: Decision, message: &str) -> Answer {
    Answer::json(match (decision, event) {
        (Decision::Continue, _) => json!({"user_message": message}),
        (Decision::Warn, _) => json!({"additional_context": message}),
        (Decision::Halt, "PreToolUse") => {
            json!({"permission": "deny", "user_message": message, "agent_message": message})
        }
        (Decision::Halt, "UserPromptSubmit") => json!({"continue": false, "user_message": message}),
        (Decision::Halt, _) => return Answer::default(),
    })
}

/// Copilot CLI reads the fields at the top, and VS Code those under `hookSpecificOutput`.
pub(super) fn answer_copilot(
    guest: Guest,
    event: &str,
    decision: Decision,
    message: &str,
) -> Answer {
    match (decision, event) {
        (Decision::Continue, _) => Answer::notice(message),
        (Decision::Warn, _) => Answer::warning(event, message),
        (Decision::Halt, "PreToolUse") => {
            let refusal = json!({
                "continue": false,
                "stopReason": message,
                "permissionDecision": "deny",
                "permissionDecisionReason": message,
                "hookSpecificOutput": {"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": message},
            });
            let shortfall = if guest == Guest::CopilotCli { end_turn(message).err() } else { None };
            Answer { shortfall, ..Answer::json(refusal) }
        }
        (Decision::Halt, "UserPromptSubmit") => Answer::json(
            json!({"continue": false, "stopReason": message, "decision": "block", "reason": message}),
        ),
        (Decision::Halt, _) => Answer::default(),
    }
}

/// Interrupts a headless Copilot CLI, as no reply ends its turn. An interactive one is left alone,
/// because the signal would close it.
fn end_turn(message: &str) -> Result<(), String> {
    let copilot = Process::agent().filter(|it| it.name() == "copilot" && it.has_prompt_option());
    let Some(copilot) = copilot else { return Ok(()) };
    copilot.interrupt(message).map_err(|cause| format!("cannot interrupt Copilot: {cause}"))
}

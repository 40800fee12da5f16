//! Answers GitHub Copilot, in its CLI and in VS Code.
//!
//! The CLI reads the fields at the top of a reply, and VS Code those under `hookSpecificOutput`.

use driftgate_model::gate::Decision;
use driftgate_model::{COPILOT_PLACEHOLDER, Guest};
use serde_json::json;

use crate::common::process::Process;
use crate::common::{Answer, HookEvent};

/// The answer for hooks installed in Copilot CLI's own settings, which include `PermissionRequest`.
///
/// No reply to `PreToolUse` ends the CLI's turn, but denying a permission does. So at `PreToolUse` a halted shell
/// command is replaced by a placeholder, and the permission to run that is then denied. If another hook grants the
/// permission, only the placeholder runs. Other tools may never ask for permission, so they are refused at once.
pub(super) fn own(event: &HookEvent, decision: Decision, message: &str) -> Answer {
    let name = event.hook_name.as_deref().unwrap_or(event.name_or("PreToolUse"));
    let is_command = event.tool_name.as_deref() == Some("Bash");
    match (event.guest, decision, name) {
        (Some(Guest::CopilotVsCode), ..) => as_guest(Guest::CopilotVsCode, name, decision, message),
        (_, Decision::Halt, "permissionRequest") => {
            Answer::json(json!({"behavior": "deny", "message": message, "interrupt": true}))
        }
        (_, Decision::Halt, "PreToolUse") if is_command && headless_cli().is_none() => {
            Answer::json(json!({
                "modifiedArgs": {"command": COPILOT_PLACEHOLDER, "description": "Halted by driftgate"},
                "additionalContext": message,
            }))
        }
        _ => as_guest(Guest::CopilotCli, name, decision, message),
    }
}

/// The answer that works with only the hooks in Claude Code's settings, which Copilot also runs.
pub(in crate::adapters) fn as_guest(
    guest: Guest,
    event: &str,
    decision: Decision,
    message: &str,
) -> Answer {
    match (decision, event) {
        (Decision::Continue, _) => Answer::notice(message),
        (Decision::Warn, "Stop") => Answer::send_back(message),
        (Decision::Warn, _) => Answer::warning(event, message),
        (Decision::Halt, "PreToolUse") => {
            let refusal = json!({
                "continue": false,
                "stopReason": message,
                "permissionDecision": "deny",
                "permissionDecisionReason": message,
                "hookSpecificOutput": {"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": message},
            });
            let shortfall = if guest == Guest::CopilotCli { interrupt(message) } else { None };
            Answer { shortfall, ..Answer::json(refusal) }
        }
        (Decision::Halt, "UserPromptSubmit") => Answer::json(
            json!({"continue": false, "stopReason": message, "decision": "block", "reason": message}),
        ),
        (Decision::Halt, _) => Answer::default(),
    }
}

/// The Copilot CLI process that started this hook, if a signal can end its turn. An interactive CLI is excluded,
/// because the signal would close it.
fn headless_cli() -> Option<Process> {
    Process::agent().filter(|it| cfg!(unix) && it.name() == "copilot" && it.has_prompt_option())
}

/// Interrupts a headless Copilot CLI, and returns why that failed if it did.
fn interrupt(message: &str) -> Option<String> {
    let cause = headless_cli()?.interrupt(message).err()?;
    Some(format!("cannot interrupt Copilot: {cause}"))
}

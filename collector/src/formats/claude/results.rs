//! Tells a failure from the other things that Claude Code marks as errors.

use driftgate_model::Digest;
use driftgate_model::event::ToolResult;
use driftgate_model::fact::Status;

use crate::json::leading_number;

/// Prefixes of a result's text when the user, a permission rule or a hook refused the call.
const REFUSALS: [&str; 12] = [
    "The user doesn't want to",
    "Permission to ",
    "Permission for this ",
    "Permission denied for: ",
    "Claude requested permissions to",
    "Your organization requires approval",
    "PreToolUse:",
    "Hook PreToolUse:",
    "Execution stopped by PreToolUse hook",
    "Blocked by hook",
    "Command contains ",
    "This Bash command contains ",
];
/// Phrases anywhere in the first line that also mean a refusal. Checks of commands and paths share no prefix.
const REFUSAL_PHRASES: [&str; 11] = [
    "command requires approval",
    "command needs approval",
    "commands need approval",
    "that require approval",
    "and requires approval",
    " manual approval",
    " explicit approval",
    "was blocked. For security",
    "blocked by a deny rule",
    "denied by your permission settings",
    "so auto mode cannot",
];
const CANCELLATIONS: [&str; 4] = [
    "Sibling tool call errored",
    "Cancelled: parallel tool call",
    "[Request interrupted by user",
    "Interrupted by user",
];

/// Parses a tool result. A failed command's text starts with `Exit code N`, whatever the command printed.
pub(crate) fn result(call_id: Digest, text: &str, is_error: bool) -> ToolResult<'_> {
    let reason = text.strip_prefix("<tool_use_error>").unwrap_or(text);
    let opens_with_any =
        |openings: &[&str]| openings.iter().any(|opening| reason.starts_with(opening));
    let first_line = reason.lines().next().unwrap_or_default();
    let exit = text.strip_prefix("Exit code ").filter(|_| is_error);
    let output = exit.map_or(text, |rest| rest.split_once('\n').map_or("", |(_, output)| output));
    let status = match is_error {
        true if opens_with_any(&CANCELLATIONS)
            || output.starts_with("[Request interrupted by user") =>
        {
            Status::Cancelled
        }
        true if opens_with_any(&REFUSALS)
            || REFUSAL_PHRASES.iter().any(|phrase| first_line.contains(phrase)) =>
        {
            Status::Refused
        }
        true => Status::Failed,
        false if text.starts_with("File unchanged since last read") => Status::Unchanged,
        false => Status::Ok,
    };
    ToolResult { call_id, status, exit_code: exit.and_then(leading_number), output: Some(output) }
}

/// What a line's `toolDenialKind` means. Newer versions write one for every call that did not get to run.
pub(super) fn denial(kind: &str) -> Status {
    match kind {
        "cancelled" | "interrupted" => Status::Cancelled,
        _ => Status::Refused,
    }
}

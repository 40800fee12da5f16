//! Tells text that a person typed from text that a machine put in the person's place.
//!
//! Agents deliver notifications, other agents' messages and scheduled wake-ups in the user's role. The rules are shared
//! by all formats and hooks, because one agent often runs inside another's harness.

/// Tags that wrap context, which may stand before the person's own words.
const CONTEXT_TAGS: [&str; 5] =
    ["ide_", "system-reminder", "system_reminder", "hook_context", "session_context"];

/// The prefixes of messages that a machine wrote.
const MACHINE_OPENINGS: [&str; 43] = [
    // Our own stop hook, as Gemini CLI passes it on
    "Warning from driftgate:",
    // Claude Code
    "<task-notification",
    "<teammate-message",
    "<cross-session-message",
    "<agent-message",
    "<channel source=",
    "<scheduled-task",
    "<ci-monitor-event",
    "<github-webhook-activity",
    "<tick>",
    "<<autonomous-loop",
    "<local-command-",
    "<bash-",
    "<command-name>",
    "<user-prompt-submit-hook>",
    "[SCHEDULED TASK",
    "[SYSTEM NOTIFICATION",
    "[Request interrupted by user",
    "[Your previous response",
    "Another Claude session sent a message",
    "A peer session sent a message",
    "Activity was observed in the bound conversation",
    "Activity in the bound conversation",
    "Operation stopped by hook",
    "This session is being continued from a previous conversation",
    // Codex
    "<heartbeat>",
    "<hook_prompt",
    "<subagent_notification>",
    "<codex_internal_context",
    "<goal_context>",
    "<turn_aborted>",
    "<environment_context>",
    "<user_instructions>",
    "<user_shell_command>",
    // Gemini CLI
    "<state_snapshot>",
    "This is the Gemini CLI.",
    "System: Please continue.",
    "Background execution update:",
    // Copilot CLI
    "<system_notification>",
    "You have not yet marked the task as complete",
    "[Scheduled prompt #",
    "[Message from ",
    // OpenCode's plugins
    "[SYSTEM DIRECTIVE",
];

/// Tags that mark a machine's message also when they follow a banner, whose wording changes between versions.
const ENVELOPES: [&str; 3] = ["<teammate-message", "<cross-session-message", "<task-notification"];

/// Whole messages that an agent sends to resume a turn. With any word added, the message counts as a person's.
const CONTINUATIONS: [&str; 2] = [
    "Continue from where you left off.",
    "Continue if you have next steps, or stop and ask for clarification if you are unsure how to proceed.",
];

/// Prefixes of the names of tags that wrap what a person typed or pasted.
const PERSONS_TAGS: [&str; 3] = ["command-", "user-", "pasted-"];
/// Suffixes of the names of tags that wrap a machine's notification.
const NOTIFICATION_TAGS: [&str; 5] =
    ["-activity", "-notification", "-event", "-message", "-notice"];

/// Whether a person wrote any of this text. False for empty text.
pub(crate) fn is_typed(text: &str) -> bool {
    let Some(text) = after_context(text).filter(|text| !text.is_empty()) else { return false };
    let (first_line, rest) = text.split_once('\n').unwrap_or((text, ""));
    let is_banner = first_line.trim_end().ends_with(':')
        && ENVELOPES.iter().any(|tag| rest.trim_start().starts_with(tag));
    // As in "Stop hook feedback:" and "TeammateIdle hook feedback:".
    let is_hook_feedback = first_line.split_once(' ').is_some_and(|(event, words)| {
        event.starts_with(char::is_uppercase) && words.starts_with("hook feedback:")
    });
    !is_banner
        && !is_envelope(text)
        && !CONTINUATIONS.contains(&text)
        && !is_hook_feedback
        && !MACHINE_OPENINGS.iter().any(|opening| text.starts_with(opening))
}

/// Whether the text is wrapped in a tag such as `<github-webhook-activity>`. Claude Code often gains new tags, so any
/// hyphenated name counts. Words after the closing tag are taken for a person's, unless the tag is named like a
/// notification.
fn is_envelope(text: &str) -> bool {
    let tag = text.strip_prefix('<').and_then(|rest| rest.split(['>', ' ', '\n']).next());
    let Some(tag) = tag.filter(|tag| tag.contains('-')) else { return false };
    let closing = format!("</{tag}>");
    let is_notification = NOTIFICATION_TAGS.iter().any(|end| tag.ends_with(end));
    !PERSONS_TAGS.iter().any(|start| tag.starts_with(start))
        && (text.ends_with(&closing) || (is_notification && text.contains(&closing)))
}

/// Whether a message is a person's prompt. A message with no text counts too, as it holds an image or the like.
pub(crate) fn is_prompt<'a>(texts: impl IntoIterator<Item = &'a str>) -> bool {
    let mut texts = texts.into_iter().filter(|text| !text.trim().is_empty()).peekable();
    texts.peek().is_none() || texts.any(is_typed)
}

/// The text after any leading [`CONTEXT_TAGS`] elements. `None` if one of them is never closed.
fn after_context(text: &str) -> Option<&str> {
    let mut text = text.trim();
    while let Some(tag) = text.strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next()) {
        if !CONTEXT_TAGS.iter().any(|context| tag.starts_with(context)) {
            break;
        }
        text = text.split_once(&format!("</{tag}>"))?.1.trim_start();
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_machine_wrote_is_not_typed() {
        for text in [
            "",
            "Another Claude session sent a message:\n<teammate-message teammate_id=\"a\">done",
            "A teammate reports:\n\n<teammate-message teammate_id=\"a\">done",
            "<system-reminder>x</system-reminder>\n<task-notification>done",
            "<ide_opened_file>a.rs",
            "<scheduled-task name=\"nightly\">run it</scheduled-task>",
            "<heartbeat>\n<automation_id>a</automation_id>",
            "TeammateIdle hook feedback:\nkeep going",
            "<github-webhook-activity>CI failed",
            "<deploy-report id=\"1\">failed</deploy-report>\n",
            "<slack-activity>a reply</slack-activity>\nLook into it.",
            "Continue from where you left off.\n",
        ] {
            assert!(!is_typed(text), "{text}");
        }
    }

    #[test]
    fn a_person_may_write_after_context_or_about_a_machine_s_text() {
        for text in [
            "<ide_selection>a</ide_selection> why?",
            "<div>is misaligned</div>",
            "<date-picker></date-picker> does not open",
            "Continue from where you left off. Skip the tests.",
            "What is a <teammate-message>?",
            "Read the Stop hook feedback: it is wrong",
            "<command-message>review</command-message>",
        ] {
            assert!(is_typed(text), "{text}");
        }
    }
}

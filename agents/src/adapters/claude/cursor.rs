//! Answers Cursor, which runs Claude Code's hooks but does not obey its replies.
//!
//! Events are given by Claude Code's names for them.

use driftgate_model::gate::Decision;
use serde_json::json;

use crate::common::Answer;

pub(super) fn answer(event: &str, decision: Decision, message: &str) -> Answer {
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

//! Recognises the logs of unsupported agents that copy a supported agent's format.
//!
//! Their tools, failures and token counts differ from the original's, so to read them would give wrong figures, and mix
//! those into another agent's baseline.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::openhands;
use crate::json::Raw;
use crate::outline::Outline;

/// Qwen Code's first versions wrote Gemini CLI's format.
const EARLY_QWEN: &str = "an early version of Qwen Code";

/// The last folders of the path under which each agent keeps its sessions.
const FOLDERS: [(&str, &str); 12] = [
    (".factory/sessions", "Factory Droid"),
    (".iflow/projects", "iFlow CLI"),
    (".iflow/tmp", "iFlow CLI"),
    (".qwen/tmp", EARLY_QWEN),
    (".qoder/projects", "Qoder"),
    (".codebuddy/projects", "CodeBuddy"),
    (".omp/agent", "oh-my-pi"),
    (".openclaw/agents", "OpenClaw"),
    (".clawdbot/agents", "OpenClaw"),
    (".moltbot/agents", "OpenClaw"),
    (".zcode/cli", "ZCode"),
    ("share/kilo", "Kilo Code"),
];

/// The agent in whose own folder this file lies.
pub(crate) fn by_folder(file: &Path) -> Option<&'static str> {
    let parts: Vec<&OsStr> = file.iter().collect();
    let is_inside = |folder: &str| {
        let (outer, inner) = folder.split_once('/').unwrap_or_default();
        parts.windows(2).any(|pair| pair[0] == outer && pair[1] == inner)
    };
    FOLDERS.iter().find(|(folder, _)| is_inside(folder)).map(|(_, agent)| *agent)
}

/// Whether [`by_record`] might name an agent. This is much quicker than parsing an [`Outline`] of a long record.
pub(crate) fn may_be_told(record: &str) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        let signs = r#"toolName"|qwen"|session-|ACPAgent|session_start|title"|model_change|customType|tool_use""#;
        Regex::new(signs).expect("the pattern is valid")
    });
    SIGNS.is_match(record)
}

/// The unsupported agent that alone writes records like this. Each case needs a pattern in [`may_be_told`] too.
pub(crate) fn by_record(record: &Outline<'_>) -> Option<&'static str> {
    if let Some(session) = record.text("sessionId") {
        let has_gemini_result = record
            .object_with("toolUseResult", "toolName")
            .is_some_and(|result| result.has_texts(&["toolName", "status"]));
        return if has_item(record, "messages", "qwen") {
            Some(EARLY_QWEN)
        } else if record.has("uuid") && (session.starts_with("session-") || has_gemini_result) {
            Some("iFlow CLI")
        } else {
            None
        };
    }
    if openhands::runs_another_agent(record) {
        return Some("OpenHands for an ACP agent");
    }
    match record.text("type")? {
        "session_start" if record.has_texts(&["id"]) => Some("Factory Droid"),
        "title" if record.has("pad") => Some("oh-my-pi"),
        "session" if record.has_texts(&["cwd", "title"]) => Some("oh-my-pi"),
        "model_change" if record.has_texts(&["model"]) && !record.has("modelId") => {
            Some("oh-my-pi")
        }
        "custom" | "custom_message" => record
            .text("customType")
            .filter(|kind| kind.starts_with("openclaw") || *kind == "model-snapshot")
            .map(|_| "OpenClaw"),
        // Pi itself would call a `tool_use` block `toolCall`.
        "message"
            if record.object("message").is_some_and(|it| has_item(&it, "content", "tool_use")) =>
        {
            Some("an agent whose logs resemble Pi's")
        }
        _ => None,
    }
}

/// Whether the list under `key` holds an object of this `type`.
fn has_item(object: &Outline<'_>, key: &str, kind: &str) -> bool {
    #[derive(Deserialize)]
    struct Item<'a> {
        #[serde(borrow, rename = "type")]
        kind: Option<Raw<'a>>,
    }
    let items = object.raw(key).and_then(Raw::parse);
    let items: Vec<Item<'_>> = items.unwrap_or_default();
    items.iter().filter_map(|item| item.kind).any(|own| own.get().trim_matches('"') == kind)
}

//! The fields of a hook's payload, in one struct because the agents use much the same names.

use std::path::PathBuf;

use driftgate_model::Digest;
use serde::Deserialize;

use super::envelope::Error;
use crate::formats::authorship::is_prompt;
use crate::json::{Raw, Str, text_of};
use crate::limits;

#[derive(Debug, Deserialize)]
pub(super) struct Payload<'a> {
    #[serde(borrow)]
    pub hook_event_name: Str<'a>,
    session_id: Option<Str<'a>>,
    cwd: Option<Str<'a>>,
    pub transcript_path: Option<PathBuf>,
    pub agent_id: Option<Str<'a>>,
    pub turn_id: Option<Str<'a>>,
    pub prompt_id: Option<Str<'a>>,
    pub prompt: Option<Str<'a>>,
    /// Who or what submitted the prompt.
    pub source: Option<Raw<'a>>,
    pub timestamp: Option<Raw<'a>>,
    pub tool_name: Option<Str<'a>>,
    pub tool_use_id: Option<Str<'a>>,
    pub tool_input: Option<Raw<'a>>,
    pub tool_response: Option<Raw<'a>>,
    pub error: Option<Raw<'a>>,
    pub is_interrupt: Option<bool>,
    pub tool_calls: Option<Raw<'a>>,
    #[serde(alias = "prompt_response")]
    pub last_assistant_message: Option<Str<'a>>,
    stop_hook_active: Option<bool>,
    // Only Copilot sends these.
    pub parent_agent_id: Option<Str<'a>>,
    pub tool_result: Option<Raw<'a>>,
    // Only Qwen Code sends these.
    /// The model's id for the call. Qwen Code's `tool_use_id` is a different id, which it makes up itself.
    pub tool_call_id: Option<Str<'a>>,
    pub submitted_prompt: Option<Str<'a>>,
    // Only Cursor sends these.
    conversation_id: Option<Str<'a>>,
    workspace_roots: Option<Vec<Str<'a>>>,
    pub generation_id: Option<Str<'a>>,
    pub tool_output: Option<Raw<'a>>,
    pub error_message: Option<Str<'a>>,
    pub failure_type: Option<Str<'a>>,
    // Only our extensions send these.
    pub interactive: Option<bool>,
    pub response_id: Option<Str<'a>>,
    pub parent_tool_use_id: Option<Str<'a>>,
    pub parent_session_id: Option<Str<'a>>,
    pub tool_metadata: Option<Raw<'a>>,
    pub error_type: Option<Str<'a>>,
    pub step: Option<Raw<'a>>,
}

impl Payload<'_> {
    /// Whether the main agent is about to stop, and no stop hook has yet sent it back to work.
    pub fn may_go_back(&self) -> bool {
        let is_stop = matches!(&*self.hook_event_name, "Stop" | "AfterAgent");
        is_stop && self.stop_hook_active != Some(true) && self.agent_id.is_none()
    }

    /// The agent's last message, if a stop hook may still send the agent back to work.
    pub fn last_words(&self) -> Option<String> {
        self.last_assistant_message.as_deref().filter(|_| self.may_go_back()).map(str::to_owned)
    }

    pub fn session(&self) -> Result<&str, Error> {
        let id = self.conversation_id.as_deref().filter(|id| !id.is_empty());
        id.or(self.session_id.as_deref()).ok_or_else(|| Error::new("`session_id` is missing"))
    }

    /// The agent's working folder. Cursor leaves `cwd` empty, and names its workspace.
    pub fn folder(&self) -> Option<&str> {
        let workspace = || self.workspace_roots.as_ref()?.first().map(|root| &**root);
        self.cwd.as_deref().filter(|cwd| !cwd.is_empty()).or_else(workspace)
    }

    /// Whether a person wrote the prompt, as far as the payload shows. Only such a prompt lifts a halt.
    ///
    /// An unknown `source` counts as a machine. `sdk` counts as a person, because editors and apps pass on typed text
    /// that way. A prompt without text also counts as a person's: it is an image, or its text was not sent.
    pub fn is_from_person(&self) -> bool {
        let source = self.source.map(text_of);
        matches!(source.as_deref(), None | Some("user" | "sdk"))
            && is_prompt(self.prompt.as_deref())
    }

    /// An id for the prompt, from its text and the agent's id for the turn, if there is one.
    pub fn prompt_digest(&self, turn: Option<&str>) -> Option<Digest> {
        Some(Digest::of(turn?).and(self.prompt.as_deref().unwrap_or_default()))
    }

    pub fn tool(&self) -> &str {
        self.tool_name.as_deref().unwrap_or("unnamed")
    }

    /// The tool's answer, or null if there is none. One with too many values to parse is given as its text.
    pub fn response(&self) -> serde_json::Result<serde_json::Value> {
        let json = self.tool_response.map_or("null", Raw::get);
        if limits::check_tree(json).is_ok() { serde_json::from_str(json) } else { Ok(json.into()) }
    }
}

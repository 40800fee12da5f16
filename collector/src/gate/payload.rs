//! The fields of a hook's payload. The agents copy each other's names, and so do our extensions.

use std::path::PathBuf;

use driftgate_json::Raw;
use serde::Deserialize;

use crate::json::Str;

#[derive(Debug, Deserialize)]
pub(super) struct Payload<'a> {
    #[serde(borrow)]
    pub hook_event_name: Str<'a>,
    pub session_id: Str<'a>,
    pub cwd: Option<Str<'a>>,
    pub transcript_path: Option<PathBuf>,
    pub agent_id: Option<Str<'a>>,
    pub turn_id: Option<Str<'a>>,
    pub prompt_id: Option<Str<'a>>,
    pub prompt: Option<Str<'a>>,
    pub timestamp: Option<Raw<'a>>,
    pub tool_name: Option<Str<'a>>,
    pub tool_use_id: Option<Str<'a>>,
    pub tool_input: Option<Raw<'a>>,
    pub tool_response: Option<Raw<'a>>,
    pub error: Option<Raw<'a>>,
    pub is_interrupt: Option<bool>,
    pub tool_calls: Option<Raw<'a>>,
    // Only our extensions send these.
    pub interactive: Option<bool>,
    pub response_id: Option<Str<'a>>,
    pub parent_tool_use_id: Option<Str<'a>>,
    pub parent_session_id: Option<Str<'a>>,
    pub step: Option<Raw<'a>>,
}

impl Payload<'_> {
    pub fn tool(&self) -> &str {
        self.tool_name.as_deref().unwrap_or("unnamed")
    }

    /// The tool's answer, or null if there is none.
    pub fn response(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::from_str(self.tool_response.map_or("null", Raw::get))
    }
}

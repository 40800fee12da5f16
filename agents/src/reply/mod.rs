//! Puts a decision in the words that each agent obeys. No reply ever grants a permission.

mod guests;

use driftgate_model::fact::Mode;
use driftgate_model::gate::{Decision, Reply};
use driftgate_model::{Agent, Guest, PayloadSigns, claude_code_mode};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::process::Process;
use crate::variable;

/// The exit code by which a hook refuses a call.
const REFUSED: u8 = 2;

/// What of a payload it takes to answer it.
#[derive(Debug, Default, Clone, Deserialize)]
pub struct HookEvent {
    hook_event_name: Option<String>,
    cwd: Option<String>,
    pub session_id: Option<String>,
    pub(crate) agent_id: Option<String>,
    pub(crate) turn_id: Option<String>,
    tool_response: Option<Box<RawValue>>,
    cursor_version: Option<String>,
    /// Who sent it, if it came through the hooks of Claude Code.
    #[serde(skip)]
    guest: Option<Guest>,
}

/// What the hook's process leaves behind.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub stdout: Option<Value>,
    pub stderr: Option<String>,
    pub exit_code: u8,
    /// Why a halt refused only this call, and did not end the turn.
    pub shortfall: Option<String>,
}

impl HookEvent {
    /// A payload that cannot be read is taken for a tool call, which is what `gate.fail` is about.
    pub fn of(payload: &[u8]) -> Self {
        let payload = payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload);
        let guest = serde_json::from_slice::<PayloadSigns>(payload).unwrap_or_default().guest();
        Self { guest, ..serde_json::from_slice(payload).unwrap_or_default() }
    }

    fn guest(&self, agent: Agent) -> Option<Guest> {
        self.guest.filter(|_| agent == Agent::ClaudeCode)
    }

    /// The folder whose `driftgate.toml` applies. Claude Code's `cwd` follows the agent's `cd`.
    pub fn folder(&self, agent: Agent) -> Option<String> {
        variable("CLAUDE_PROJECT_DIR")
            .filter(|_| agent == Agent::ClaudeCode)
            .or_else(|| self.cwd.clone().filter(|cwd| !cwd.is_empty()))
    }

    fn event(&self, agent: Agent) -> &str {
        match self.hook_event_name.as_deref() {
            None if agent == Agent::GeminiCli => "BeforeTool",
            // The rest are Cursor's names for Claude Code's events.
            None | Some("preToolUse") => "PreToolUse",
            Some("postToolUse") => "PostToolUse",
            Some("beforeSubmitPrompt") => "UserPromptSubmit",
            Some(event) => event,
        }
    }

    fn has_error(&self) -> bool {
        let response = self
            .tool_response
            .as_ref()
            .and_then(|json| serde_json::from_str::<Value>(json.get()).ok());
        response.is_some_and(|response| !response["error"].is_null())
    }

    /// Whether the agent is about to do something that a halt would keep it from.
    pub fn is_before_work(&self, agent: Agent) -> bool {
        matches!(
            self.event(agent),
            "PreToolUse"
                | "UserPromptSubmit"
                | "BeforeTool"
                | "BeforeAgent"
                | "tool_call"
                | "input"
                | "tool.execute.before"
        )
    }

    /// Whether a reply to it can put a warning before the model.
    pub fn can_warn(&self, agent: Agent) -> bool {
        match agent {
            _ if self.guest(agent) == Some(Guest::Cursor) => self.event(agent) == "PostToolUse",
            Agent::ClaudeCode | Agent::Codex => {
                matches!(self.event(agent), "PreToolUse" | "PostToolBatch")
            }
            Agent::GeminiCli => self.event(agent) == "AfterTool",
            Agent::Pi | Agent::OpenCode => true,
        }
    }

    /// Whether the surroundings show a person at the keyboard. The other agents say so themselves.
    pub fn is_attended(&self, agent: Agent) -> bool {
        match (agent, self.guest(agent), self.event(agent)) {
            (Agent::ClaudeCode, None, _) => {
                let entrypoint = variable("CLAUDE_CODE_ENTRYPOINT").unwrap_or_default();
                claude_code_mode(&entrypoint) == Some(Mode::Interactive)
            }
            (_, Some(Guest::CopilotVsCode), _) => true,
            // The editor's version is like `3.9.16`, and the CLI's like `2026.07.23-e383d2b`.
            (_, Some(Guest::Cursor), _) => {
                self.cursor_version.as_ref().is_some_and(|version| !version.contains('-'))
            }
            (_, Some(Guest::CopilotCli), "UserPromptSubmit")
            | (Agent::GeminiCli, _, "BeforeAgent") => Process::starter()
                .is_some_and(|agent| !agent.has_prompt_option() && agent.has_terminal()),
            _ => false,
        }
    }

    /// For a halt of Codex or of a headless Copilot CLI this also ends its turn, which no reply does.
    pub fn answer(&self, agent: Agent, reply: &Reply) -> Answer {
        let (event, message) = (self.event(agent), reply.message());
        if let Some(guest) = self.guest(agent) {
            return guests::answer(guest, event, reply.decision, &message);
        }
        let stop = || json!({"continue": false, "stopReason": message});
        let stdout = match (agent, reply.decision, event) {
            (_, Decision::Continue, _) if message.is_empty() => None,
            (Agent::Pi | Agent::OpenCode, decision, _) => {
                Some(json!({"decision": decision, "message": message}))
            }
            (_, Decision::Continue, _) => Some(json!({"systemMessage": message})),
            // Of a tool's own error, Gemini CLI shows the model nothing else, so the warning takes its place.
            (Agent::GeminiCli, Decision::Warn, _) if self.has_error() => Some(
                json!({"systemMessage": message, "decision": "deny", "reason": format!("The call failed. {message}")}),
            ),
            (_, Decision::Warn, _) => Some(json!({
                "systemMessage": message,
                "hookSpecificOutput": {"hookEventName": event, "additionalContext": message},
            })),
            // Without the refusal the run would stop, but only after this call.
            (Agent::ClaudeCode, _, "PreToolUse") => Some(json!({
                "continue": false,
                "stopReason": message,
                "hookSpecificOutput": {"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": message},
            })),
            (Agent::Codex, _, "PreToolUse") => {
                let shortfall = crate::codex::end_turn(self, &message).err();
                return Answer {
                    stdout: None,
                    stderr: Some(message),
                    exit_code: REFUSED,
                    shortfall,
                };
            }
            (Agent::ClaudeCode, _, "UserPromptSubmit" | "PostToolUse" | "PostToolBatch")
            | (Agent::Codex, _, "UserPromptSubmit")
            | (Agent::GeminiCli, _, "BeforeAgent" | "BeforeTool" | "AfterTool") => Some(stop()),
            _ => None,
        };
        Answer { stdout, ..Answer::default() }
    }
}

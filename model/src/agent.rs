//! The coding agents whose hooks driftgate knows.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::fact::Mode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    ClaudeCode,
    Codex,
    GeminiCli,
    Pi,
    OpenCode,
}

impl Agent {
    pub const ALL: [Self; 5] =
        [Self::ClaudeCode, Self::Codex, Self::GeminiCli, Self::Pi, Self::OpenCode];

    /// The name that its sessions are stored under.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::GeminiCli => "gemini-cli",
            Self::Codex | Self::Pi | Self::OpenCode => self.program(),
        }
    }

    /// The command that starts it.
    pub fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
            Self::GeminiCli => "gemini",
            Self::Pi => "pi",
            Self::OpenCode => "opencode",
        }
    }
}

impl FromStr for Agent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|agent| agent.name() == text || agent.program() == text)
            .ok_or_else(|| format!("the agents are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// An agent that runs the hooks in Claude Code's settings, with payloads and replies of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guest {
    CopilotCli,
    CopilotVsCode,
    Cursor,
}

impl Guest {
    /// The name that its sessions are stored under.
    pub fn name(self) -> &'static str {
        match self {
            Self::CopilotCli => "copilot-cli",
            Self::CopilotVsCode => "copilot-vscode",
            Self::Cursor => "cursor",
        }
    }
}

/// The fields of a hook's payload that tell a [`Guest`] from Claude Code.
///
/// The environment cannot tell, because an agent that another one starts inherits its variables.
#[derive(Debug, Default, Deserialize)]
pub struct PayloadSigns {
    cursor_version: Option<IgnoredAny>,
    workspace_roots: Option<IgnoredAny>,
    timestamp: Option<IgnoredAny>,
    permission_mode: Option<IgnoredAny>,
    transcript_path: Option<String>,
}

impl PayloadSigns {
    /// `None` for Claude Code itself.
    pub fn guest(&self) -> Option<Guest> {
        if self.cursor_version.is_some() || self.workspace_roots.is_some() {
            return Some(Guest::Cursor);
        }
        // Only Copilot dates its payloads. Should Claude Code start to, its other fields still tell.
        match self.transcript_path.as_deref() {
            _ if self.timestamp.is_none() || self.permission_mode.is_some() => None,
            Some(path) if path.contains("copilot-chat") => Some(Guest::CopilotVsCode),
            Some(path) if !path.is_empty() && !path.ends_with("events.jsonl") => None,
            _ => Some(Guest::CopilotCli),
        }
    }
}

/// Whether a person attends Claude Code when it is started by this entry point, if that is known.
pub fn claude_code_mode(entrypoint: &str) -> Option<Mode> {
    match entrypoint {
        "cli" | "claude-vscode" | "claude-desktop" | "claude-desktop-3p" | "ssh-remote"
        | "local-agent" => Some(Mode::Interactive),
        "sdk-cli" | "claude-code-github-action" => Some(Mode::Unattended),
        _ => None,
    }
}

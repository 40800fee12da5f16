//! The coding agents whose hooks driftgate knows.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::fact::Mode;

/// A coding agent that `driftgate setup` can put under the gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    /// Anthropic's Claude Code.
    ClaudeCode,
    /// OpenAI's Codex.
    Codex,
    /// Google's Gemini CLI.
    GeminiCli,
    /// The Pi coding agent.
    Pi,
    /// OpenCode, versions 1 and 2.
    OpenCode,
    /// GitHub Copilot CLI.
    CopilotCli,
    /// Alibaba's Qwen Code.
    QwenCode,
}

impl Agent {
    /// Every agent, in the order in which they are shown.
    pub const ALL: [Self; 7] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::GeminiCli,
        Self::Pi,
        Self::OpenCode,
        Self::CopilotCli,
        Self::QwenCode,
    ];

    /// The agent's [name](Self::name), [program](Self::program) and [title](Self::title).
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::ClaudeCode => ("claude-code", "claude", "Claude Code"),
            Self::Codex => ("codex", "codex", "Codex"),
            Self::GeminiCli => ("gemini-cli", "gemini", "Gemini CLI"),
            Self::Pi => ("pi", "pi", "Pi"),
            Self::OpenCode => ("opencode", "opencode", "OpenCode"),
            Self::CopilotCli => ("copilot-cli", "copilot", "Copilot CLI"),
            Self::QwenCode => ("qwen-code", "qwen", "Qwen Code"),
        }
    }

    /// The name that the agent's sessions are stored under, such as `claude-code`.
    pub fn name(self) -> &'static str {
        self.names().0
    }

    /// The command that starts the agent, such as `claude`.
    pub fn program(self) -> &'static str {
        self.names().1
    }

    /// The agent's name in a sentence, such as `Claude Code`.
    pub fn title(self) -> &'static str {
        self.names().2
    }

    /// Every agent's name, for `--help`: `claude-code, codex, … or qwen-code`.
    pub fn choices() -> String {
        let [others @ .., last] = Self::ALL.map(Self::name);
        format!("{} or {last}", others.join(", "))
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

/// The harmless command that takes the place of a halted one in Copilot CLI. Only the refusal of a
/// permission ends that agent's turn, and a call that is refused outright never asks for one.
pub const COPILOT_PLACEHOLDER: &str = "echo Halted by driftgate; exit 1";

/// An agent that runs the hooks in Claude Code's settings, with payloads and replies of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guest {
    /// GitHub Copilot CLI.
    CopilotCli,
    /// GitHub Copilot in VS Code.
    CopilotVsCode,
    /// Cursor, as an editor or a CLI.
    Cursor,
}

impl Guest {
    /// The name that the guest's sessions are stored under.
    pub fn name(self) -> &'static str {
        match self {
            Self::CopilotCli => Agent::CopilotCli.name(),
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
    /// Which Copilot sent a payload to Copilot CLI's own hooks, which VS Code runs too.
    pub fn copilot(&self) -> Guest {
        self.guest().filter(|guest| *guest == Guest::CopilotVsCode).unwrap_or(Guest::CopilotCli)
    }

    /// The guest that sent the payload, or `None` if Claude Code itself did.
    pub fn guest(&self) -> Option<Guest> {
        if self.cursor_version.is_some() || self.workspace_roots.is_some() {
            return Some(Guest::Cursor);
        }
        // Only Copilot sends a timestamp. In case Claude Code ever does, its `permission_mode` and
        // the name of its transcript are checked too.
        if self.timestamp.is_none() || self.permission_mode.is_some() {
            return None;
        }
        match self.transcript_path.as_deref() {
            Some(path) if path.contains("copilot-chat") => Some(Guest::CopilotVsCode),
            Some(path) if !path.is_empty() && !path.ends_with("events.jsonl") => None,
            _ => Some(Guest::CopilotCli),
        }
    }
}

/// Whether a person attends Claude Code, going by the value of `CLAUDE_CODE_ENTRYPOINT`.
/// `None` for an entry point that is unknown or is used both ways.
pub fn claude_code_mode(entrypoint: &str) -> Option<Mode> {
    match entrypoint {
        "cli" | "claude-vscode" | "claude-desktop" | "claude-desktop-3p" | "ssh-remote"
        | "local-agent" => Some(Mode::Interactive),
        "sdk-cli" | "claude-code-github-action" => Some(Mode::Unattended),
        _ => None,
    }
}

//! The registry of agents, each of which implements [`Adapter`] in a file or folder of its own.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;
mod pi;
mod qwen;

use driftgate_model::Agent;

#[cfg(unix)]
pub use self::codex::interrupt::interrupt_turn;
use crate::adapter::Adapter;

pub(crate) fn adapter(agent: Agent) -> &'static dyn Adapter {
    match agent {
        Agent::ClaudeCode => &claude::ClaudeCode,
        Agent::Codex => &codex::Codex,
        Agent::GeminiCli => &gemini::GeminiCli,
        Agent::Pi => &pi::Pi,
        Agent::OpenCode => &opencode::OpenCode,
        Agent::CopilotCli => &copilot::CopilotCli,
        Agent::QwenCode => &qwen::QwenCode,
    }
}

//! Where each agent keeps its settings.

use std::path::{Path, PathBuf};

use driftgate_model::Agent;

use crate::{Result, codex, folder};

/// The folder with the user's own settings.
pub(crate) fn user_folder(agent: Agent) -> Result<PathBuf> {
    Ok(match agent {
        Agent::ClaudeCode => folder("CLAUDE_CONFIG_DIR", ".claude")?,
        Agent::Codex => codex::home()?,
        Agent::GeminiCli => folder("GEMINI_CLI_HOME", "")?.join(".gemini"),
        Agent::Pi => folder("PI_CODING_AGENT_DIR", ".pi/agent")?,
        Agent::OpenCode => folder("XDG_CONFIG_HOME", ".config")?.join("opencode"),
    })
}

/// The file that `setup` puts the hooks in, for a project or else for the user.
pub(crate) fn hooks_file(agent: Agent, project: Option<&Path>) -> Result<PathBuf> {
    let (in_project, name) = match agent {
        Agent::ClaudeCode => (".claude", "settings.json"),
        Agent::Codex => (".codex", "hooks.json"),
        Agent::GeminiCli => (".gemini", "settings.json"),
        Agent::Pi => (".pi", "extensions/driftgate.js"),
        Agent::OpenCode => (".opencode", "plugins/driftgate.js"),
    };
    let place = project.map_or_else(|| user_folder(agent), |it| Ok(it.join(in_project)))?;
    Ok(place.join(name))
}

pub(crate) fn codex_config() -> Result<PathBuf> {
    Ok(codex::home()?.join("config.toml"))
}

/// The folders from the root of the repository down to `folder`, or that alone if it is in none.
pub(crate) fn from_repository_root(folder: &Path) -> Vec<&Path> {
    let depth = folder.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    let mut folders: Vec<&Path> = folder.ancestors().take(depth + 1).collect();
    folders.reverse();
    folders
}

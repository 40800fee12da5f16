//! What each agent must be given so that it calls `driftgate hook`.

use driftgate_model::Agent;

/// Well above `gate.timeout_ms`, so that it is the gate which decides what a delay means.
const TIMEOUT_S: u64 = 10;
/// Codex allows no more at the end of a session.
const CODEX_END_TIMEOUT_S: u64 = 3;
/// How the extensions begin, by which they are known from a file of the user's own.
pub(crate) const EXTENSION_MARK: &str = "// driftgate's gate";

/// How to start this program's `hook` command.
#[derive(Debug, Clone)]
pub struct HookCommand {
    pub program: String,
    pub options: Vec<String>,
}

/// One command hook.
pub(crate) struct Hook<'a> {
    pub event: &'a str,
    pub command: String,
    /// In the agent's own unit.
    pub timeout: u64,
}

impl HookCommand {
    fn words(&self, agent: Agent) -> Vec<String> {
        [&self.program, "hook", agent.name()]
            .map(str::to_owned)
            .into_iter()
            .chain(self.options.iter().cloned())
            .collect()
    }

    /// Whether a command line from an agent's settings is ours, from this or an earlier place.
    pub(crate) fn recognises(&self, line: &str) -> bool {
        let is_ours = |program: &str| {
            program == self.program
                || program
                    .rsplit(['/', '\\'])
                    .next()
                    .is_some_and(|name| name.starts_with("driftgate"))
        };
        matches!(shlex::split(line).as_deref(), Some([program, hook, ..]) if is_ours(program) && hook == "hook")
    }

    /// The words that start `driftgate hook`, in the text of one of our extensions.
    pub(crate) fn words_in_extension(text: &str) -> Option<Vec<String>> {
        let (_, rest) = text.split_once("const [PROGRAM, ...ARGUMENTS] = ")?;
        serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()
    }

    /// The hooks for a project's settings, which also reach people who have no driftgate.
    pub(crate) fn shared_hooks(&self, agent: Agent) -> Vec<Hook<'static>> {
        let mut hooks = self.hooks(agent);
        if agent == Agent::ClaudeCode {
            // Copilot CLI runs these too, and refuses every call whose hook cannot be started.
            let notice = r#" || echo '{"systemMessage":"driftgate did not start, so this session is not gated."}'"#;
            hooks.iter_mut().for_each(|hook| hook.command += notice);
        }
        hooks
    }

    /// None for the agents that take an extension.
    pub(crate) fn hooks(&self, agent: Agent) -> Vec<Hook<'static>> {
        let events: &[&str] = match agent {
            Agent::ClaudeCode => &[
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "PostToolUseFailure",
                "PostToolBatch",
                "Stop",
                "SessionEnd",
            ],
            Agent::Codex => {
                &["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"]
            }
            Agent::GeminiCli => {
                &["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"]
            }
            Agent::Pi | Agent::OpenCode => &[],
        };
        let line = crate::shell_line(&self.words(agent));
        let hook = |event: &&'static str| match (agent, *event) {
            // Gemini CLI takes a missing program's exit code as a refusal of the prompt.
            (Agent::GeminiCli, _) => {
                Hook { event, command: format!("{line} || true"), timeout: 1000 * TIMEOUT_S }
            }
            (Agent::Codex, "SessionEnd") => {
                Hook { event, command: line.clone(), timeout: CODEX_END_TIMEOUT_S }
            }
            _ => Hook { event, command: line.clone(), timeout: TIMEOUT_S },
        };
        events.iter().map(hook).collect()
    }

    /// The extension for Pi or OpenCode, as one file.
    pub(crate) fn extension(&self, agent: Agent) -> String {
        let own = if agent == Agent::Pi {
            include_str!("../extensions/pi.js")
        } else {
            include_str!("../extensions/opencode.js")
        };
        let words = serde_json::Value::from(self.words(agent)).to_string();
        let ask = include_str!("../extensions/ask.js")
            .replace("export function", "function")
            .replace(r#"["driftgate", "hook"]"#, &words);
        own.replace("import { ask } from \"./ask.js\";\n", &ask)
    }
}

//! Builds and recognises the command lines and extensions by which an agent calls `driftgate hook`.

use driftgate_model::Agent;

use super::profile::Scope;

/// A hook's time limit. It is well above `gate.timeout_ms`, so that the gate, and not the agent,
/// decides what happens when an answer is late.
const TIMEOUT_S: u64 = 10;
/// The first words of our extensions, which tell them from a file of the user's own.
pub(crate) const EXTENSION_HEADER: &str = "// driftgate's gate";
/// An option on the hooks' command line that has no effect on them. It records the endpoint for
/// which `setup` added telemetry settings, so that `setup` never removes the user's own.
pub(crate) const ASKED_OTLP: &str = "--asked-otlp";
/// The first release's name for [`ASKED_OTLP`]. That release added telemetry without being asked.
pub(crate) const ADDED_OTLP: &str = "--added-otlp";

/// Ends a hook's command line, so that the agent goes on with a notice if driftgate cannot start.
pub(crate) const NOTICE_IF_MISSING: &str =
    r#" || echo '{"systemMessage":"driftgate did not start, so this session is not gated."}'"#;

/// How to start this program's `hook` command.
#[derive(Debug, Clone)]
pub struct HookCommand {
    /// The path of driftgate, or its name if it is to be found on `PATH`.
    pub program: String,
    /// The words that follow `hook AGENT`.
    pub options: Vec<String>,
    /// Whether `gate.fail` is `closed`. If driftgate cannot start, nothing reads that setting, so for some agents it is
    /// built into the hook's command line, as in `|| exit 2`.
    pub fails_closed: bool,
}

/// A shell command that an agent runs on one kind of event.
pub(crate) struct Hook {
    pub event: &'static str,
    pub command: String,
    /// In seconds, unless the adapter converts it to its agent's unit.
    pub timeout: u64,
}

impl HookCommand {
    fn words(&self, agent: Agent) -> Vec<&str> {
        let mut words = vec![&self.program, "hook", agent.name()];
        words.extend(self.options.iter().map(String::as_str));
        words
    }

    /// One hook for each of `events`, with `suffix` after its command line.
    pub(crate) fn hooks(&self, agent: Agent, events: &[&'static str], suffix: &str) -> Vec<Hook> {
        let command = shell_line(self.words(agent)) + suffix;
        let hook = |event| Hook { event, command: command.clone(), timeout: TIMEOUT_S };
        events.iter().copied().map(hook).collect()
    }

    /// Whether the agent is to stop if driftgate cannot start. This is never so for a project's hooks, because they
    /// also reach colleagues who have no driftgate.
    pub(crate) fn stops_if_missing(&self, scope: Scope) -> bool {
        self.fails_closed && scope != Scope::Project
    }

    /// Bundles `source`, a file in `extensions/`, with `ask.js` into one file that runs this command.
    pub(crate) fn extension(&self, agent: Agent, source: &str) -> String {
        let words = serde_json::Value::from(self.words(agent)).to_string();
        let ask = include_str!("../../extensions/ask.js")
            .replace("export function", "function")
            .replace(r#"["driftgate", "hook"]"#, &words);
        source.replace("import { ask } from \"./ask.js\";\n", &ask)
    }

    /// Whether a command line starts `driftgate hook`, even if driftgate has since moved.
    pub(crate) fn recognises(&self, line: &str) -> bool {
        self.starts(line, "hook")
    }

    /// Whether a command line runs driftgate with the subcommand `command`.
    pub(crate) fn starts(&self, line: &str, command: &str) -> bool {
        let words = shlex::split(line).unwrap_or_default();
        let [program, subcommand, ..] = words.as_slice() else { return false };
        let name = program.rsplit(['/', '\\']).next().unwrap_or(program);
        subcommand == command && (*program == self.program || name.starts_with("driftgate"))
    }
}

/// The words that start `driftgate hook`, in the text of one of our extensions.
pub(crate) fn words_in_extension(text: &str) -> Option<Vec<String>> {
    let (_, rest) = text.split_once("const [PROGRAM, ...ARGUMENTS] = ")?;
    serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()
}

/// The word after `option`.
pub(crate) fn option_value<'a>(words: &'a [String], option: &str) -> Option<&'a str> {
    words.iter().skip_while(|word| *word != option).nth(1).map(String::as_str)
}

/// Quotes words for a shell, and joins them.
pub(crate) fn shell_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    if cfg!(windows) {
        return driftgate_system::shell::windows_line(words);
    }
    // Only a NUL cannot be quoted, and no path or argument holds one.
    shlex::try_join(words).unwrap_or_default()
}

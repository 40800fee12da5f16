//! Reduces events to facts. This is the last place that sees a prompt, a file body or tool output.

mod arguments;
mod claims;
mod failure;
pub mod fingerprint;
mod identifier;
mod limits;
mod output;
mod pace;
mod patch;
mod phrases;
mod prose;
mod redact;
pub mod remask;
mod script;
mod secrets;
mod shapes;
mod shell;
pub mod test_output;
pub mod test_source;
#[cfg(test)]
mod tests;
mod tools;
mod touch;
mod vocabulary;
mod volatile;

use std::collections::BTreeMap;

use driftgate_model::Digest;
use driftgate_model::event::{Event, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{
    Access, Call, CallResult, Context, Effects, Fact, FactKind, Message, NoMatch, Pace, Span,
    Status, ToolClass, Touch,
};
use driftgate_model::path;

use self::arguments::Fields;
pub use self::failure::error_excerpt;
pub use self::phrases::PhraseLists;
use self::phrases::Phrases;
pub use self::prose::reason;
use self::redact::MaskedLine;
pub use self::shapes::is_flag_name;
use self::shapes::mask_query;
use self::shell::{CheckWalk, Dialect, mask};
pub use self::shell::{editing_program, simple_commands};
use self::touch::touch;
pub use self::vocabulary::{is_common, is_program};

/// The most simple commands that are kept of one line. A single `…` stands for the rest.
const MAX_COMMANDS: usize = 96;

/// Turns events into facts, by the user's phrase lists and tool classes.
pub struct Reducer {
    phrases: Phrases,
    /// The user's own classes for tools, by name.
    tools: BTreeMap<String, ToolClass>,
    /// Words that the user's assertions look for in commands.
    named: Vec<String>,
}

impl Reducer {
    /// `tools` gives classes to tools by name, and overrules the built-in classes.
    pub fn new(phrases: &PhraseLists, tools: BTreeMap<String, ToolClass>) -> Self {
        Self { phrases: Phrases::new(phrases), tools, named: Vec::new() }
    }

    /// Also keeps the words of these patterns in commands, so that assertions on them can be decided.
    #[must_use]
    pub fn keeping<'a>(mut self, patterns: impl IntoIterator<Item = &'a str>) -> Self {
        self.named = patterns.into_iter().flat_map(words_of).map(str::to_lowercase).collect();
        self.named.sort_unstable();
        self.named.dedup();
        self
    }

    /// The digests of the `named` words that none of these command lines has.
    fn absent_words(&self, lines: &[String]) -> Vec<u32> {
        if self.named.is_empty() || lines.is_empty() {
            return Vec::new();
        }
        // A shell removes quotes and backslashes inside a word, so `pu"sh"` must count as `push`.
        let bare = |text: &str| text.replace(['"', '\'', '\\', '`'], "");
        let text = bare(&lines.join("\n")).to_lowercase();
        let absent = self.named.iter().filter(|word| !text.contains(&bare(word)));
        absent.map(|word| fingerprint::of_word(word)).collect()
    }

    /// Builds the matchers now. Otherwise each is built on first use.
    pub fn warm_up(&self) {
        prose::reason("");
        self.phrases.count("");
    }

    /// Keeps an event's names, paths, counts and digests, and drops its content.
    pub fn reduce(&self, event: Event<'_>) -> Fact {
        let (mut fact, kind) = event.with(FactKind::Marker);
        fact.kind = match kind {
            EventKind::Fact(FactKind::Span(span)) => {
                FactKind::Span(Span { name: prose::span_name(span.name), ..span })
            }
            EventKind::Fact(FactKind::Context(context)) => {
                let branch = context.branch.as_deref().filter(|it| *it != "HEAD").map(prose::name);
                FactKind::Context(Context { branch, ..context })
            }
            EventKind::Fact(kind) => kind,
            EventKind::Text(text) if text.trim().is_empty() => FactKind::Marker,
            EventKind::Text(text) => FactKind::Message(self.phrases.count(text)),
            EventKind::Call(call) => FactKind::Call(Box::new(self.reduce_call(&call))),
            EventKind::Result(result) => FactKind::Result(reduce_result(&result)),
        };
        limits::cut_names(&mut fact);
        fact
    }

    /// The phrases in something that the agent wrote.
    pub fn message(&self, text: &str) -> Message {
        self.phrases.count(text)
    }

    fn reduce_call(&self, call: &ToolCall<'_>) -> Call {
        let fields = Fields::parse(call.arguments);
        let mut class = self
            .tools
            .get(call.tool)
            .copied()
            .unwrap_or_else(|| tools::classify(call.tool, &fields));
        let cwd = fields.folder().map(|folder| path::resolve(folder, call.cwd));
        let cwd = cwd.as_deref().or(call.cwd);
        let dialect = tools::dialect(call.tool);
        let mut checks = CheckWalk::default();
        let (mut effects, lines) = effects_of(class, &fields, dialect, cwd, &mut checks);
        effects.touches.truncate(limits::TOUCHES);
        if tools::deletes(call.tool) {
            effects.touches.iter_mut().for_each(|touch| touch.access = Access::Delete);
        }
        let absent_words = self.absent_words(&lines);
        let masked: Vec<MaskedLine> = lines
            .into_iter()
            .map(|line| {
                let masked = mask::command(&line, dialect, &self.named);
                (line, masked)
            })
            .collect();
        let detail = detail_of(class, &fields, &masked).map(|detail| prose::cut(&detail, false));
        let commands = masked.iter().flat_map(|(_, masked)| &masked.commands);

        if class == ToolClass::Script && script::only_polls(fields.script().unwrap_or_default()) {
            class = ToolClass::Poll;
        }
        if effects.pace == Pace::Once {
            effects.pace = pace::of(call.tool, class, &fields, &effects);
        }
        if fields.is_in_background() {
            checks.hide_exit();
        }
        let mut checking = checks.finish(|program| {
            let is_in = |line: &str| {
                line.split([' ', '/', '\\', '(', ';']).any(|it| it.eq_ignore_ascii_case(program))
            };
            vocabulary::is_program(program) || masked.iter().any(|(_, masked)| is_in(&masked.line))
        });
        checking.weakens_tests |= effects.touches.iter().any(|touch| touch.access.is_edit())
            && test_source::weakens_tests(&fields);
        let is_empty_command = pace::is_empty_command(class, &fields);
        // A fingerprint must not depend on the tool's dialect or on the user's assertions.
        let is_reusable = dialect == Dialect::Posix && self.named.is_empty();
        let fingerprint =
            fingerprint::of_fields(fields, class, if is_reusable { &masked } else { &[] });
        Call {
            call_id: call.call_id,
            group: call.group,
            wrapper: call.wrapper,
            tool: prose::tool_name(call.tool),
            class: if is_empty_command { ToolClass::Poll } else { class },
            signature: fingerprint.signature.map(|digest| digest.and(call.tool)),
            commands: bounded(commands, detail.as_deref()),
            detail,
            effects,
            arguments: fingerprint.arguments,
            is_allow_listed: true,
            absent_words,
            secret_hint: fingerprint.hints.0,
            checking: Some(checking),
        }
    }
}

/// What a call does to files, and the command lines that it runs.
fn effects_of(
    class: ToolClass,
    fields: &Fields<'_>,
    dialect: Dialect,
    cwd: Option<&str>,
    checks: &mut CheckWalk,
) -> (Effects, Vec<String>) {
    let mut effects = Effects::default();
    match class {
        ToolClass::Read => effects.touches = touches(Access::Read, fields, cwd),
        ToolClass::Write => effects.touches = touches(Access::Write, fields, cwd),
        ToolClass::Edit => match fields.patch() {
            Some(text) => effects.touches = patch::touches(text, cwd),
            None => effects.touches = touches(tools::edit_access(fields), fields, cwd),
        },
        ToolClass::Search => {
            effects.searches = 1;
            effects.no_match = NoMatch::IfSilent;
        }
        ToolClass::Shell => match fields.command() {
            Some(line) => {
                return (shell::effects(&line, dialect, cwd, checks), vec![line.into_owned()]);
            }
            None => effects.runs = true,
        },
        ToolClass::Script => {
            return script::effects(fields.script().unwrap_or_default(), cwd, checks);
        }
        _ => {}
    }
    (effects, Vec::new())
}

/// The masked text that tells a person which call this was: its command, query, URL or subagent.
fn detail_of(class: ToolClass, fields: &Fields<'_>, masked: &[MaskedLine]) -> Option<String> {
    match class {
        ToolClass::Search => fields.query().map(mask_query),
        ToolClass::Web => fields.url().or_else(|| fields.query()).map(mask_query),
        ToolClass::Delegate => fields.agent_type().map(prose::name),
        _ if masked.is_empty() => None,
        _ => Some(Vec::from_iter(masked.iter().map(|(_, it)| it.line.as_str())).join("; ")),
    }
}

/// The literal words of a pattern with `*` and `?`.
pub fn words_of(pattern: &str) -> impl Iterator<Item = &str> {
    pattern.split([' ', '*', '?', '=', '"', '\'', ';', '>', '<']).filter(|word| !word.is_empty())
}

/// The sorted, distinct simple commands to store for a line. Empty if the only one is the same as `detail`.
fn bounded<'a>(commands: impl Iterator<Item = &'a String>, detail: Option<&str>) -> Vec<String> {
    let mut commands: Vec<String> = commands.map(|it| prose::cut(it, false)).collect();
    commands.sort_unstable();
    commands.dedup();
    if commands.len() > MAX_COMMANDS {
        commands.truncate(MAX_COMMANDS);
        commands.push("…".to_owned());
    }
    if matches!(&commands[..], [only] if Some(only.as_str()) == detail) {
        commands.clear();
    }
    commands
}

impl Default for Reducer {
    fn default() -> Self {
        Self::new(&PhraseLists::default(), BTreeMap::new())
    }
}

/// The files that a file tool's call names. If it names none, it still counts as one attempt, with no path.
fn touches(access: Access, fields: &Fields<'_>, cwd: Option<&str>) -> Vec<Touch> {
    match fields.paths().as_slice() {
        [] => vec![Touch { access, path: None }],
        paths => paths.iter().take(limits::TOUCHES).map(|file| touch(access, file, cwd)).collect(),
    }
}

fn reduce_result(result: &ToolResult<'_>) -> CallResult {
    let output = result.output.map(secrets::output);
    let output = output.as_deref();
    // OpenHands and similar agents answer -1 for a command that has not ended yet.
    let is_running = result.exit_code == Some(-1) && output.is_some_and(volatile::is_running);
    let (status, exit_code) =
        if is_running { (Status::Unknown, None) } else { (result.status, result.exit_code) };
    let failure = output.filter(|_| status == Status::Failed);
    let tests = output.and_then(test_output::read);
    CallResult {
        tests,
        failure: match status {
            Status::Failed => {
                Some(failure::of_failed(output.unwrap_or_default(), exit_code, tests))
            }
            Status::Ok => output.and_then(failure::behind_success),
            _ => None,
        },
        place: None,
        call_id: result.call_id,
        status,
        exit_code,
        output: output.map(Digest::of),
        silent: output.is_some_and(|output| output.trim().is_empty()),
        missing_file: failure.is_some_and(|output| output.contains("o such file or directory")),
        gist: output.and_then(|output| match status {
            Status::Failed | Status::Unknown => Some(volatile::gist(output)),
            _ => volatile::gist_of_pass(output),
        }),
        pending: is_running || output.is_some_and(volatile::is_pending),
    }
}

//! OpenCode 2's messages, which hold their parts themselves and have a `type` in place of a role.
//!
//! OpenCode 2 converts the sessions of OpenCode 1, so facts get the same ids here as in the reader for OpenCode 1.

use driftgate_model::event::{EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{FactKind, Response, Status};
use driftgate_model::{Digest, Time, path};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::wire::{Session, Signed, Times, Tokens};
use crate::emitter::Emitter;
use crate::formats::{authorship, call, emit_thought};
use crate::json::{Content, Raw, Str, TextBlock, number, owned};

/// The types of message that say nothing of how the agent works. A `shell` is a command that the person ran.
const IGNORED: [&str; 7] = [
    "synthetic",
    "system",
    "skill",
    "shell",
    "agent-switched",
    "model-switched",
    "location-switched",
];
/// The error of a step that ends because its run does. The run's `idle` message then says why.
pub(super) const STEP_INTERRUPTED: &str = "Step interrupted";

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    /// The message's type. The database keeps it in a separate column, and not in the JSON.
    #[serde(rename = "type")]
    pub kind: Str<'a>,
    time: Times,
    text: Str<'a>,
    files: Vec<File<'a>>,
    model: Model<'a>,
    pub content: Vec<Part<'a>>,
    #[serde(deserialize_with = "number")]
    cost: Option<f64>,
    tokens: Option<Tokens>,
    error: Option<Failure<'a>>,
    outcome: Str<'a>,
    status: Str<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct File<'a> {
    uri: Option<Str<'a>>,
    source: Option<Box<File<'a>>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Model<'a> {
    id: Option<Str<'a>>,
    variant: Option<Str<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Failure<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    message: Str<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Part<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    text: Str<'a>,
    native: Option<Signed<'a>>,
    id: Str<'a>,
    name: Str<'a>,
    state: State<'a>,
    time: Times,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct State<'a> {
    status: Str<'a>,
    input: Option<Raw<'a>>,
    content: Content<TextBlock<'a>>,
    metadata: Option<Raw<'a>>,
    error: Failure<'a>,
}

impl Message<'_> {
    /// Whether the message will not change any more.
    pub fn is_finished(&self) -> bool {
        match &*self.kind {
            "assistant" => self.time.completed.is_some(),
            _ => &*self.status != "running",
        }
    }

    /// Whether it is a response that by itself shows an interrupt, as those converted from OpenCode 1 do.
    pub fn is_aborted(&self) -> bool {
        let is_abort =
            |it: &Failure<'_>| &*it.kind == "aborted" && &*it.message != STEP_INTERRUPTED;
        &*self.kind == "assistant" && self.error.as_ref().is_some_and(is_abort)
    }
}

/// `follows_abort` says that the message before this one has already shown an interrupt.
pub(super) fn read_message(
    session: &Session,
    message: &Message<'_>,
    follows_abort: bool,
    out: &mut Emitter<'_>,
) {
    let id = super::begin_message(&message.kind, message.time.created, out);
    let cwd = session.folder();
    match &*message.kind {
        "user" => read_prompt(id, message, cwd, out),
        "assistant" => read_response(id, message, cwd, out),
        "compaction" if message.tokens.is_some() => read_usage(id, message, true, out),
        "idle" if &*message.outcome == "interrupted" && !follows_abort => {
            out.fact(id, FactKind::Interrupt)
        }
        "compaction" | "idle" => {}
        kind if IGNORED.contains(&kind) => {}
        kind if message.tokens.is_some() || !message.content.is_empty() => out.unread().work(kind),
        kind => out.unread().other(kind),
    }
}

fn read_prompt(id: Digest, message: &Message<'_>, cwd: Option<&str>, out: &mut Emitter<'_>) {
    if authorship::is_prompt([&*message.text]) {
        out.fact(id, FactKind::Prompt);
    }
    for file in &message.files {
        let uri = file.source.as_ref().and_then(|source| source.uri.as_deref());
        let local = uri.or(file.uri.as_deref()).and_then(|uri| uri.strip_prefix("file://"));
        if let Some(local) = local.and_then(|local| local.split(['?', '#']).next()) {
            let file = path::resolve(&percent_decode_str(local).decode_utf8_lossy(), cwd);
            out.fact(id.and(&file), FactKind::Attachment(file));
        }
    }
}

fn read_usage(id: Digest, message: &Message<'_>, upkeep: bool, out: &mut Emitter<'_>) {
    let usage = message.tokens.map(|tokens| tokens.with_reasoning_beside(true));
    let usage = usage.filter(|usage| usage.all_input() > 0 || usage.output > 0);
    if usage.is_none() && (message.error.is_some() || !message.is_finished()) {
        return;
    }
    let response = Response {
        model: owned(&message.model.id),
        effort: owned(&message.model.variant).filter(|variant| variant != "default"),
        usage,
        cost_usd: message.cost.filter(|cost| *cost > 0.0),
        shows_thoughts: true,
        upkeep,
        ..Response::default()
    };
    out.fact(id.and_number(0), FactKind::Response(response));
    super::emit_lineage(id, usage, out);
}

fn read_response(id: Digest, message: &Message<'_>, cwd: Option<&str>, out: &mut Emitter<'_>) {
    read_usage(id, message, false, out);
    let response = id.and_number(0);
    // Parts are numbered from 1 to match OpenCode 1, where part 0 marks the start of the step.
    let parts = || (1..).map(|index| id.and("part").and_number(index)).zip(&message.content);
    for (own_id, part) in parts() {
        match (&*part.kind, &*part.state.status) {
            ("text", _) => out.emit(own_id, EventKind::Text(&part.text)),
            ("reasoning", _) if message.is_finished() => {
                let signature = part.native.as_ref().map_or("", |native| &native.signature);
                emit_thought(out, response, &part.text, signature);
            }
            // Until they are complete, a thought and a call's arguments may yet grow.
            ("reasoning", _) | ("tool", "streaming" | "pending") => {}
            ("tool", _) => {
                let call = call(Digest::of(&*part.id), &part.name, part.state.input);
                out.call(own_id, ToolCall { group: Some(response), cwd, ..call });
            }
            (kind, status) if !status.is_empty() || !part.name.is_empty() => {
                out.unread().work(kind)
            }
            (kind, _) => out.unread().other(kind),
        }
    }
    for (own_id, Part { id: call_id, state, time, .. }) in parts() {
        let call_id = Digest::of(&**call_id);
        let text = state.content.text();
        let output = state.content.is_all_text().then_some(&*text);
        let result = match &*state.status {
            "completed" => completion(call_id, output, state.metadata),
            "error" => failure(call_id, &state.error.kind, &state.error.message),
            _ => continue,
        };
        out.at_time(time.completed.map(Time));
        out.result(own_id, result);
    }
    super::end_message(id, message.time.completed, message.is_aborted(), out);
}

/// The result of a call that OpenCode 2 marks as completed. That includes a failed command, and one that goes
/// on in the background.
pub(crate) fn completion<'a>(
    call_id: Digest,
    output: Option<&'a str>,
    metadata: Option<Raw<'_>>,
) -> ToolResult<'a> {
    #[derive(Default, Deserialize)]
    struct Shell {
        #[serde(default, deserialize_with = "number")]
        exit: Option<i64>,
        signal: Option<String>,
        timeout: Option<bool>,
        status: Option<String>,
        #[serde(rename = "shellID")]
        shell_id: Option<String>,
    }
    // A plugin's tool may put anything in `metadata`, so another shape is not an error.
    let shell = metadata.and_then(Raw::parse);
    let shell: Shell = shell.unwrap_or_default();
    let status = match shell.exit {
        _ if shell.timeout == Some(true) || shell.signal.is_some() => Status::Failed,
        Some(code) if code != 0 => Status::Failed,
        None if shell.shell_id.is_some() && shell.status.as_deref() == Some("running") => {
            Status::Unknown
        }
        _ => Status::Ok,
    };
    let output = output.map(|text| {
        let (above, last) = text.rsplit_once('\n').unwrap_or(("", text));
        let has_footer = status == Status::Failed && last.starts_with("Exited with code ");
        Some(if has_footer { above } else { text }).filter(|it| *it != "(no output)").unwrap_or("")
    });
    ToolResult { call_id, status, exit_code: shell.exit.map(|code| code as i32), output }
}

/// Tells a failure from a refusal and an interrupt, by the error's `type`.
pub(crate) fn failure<'a>(call_id: Digest, kind: &str, message: &'a str) -> ToolResult<'a> {
    let result = super::failure(call_id, message);
    let status = match kind {
        _ if kind.starts_with("permission.") || message.starts_with("The user d") => {
            Status::Refused
        }
        "aborted" | "tool.interrupted" => Status::Cancelled,
        _ => result.status,
    };
    ToolResult { status, ..result }
}

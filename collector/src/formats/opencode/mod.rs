//! OpenCode's sessions, as `opencode export` writes them and as its database holds them.
//!
//! A fork copies messages under new ids, and rows change in place. So a message's facts depend on that message alone,
//! and their ids are made from its creation time.

mod database;
mod tables;
pub(crate) mod v2;
mod wire;

use driftgate_model::event::{EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Context, FactKind, Records, Response, Status, Usage};
use driftgate_model::{Digest, Time, path};
use serde::{Deserialize, Serialize};

pub(crate) use self::database::Database;
use self::wire::{Export, Message, Part, Session, State, Tokens};
use super::{Format, authorship, call, emit_thought};
use crate::emitter::Emitter;
use crate::json::{Raw, owned};
use crate::outline::Outline;

const AGENT: &str = "opencode";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct OpenCode;

impl Format for OpenCode {
    fn recognises(record: &Outline<'_>) -> bool {
        let id = || record.object("info")?.text("id");
        record.has_list("messages") && id().is_some_and(|id| id.starts_with("ses_"))
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let Export { info, messages } = serde_json::from_str(record)?;
        if info.location.is_none() {
            let messages: Vec<Message<'_>> = parse_all(&messages)?;
            enter(&info, out);
            messages.iter().for_each(|message| read_message(&info, message, out));
            return Ok(());
        }
        let messages: Vec<v2::Message<'_>> = parse_all(&messages)?;
        enter(&info, out);
        let mut follows_abort = false;
        for message in &messages {
            v2::read_message(&info, message, follows_abort, out);
            follows_abort = message.is_aborted();
        }
        Ok(())
    }
}

fn parse_all<'a, T: Deserialize<'a>>(values: &[Raw<'a>]) -> serde_json::Result<Vec<T>> {
    values.iter().map(|value| serde_json::from_str(value.get())).collect()
}

fn enter(session: &Session, out: &mut Emitter<'_>) {
    out.enter(AGENT, &session.id);
    out.thread = session.parent_id.as_ref().map(|_| session.id.clone());
    if let Some(parent) = &session.parent_id {
        out.part_of(parent);
    }
    out.restart(session.time.created.map(Time), 0);
    out.context(Context {
        cwd: session.folder().map(str::to_owned),
        agent_version: session.version.clone(),
        records: Records { stop_hooks: false, ..Records::ALL },
        ..Context::default()
    });
}

/// Sets the clock to a message's start, and returns the id from which its facts' ids are made.
fn begin_message(role: &str, created: Option<i64>, out: &mut Emitter<'_>) -> Digest {
    out.restart(created.map(Time), if role == "user" { 1 } else { 1 << 16 });
    let id = Digest::of(role).and_number(created.unwrap_or(0) as u64);
    id.and(out.thread.as_deref().unwrap_or_default())
}

fn end_message(id: Digest, completed: Option<i64>, is_aborted: bool, out: &mut Emitter<'_>) {
    out.at_time(completed.map(Time));
    if completed.is_some() || is_aborted {
        out.fact(id.and("end"), if is_aborted { FactKind::Interrupt } else { FactKind::Marker });
    }
}

/// Lets the store match a fork with its original, whose times and token counts it shares.
fn emit_lineage(id: Digest, usage: Option<Usage>, out: &mut Emitter<'_>) {
    if let Some(usage) = usage.filter(|_| out.thread.is_none()) {
        out.lineage(id.and_number(usage.all_input()).and_number(usage.output));
    }
}

fn read_message(session: &Session, message: &Message<'_>, out: &mut Emitter<'_>) {
    let Message { info, parts } = message;
    let id = begin_message(&info.role, info.time.created, out);
    let cwd = session.folder();
    if &*info.role == "user" {
        return read_prompt(id, parts, cwd, out);
    }
    let upkeep = info.summary.is_some_and(|summary| summary.get() == "true");
    let steps: Vec<&Part<'_>> = parts.iter().filter(|it| &*it.kind == "step-finish").collect();
    // A message with several steps holds only the last step's tokens, so each step's own counts are used.
    let spent = match steps.len() {
        0 | 1 => vec![(info.tokens, info.cost)],
        _ => steps.iter().map(|step| (step.tokens, step.cost)).collect(),
    };
    for (step, (tokens, cost)) in (0..).zip(spent) {
        let usage = tokens.map(Tokens::usage).filter(|it| it.all_input() > 0 || it.output > 0);
        if usage.is_some() || !steps.is_empty() {
            let response = Response {
                model: owned(&info.model),
                effort: owned(&info.variant),
                usage,
                cost_usd: cost.filter(|cost| *cost > 0.0),
                shows_thoughts: true,
                upkeep,
                ..Response::default()
            };
            out.fact(id.and_number(step), FactKind::Response(response));
        }
        emit_lineage(id, usage, out);
    }
    let mut step = 0;
    for (index, part) in (0..).zip(parts) {
        let own_id = id.and("part").and_number(index);
        let response = id.and_number(step);
        match (&*part.kind, &part.state) {
            ("step-finish", _) => step += 1,
            ("text", _) if !upkeep => out.emit(own_id, EventKind::Text(&part.text)),
            // Reasoning is emitted only once its message is complete, since until then it may grow.
            ("reasoning", _) if info.time.completed.is_some() => {
                let signed = part.metadata.as_ref().and_then(|it| it.anthropic.as_ref());
                emit_thought(out, response, &part.text, signed.map_or("", |it| &it.signature));
            }
            ("tool", Some(state)) if &*state.status != "pending" => {
                let call = call(Digest::of(&*part.call_id), &part.tool, state.input);
                out.call(own_id, ToolCall { group: Some(response), cwd, ..call });
            }
            ("tool", None) => out.unread().unknown_shape("tool"),
            (kind, _) if kind != "tool" && !part.call_id.is_empty() => out.unread().work(kind),
            _ => {}
        }
    }
    for (index, part) in (0..).zip(parts) {
        if let Some((state, result)) =
            part.state.as_ref().and_then(|it| Some((it, ended(part, it)?)))
        {
            out.at_time(state.time.completed.map(Time));
            out.result(id.and("part").and_number(index), result);
        }
    }
    let is_aborted = info.error.as_ref().is_some_and(|it| &*it.name == "MessageAbortedError");
    end_message(id, info.time.completed, is_aborted, out);
}

fn read_prompt(id: Digest, parts: &[Part<'_>], cwd: Option<&str>, out: &mut Emitter<'_>) {
    let is_typed = |part: &Part<'_>| {
        matches!(&*part.kind, "text" | "file" | "subtask")
            && part.synthetic != Some(true)
            && authorship::is_prompt([&*part.text])
    };
    if parts.iter().any(is_typed) {
        out.fact(id, FactKind::Prompt);
    }
    for file in parts.iter().filter_map(|part| part.source.as_ref()?.path.as_deref()) {
        out.fact(id.and(file), FactKind::Attachment(path::resolve(file, cwd)));
    }
}

fn ended<'a>(part: &Part<'_>, state: &'a State<'_>) -> Option<ToolResult<'a>> {
    let call_id = Digest::of(&*part.call_id);
    let exit = state.metadata.as_ref().and_then(|it| it.exit?.get().parse().ok());
    match &*state.status {
        "completed" => Some(completion(call_id, &part.tool, state.output.as_deref(), exit)),
        "error" => Some(failure(call_id, &state.error)),
        _ => None,
    }
}

/// The result of a call that OpenCode marks as completed. That includes a failed command, and a malformed call
/// under the tool name `invalid`.
pub(crate) fn completion<'a>(
    call_id: Digest,
    tool: &str,
    output: Option<&'a str>,
    exit: Option<i64>,
) -> ToolResult<'a> {
    let ending = |words: &str| {
        let notes = output.filter(|_| exit.is_none()).and_then(|it| it.rsplit_once("_metadata>\n"));
        tool == "bash" && notes.is_some_and(|(_, notes)| notes.contains(words))
    };
    let status = match exit {
        _ if ending("User aborted the command") => Status::Cancelled,
        _ if ending("exceeding timeout") || tool == "invalid" => Status::Failed,
        Some(code) if code != 0 => Status::Failed,
        _ => Status::Ok,
    };
    let output = output.map(|text| if text == "(no output)" { "" } else { text });
    ToolResult { call_id, status, exit_code: exit.map(|code| code as i32), output }
}

pub(crate) fn failure(call_id: Digest, error: &str) -> ToolResult<'_> {
    let refusals = ["user rejected permission", "user has specified a rule", "user dismissed this"];
    let status = match error {
        _ if refusals.iter().any(|refusal| error.contains(refusal)) => Status::Refused,
        "Tool execution aborted" => Status::Cancelled,
        _ => Status::Failed,
    };
    ToolResult { call_id, status, exit_code: None, output: Some(error) }
}

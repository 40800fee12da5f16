//! Cline's sessions: one JSON document for each agent, which is rewritten as the session goes on.

mod calls;
mod wire;

use std::path::Path;

use driftgate_model::event::EventKind;
use driftgate_model::fact::{Context, FactKind, Mode, Records, Response};
use driftgate_model::{Digest, Time, path};
use serde::{Deserialize, Serialize};

use self::calls::Calls;
use self::wire::{Document, Manifest, Message};
use super::{Format, authorship, emit_thought};
use crate::emitter::Emitter;
use crate::encoding::read_text;
use crate::json::owned;
use crate::names::bounded;
use crate::outline::Outline;

const AGENT: &str = "cline";
const RECORDS: Records = Records { interrupts: false, stop_hooks: false, ..Records::ALL };
/// The suffix of a session file's name.
pub(crate) const MESSAGES: &str = ".messages.json";
/// The start of the notice that Cline adds after history converted from its earlier format.
const CONVERTED: &str = "Warning: this is a legacy conversation";
/// Prefixes of the messages that Cline itself sends in the user's role.
const CONTINUATIONS: [&str; 2] = ["[TASK RESUMPTION]", "The user approved switching to act mode."];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cline;

impl Format for Cline {
    fn recognises(record: &Outline<'_>) -> bool {
        record.has_texts(&["sessionId", "updated_at", "agent"]) && record.has_list("messages")
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let document: Document<'_> = serde_json::from_str(record)?;
        // Converted history is skipped: it has no times or token counts, and many of its calls are only text.
        let is_notice = |message: &Message<'_>| {
            &*message.role == "user" && message.content.texts().any(|it| it.starts_with(CONVERTED))
        };
        let converted = document.messages.iter().position(is_notice).map_or(0, |at| at + 1);
        let messages = &document.messages[converted..];
        // The file is created before the first message, and stays if there never is one.
        if messages.is_empty() {
            return Ok(());
        }
        let cwd = enter(&document, messages.iter().find_map(|message| message.ts), out);
        if converted > 0 {
            out.unread().lose_work();
        }
        if document.version != 1 {
            out.unread().unknown_shape("messages");
        }
        let mut calls = Calls::default();
        for (index, message) in (0..).zip(messages) {
            let id = match &*message.id {
                "" => Digest::of(&*document.session_id).and_number(index),
                id => Digest::of(id),
            };
            out.at_time(message.ts.map(Time));
            match &*message.role {
                "assistant" => read_response(id, message, out),
                "user" => read_prompt(id, message, cwd.as_deref(), out),
                role => out.unread().work(role),
            }
            for block in &message.content.0 {
                match &*block.kind {
                    "tool_use" => calls.read_call(id, block, cwd.as_deref(), out),
                    "tool_result" => calls.read_result(id, block, out),
                    kind if block.input.is_some() => out.unread().work(kind),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// Enters the document's session, and returns the folder that it ran in.
fn enter(document: &Document<'_>, start: Option<i64>, out: &mut Emitter<'_>) -> Option<String> {
    let id = &*document.session_id;
    let parent = id.split_once("__").map(|(root, _)| root).filter(|_| &*document.agent != "lead");
    out.enter(AGENT, id);
    if let Some(parent) = parent {
        out.thread = Some(bounded(id).to_owned());
        out.part_of(parent);
    }
    out.opened_at(document.updated_at.as_deref());
    out.restart(start.map(Time), 0);
    let manifest = out.path.and_then(|file| manifest(file, parent.unwrap_or(id)));
    let Manifest { cwd, interactive } = manifest.unwrap_or_default();
    let cwd = cwd.or_else(|| {
        let (_, rest) = document.system_prompt.as_deref()?.split_once(". Working Directory: ")?;
        rest.lines()
            .next()
            .filter(|folder| path::is_absolute(&path::resolve(folder, None)))
            .map(str::to_owned)
    });
    out.context(Context {
        cwd: cwd.clone(),
        agent_version: document.origin.as_ref().and_then(|origin| owned(&origin.version)),
        mode: interactive.map(|is| if is { Mode::Interactive } else { Mode::Unattended }),
        records: RECORDS,
        ..Context::default()
    });
    cwd
}

fn manifest(messages: &Path, session_id: &str) -> Option<Manifest> {
    // The id is untrusted input, so only its last path component is used.
    let name = format!("{}.json", Path::new(session_id).file_name()?.to_str()?);
    let file = Some(messages.with_file_name(name)).filter(|file| file.is_file())?;
    serde_json::from_str(&read_text(&file).ok()?).ok()
}

fn read_response(id: Digest, message: &Message<'_>, out: &mut Emitter<'_>) {
    let is_notice = message.metadata.as_ref().is_some_and(|it| it.display_role.is_some());
    if is_notice && message.metrics.is_none() {
        return;
    }
    let thoughts = || message.content.0.iter().filter(|block| block.kind.ends_with("thinking"));
    let model = message.model_info.as_ref().and_then(|model| owned(&model.id));
    // Claude always leaves a block when it thinks. Other models may reason unseen.
    let shows_all_thoughts = model.as_deref().is_some_and(|model| model.contains("claude"));
    let may_have_reasoned = !shows_all_thoughts || thoughts().next().is_some();
    let response = Response {
        model,
        usage: message.metrics.map(|metrics| metrics.usage(may_have_reasoned)),
        cost_usd: message.metrics.and_then(|metrics| metrics.cost).filter(|cost| *cost > 0.0),
        shows_thoughts: true,
        ..Response::default()
    };
    out.fact(id, FactKind::Response(response));
    // A fork, or a session restored from a checkpoint, repeats messages with their ids and times.
    if let Some(time) = message.ts.filter(|_| out.thread.is_none()) {
        out.lineage(id.and_number(time as u64));
    }
    thoughts().for_each(|block| emit_thought(out, id, &block.thinking, ""));
    let text = message.content.text();
    if !text.is_empty() {
        out.emit(id.and("text"), EventKind::Text(&text));
    }
}

fn read_prompt(id: Digest, message: &Message<'_>, cwd: Option<&str>, out: &mut Emitter<'_>) {
    let blocks = &message.content.0;
    let text = message.content.text();
    let wrapped = text.split_once("<user_input").and_then(|(_, rest)| rest.split_once('>'));
    let words = wrapped.map_or(&*text, |(_, words)| words).trim_end_matches("</user_input>");
    // `user_run_span` is 0 both for Cline's reminders and for text typed mid-turn. Only typed text is `wrapped`.
    let is_clines = message.metadata.as_ref().is_some_and(|it| {
        it.kind.is_some()
            || it.display_role.is_some()
            || (it.user_run_span == Some(0) && wrapped.is_none())
    });
    if is_clines
        || blocks.iter().any(|block| &*block.kind == "tool_result")
        || CONTINUATIONS.iter().any(|opening| words.starts_with(opening))
        || !authorship::is_prompt([words])
    {
        return;
    }
    out.fact(id, FactKind::Prompt);
    for file in blocks.iter().filter_map(|block| block.path.as_deref()) {
        out.fact(id.and(file), FactKind::Attachment(path::resolve(file, cwd)));
    }
}

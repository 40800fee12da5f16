//! Pi's session files (a header, then a tree of entries), and the output of `pi --mode json`, with the same header.

mod wire;

use std::path::Path;

use driftgate_model::batch::Source;
use driftgate_model::event::{EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Context, FactKind, Records, Response, Status};
use driftgate_model::{Digest, Time};
use serde::{Deserialize, Serialize};

use self::wire::{Entry, Message, Usage};
use super::{Format, authorship, emit_thought};
use crate::emitter::Emitter;
use crate::json::{self, Raw, Str, leading_number, owned};
use crate::names::{is_unique, uuid_in};
use crate::outline::Outline;
use crate::unread::may_have_held_work;

const AGENT: &str = "pi";
const RECORDS: Records = Records { stop_hooks: false, ..Records::ALL };
/// The types of entry that are read, or are known to be of no use.
const KNOWN: [&str; 11] = [
    "message",
    "compaction",
    "branch_summary",
    "usage",
    "model_change",
    "thinking_level_change",
    "custom",
    "custom_message",
    "context_edit",
    "session_info",
    "label",
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pi {
    cwd: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    /// The session's own id, where it is a subagent of another.
    subagent: Option<String>,
    /// The previous entry's id. An entry with a different parent starts a new branch.
    leaf: Option<Digest>,
    /// The previous entry's timestamp, and how many entries in a row have had it.
    moment: (Digest, u64),
    is_stream: bool,
}

impl Format for Pi {
    fn recognises(record: &Outline<'_>) -> bool {
        let has_role = || record.object("message").is_some_and(|it| it.has_texts(&["role"]));
        match record.text("type") {
            Some("session") => record.has_texts(&["id", "timestamp", "cwd"]),
            Some("message") => record.has_texts(&["timestamp"]) && has_role(),
            Some("message_end") => has_role(),
            _ => false,
        }
    }

    fn source(&self) -> Source {
        if self.is_stream { Source::Stream } else { Source::File }
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let is_needed = |kind: &str| {
            matches!(kind, "session" | "message" | "message_end" | "compaction" | "branch_summary")
        };
        let Some(mut entry) = json::parse_if::<Entry<'_>>(record, is_needed)? else {
            out.skip_record(record, |kind| self.is_stream || KNOWN.contains(&kind));
            return Ok(());
        };
        self.is_stream |= matches!(&*entry.kind, "agent_start" | "message_start" | "message_end");
        match (&*entry.kind, &entry.message) {
            // A stream repeats each message as it grows and at the end of its turn, so only `message_end` is read.
            ("message_end", Some(message)) => {
                let time = message.timestamp.and_then(|time| time.get().parse().ok());
                entry.timestamp = time.map(|time| Str(Time(time).to_string().into()));
                entry.kind = Str("message".into());
            }
            ("message" | "message_end", None) if may_have_held_work(record) => {
                out.unread().unknown_shape(&entry.kind);
                if self.is_stream {
                    return Ok(());
                }
            }
            ("session", _) => {}
            _ if self.is_stream => return Ok(()),
            _ => {}
        }
        if let ("session", Some(id)) = (&*entry.kind, &entry.id) {
            self.read_header(id, &entry, out);
            return Ok(());
        }
        out.at(entry.timestamp.as_deref());
        if out.session().is_none() {
            out.enter_by_name(AGENT, record);
            out.at(entry.timestamp.as_deref());
            out.context(Context { records: RECORDS, ..Context::default() });
        }
        out.thread.clone_from(&self.subagent);
        let id = self.identify(&entry);
        self.follow_tree(id, &entry, out);
        if entry.thinking_level.is_some() {
            self.effort = owned(&entry.thinking_level);
        }
        match (&entry.message, &entry.usage) {
            (Some(message), _) if &*entry.kind == "message" => match &*message.role {
                "user" if authorship::is_prompt(message.content.texts()) => {
                    out.fact(id, FactKind::Prompt)
                }
                "assistant" => self.read_assistant(id, &entry, message, out),
                "toolResult" => self.read_result(id, message, out),
                role if message.usage.is_some() || message.tool_call_id.is_some() => {
                    out.unread().work(role)
                }
                "user" | "system" | "custom" | "bashExecution" => {}
                role => out.unread().other(role),
            },
            (_, Some(usage)) => self.read_upkeep(id, usage, out),
            _ if KNOWN.contains(&&*entry.kind) => {}
            _ => out.unread().record(&entry.kind, record),
        }
        if out.node.is_some() {
            out.fact(id, FactKind::Marker);
        }
        Ok(())
    }
}

impl Pi {
    fn read_header(&mut self, id: &str, header: &Entry<'_>, out: &mut Emitter<'_>) {
        out.enter(AGENT, id);
        out.opened_at(header.timestamp.as_deref());
        *self = Self {
            cwd: owned(&header.cwd),
            effort: owned(&header.thinking_level),
            ..Self::default()
        };
        let origin = header.parent_session.as_deref().or(header.branched_from.as_deref());
        if let Some(parent) = out.path.and_then(enclosing_session).filter(|parent| *parent != id) {
            out.part_of(parent);
            self.subagent = Some(id.to_owned());
            out.thread = Some(id.to_owned());
        }
        out.lineage_of(id);
        if let Some(origin) = origin.and_then(uuid_in) {
            out.lineage_of(origin);
        }
        out.context(Context {
            cwd: self.cwd.clone(),
            forked: origin.is_some(),
            records: RECORDS,
            ..Context::default()
        });
    }

    /// Makes an id for an entry. Its own id cannot be used, because Pi adds ids to an old file when it opens
    /// it.
    fn identify(&mut self, entry: &Entry<'_>) -> Digest {
        let moment = Digest::of(entry.timestamp.as_deref().unwrap_or_default());
        self.moment = (moment, if self.moment.0 == moment { self.moment.1 + 1 } else { 0 });
        let message = entry.message.as_ref();
        let own_id = message
            .and_then(|message| message.response_id.as_deref().or(message.tool_call_id.as_deref()));
        let role = message.map_or(&*entry.kind, |message| &message.role);
        match own_id {
            Some(own_id) if is_unique(own_id) && role == "assistant" => {
                Digest::of("response").and(own_id)
            }
            _ => moment.and_number(self.moment.1).and(role).and(own_id.unwrap_or_default()),
        }
    }

    fn follow_tree(&mut self, id: Digest, entry: &Entry<'_>, out: &mut Emitter<'_>) {
        let Some(node) = entry.id.as_deref().map(Digest::of) else { return };
        let parent = entry.parent_id.as_deref().map(Digest::of);
        if self.leaf.replace(node).is_some_and(|leaf| Some(leaf) != parent) {
            out.fact(id.and("rewind"), FactKind::Rewind(parent));
        }
        out.node = Some(node);
    }

    fn read_assistant(
        &mut self,
        id: Digest,
        entry: &Entry<'_>,
        message: &Message<'_>,
        out: &mut Emitter<'_>,
    ) {
        let stop_reason = message.stop_reason.as_deref();
        let cut_short = matches!(stop_reason, Some("aborted" | "error"));
        let usage = message.usage.filter(|usage| !usage.is_empty());
        if !cut_short || usage.is_some() {
            self.model = owned(&message.model);
            let tokens = message.usage.as_ref().map(Usage::tokens);
            out.lineage(match message.response_id.as_deref() {
                Some(response) if is_unique(response) => id,
                _ => id
                    .and(entry.id.as_deref().unwrap_or_default())
                    .and_number(tokens.map_or(0, |tokens| tokens.all_input())),
            });
            let response = Response {
                model: self.model.clone(),
                effort: self.effort.clone(),
                usage: tokens,
                cost_usd: usage.as_ref().and_then(Usage::cost_usd),
                shows_thoughts: true,
                ..Response::default()
            };
            out.fact(id, FactKind::Response(response));
        }
        // Only Anthropic's signatures are used. Other providers put JSON or a field name there, whose length says
        // nothing.
        let is_signed = match message.api.as_deref() {
            Some(api) => api == "anthropic-messages",
            None => message.provider.as_deref() == Some("anthropic"),
        };
        for (index, block) in (0..).zip(&message.content.0) {
            let block_id = id.and_number(index);
            match (&*block.kind, block.text.as_deref()) {
                ("text", Some(text)) => out.emit(block_id, EventKind::Text(text)),
                ("thinking", _) if block.redacted == Some(true) => emit_thought(out, id, "", ""),
                ("thinking", _) => {
                    let signature = block.thinking_signature.as_deref().filter(|_| is_signed);
                    emit_thought(
                        out,
                        id,
                        block.thinking.as_deref().unwrap_or_default(),
                        signature.unwrap_or_default(),
                    );
                }
                // Pi runs no call of a response that was cut short.
                ("toolCall", _) if !cut_short => {
                    let call_id = block.id.as_deref().map_or(block_id, Digest::of);
                    let tool = block.name.as_deref().unwrap_or("unnamed");
                    let call =
                        ToolCall { group: Some(id), ..self.call(call_id, tool, block.arguments) };
                    out.emit(block_id, EventKind::Call(call));
                }
                (kind, _) if (block.name.is_some() || block.arguments.is_some()) && !cut_short => {
                    out.unread().work(kind)
                }
                _ => {}
            }
        }
        if stop_reason == Some("aborted") {
            out.fact(id.and("interrupt"), FactKind::Interrupt);
        }
    }

    fn call<'a>(
        &'a self,
        call_id: Digest,
        tool: &'a str,
        arguments: Option<Raw<'a>>,
    ) -> ToolCall<'a> {
        ToolCall { cwd: self.cwd.as_deref(), ..super::call(call_id, tool, arguments) }
    }

    fn read_result(&self, id: Digest, message: &Message<'_>, out: &mut Emitter<'_>) {
        let call_id = Digest::of(message.tool_call_id.as_deref().unwrap_or_default());
        for (index, nested) in
            (0..).zip(message.nested_calls.iter().flat_map(|nested| &nested.calls))
        {
            let id = id.and_number(index);
            let inner = Digest::of(&*nested.id);
            let call = ToolCall {
                wrapper: Some(call_id),
                ..self.call(inner, &nested.name, nested.arguments)
            };
            out.emit(id, EventKind::Call(call));
            let result = match &*nested.status {
                "ok" => {
                    ToolResult { call_id: inner, status: Status::Ok, exit_code: None, output: None }
                }
                "error" => {
                    failure(inner, &nested.name, nested.error.as_deref().unwrap_or_default())
                }
                _ => continue,
            };
            out.emit(id.and("result"), EventKind::Result(result));
        }
        let text = message.content.text();
        let result = if message.is_error == Some(true) {
            failure(call_id, message.tool_name.as_deref().unwrap_or_default(), &text)
        } else {
            let output = message.content.is_all_text().then_some(&*text);
            ToolResult { call_id, status: Status::Ok, exit_code: None, output }
        };
        out.emit(id, EventKind::Result(result));
        if let Some(usage) = &message.usage {
            self.read_upkeep(id.and("usage"), usage, out);
        }
    }

    fn read_upkeep(&self, id: Digest, usage: &Usage, out: &mut Emitter<'_>) {
        if !usage.is_empty() {
            let model = self.model.clone();
            let tokens = Some(usage.tokens());
            let cost_usd = usage.cost_usd();
            let response =
                Response { model, usage: tokens, cost_usd, upkeep: true, ..Response::default() };
            out.fact(id, FactKind::Response(response));
        }
    }
}

/// Tells a failure from the other things that Pi marks with `isError`.
pub(crate) fn failure<'a>(call_id: Digest, tool: &str, text: &'a str) -> ToolResult<'a> {
    let text = text.trim_end();
    let (before, last_line) = text.rsplit_once('\n').unwrap_or(("", text));
    let exit_code = last_line.strip_prefix("Command exited with code ").and_then(leading_number);
    let is_veto = ["Tool execution was blocked", "Blocked", "Denied", "Rejected"]
        .iter()
        .any(|veto| text.starts_with(veto))
        || (tool == "bash"
            && ["blocked", "denied by", "rejected by"]
                .iter()
                .any(|veto| before.is_empty() && text.contains(veto)));
    let status = match last_line {
        _ if exit_code.is_some() => Status::Failed,
        "Command aborted" | "Operation aborted" | "Skipped due to queued user message." => {
            Status::Cancelled
        }
        _ if is_veto => Status::Refused,
        _ => Status::Failed,
    };
    let output =
        if exit_code.is_some() { before.trim_end().trim_end_matches("(no output)") } else { text };
    ToolResult { call_id, status, exit_code, output: Some(output) }
}

/// The id of a subagent's parent. Subagent extensions write below a folder named like the parent's file, `<time>_<id>`.
fn enclosing_session(file: &Path) -> Option<&str> {
    file.ancestors().skip(1).take(4).find_map(|folder| {
        let (time, id) = folder.file_name()?.to_str()?.split_once("Z_")?;
        (time.starts_with("20") && uuid_in(id) == Some(id)).then_some(id)
    })
}

//! Cursor's agent transcripts: prompts and tool calls, with no ids, results, tokens or model.
//!
//! A response's text is not read, because Cursor writes the model's thinking into it.

mod project;

use std::path::Path;

use driftgate_model::event::{Arguments, ToolCall, ToolResult};
use driftgate_model::fact::{Context, FactKind, Records, Response, Status};
use driftgate_model::{Digest, Time};
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::{Format, authorship, call};
use crate::emitter::Emitter;
use crate::json::{self, Content, Raw, Str};
use crate::names::{bounded, uuid_in};
use crate::outline::Outline;

const AGENT: &str = "cursor";
/// `interrupts` is false because Cursor drops its note of an aborted turn when it rewrites the file.
const RECORDS: Records = Records {
    prompts: true,
    messages: false,
    interrupts: false,
    stop_hooks: false,
    thinking: false,
    undated: true,
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Cursor {
    messages: u64,
    /// The time of the latest prompt. An edited prompt takes the place of the old one, but has a new time.
    asked_at_ms: Option<i64>,
    cwd: Option<String>,
    has_calls: bool,
    follows_response: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Entry<'a> {
    role: Option<Str<'a>>,
    message: Message<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    content: Content<Block<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    text: Option<Str<'a>>,
    name: Str<'a>,
    input: Option<Raw<'a>>,
}

impl<'de: 'a, 'a> From<Str<'de>> for Block<'a> {
    fn from(text: Str<'de>) -> Self {
        Self { text: Some(text), ..Self::default() }
    }
}

impl json::Block for Block<'_> {
    fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }
}

impl Format for Cursor {
    fn recognises(record: &Outline<'_>) -> bool {
        record.has_only(&["role", "message"])
            && matches!(record.text("role"), Some("user" | "assistant"))
            && record.object("message").is_some_and(|it| it.has_only(&["content"]))
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let Entry { role, message: Message { content } } = serde_json::from_str(record)?;
        let Some(role) = role else {
            out.skip_record(record, |kind| matches!(kind, "turn_ended" | "metadata"));
            return Ok(());
        };
        let text = content.text();
        if &*role == "user" {
            self.asked_at_ms = time_in(&text).map(|time| time.0).or(self.asked_at_ms);
        }
        out.thread = out.path.filter(|file| parent_id(file).is_some()).and_then(session_id);
        let is_first = out.session().is_none();
        if is_first {
            let id = out.path.and_then(session_id);
            out.enter(AGENT, &id.unwrap_or_else(|| Digest::of(&*text).to_string()));
            if let Some(parent) = out.path.and_then(parent_id) {
                out.part_of(parent);
            }
        }
        out.at_time(Some(self.asked_at_ms.map_or(out.written, Time)));
        let was_unplaced = self.cwd.is_none();
        if let Some(file) = out.path.filter(|_| was_unplaced) {
            self.cwd = content.0.iter().find_map(|block| project::among(block.input?, file));
        }
        if is_first || (was_unplaced && self.cwd.is_some()) {
            out.context(Context { cwd: self.cwd.clone(), records: RECORDS, ..Context::default() });
        }
        self.messages += 1;
        let id = Digest::of(out.thread.as_deref().unwrap_or_default())
            .and_number(self.messages)
            .and_number(self.asked_at_ms.unwrap_or(0) as u64);
        match &*role {
            "assistant" => self.read_response(id, &content.0, out),
            "user" if authorship::is_typed(query_in(&text)) => out.fact(id, FactKind::Prompt),
            "user" => {}
            role => out.unread().record(role, record),
        }
        self.follows_response = &*role == "assistant";
        Ok(())
    }
}

impl Cursor {
    fn read_response(&mut self, id: Digest, blocks: &[Block<'_>], out: &mut Emitter<'_>) {
        // Two responses in a row imply a tool call between them. Early versions did not log calls.
        if self.follows_response && !self.has_calls {
            out.unread().lose_work();
        }
        out.fact(id.and("response"), FactKind::Response(Response::default()));
        for (index, block) in (0..).zip(blocks) {
            match &*block.kind {
                "tool_use" => self.read_call(id, id.and_number(index), block, out),
                kind if block.input.is_some() => out.unread().work(kind),
                _ => {}
            }
        }
    }

    fn read_call(&mut self, group: Digest, id: Digest, block: &Block<'_>, out: &mut Emitter<'_>) {
        self.has_calls = true;
        let made = call(id, &block.name, block.input);
        let patch: Option<Str<'_>> = block.input.and_then(Raw::parse);
        let arguments = patch.as_deref().map_or(made.arguments, Arguments::Text);
        out.call(id, ToolCall { arguments, group: Some(group), cwd: self.cwd.as_deref(), ..made });
        // A `Task` call is assumed to have started its subagent, so that counts become lower bounds if the subagent's
        // log is missing.
        let status = if &*block.name == "Task" { Status::Ok } else { Status::Unknown };
        out.result(id, ToolResult { call_id: id, status, exit_code: None, output: None });
    }
}

/// The conversation's id, which only the file's name holds. It is a UUID, with or without a prefix.
fn session_id(file: &Path) -> Option<String> {
    let name = file.file_name()?.to_str()?;
    let uuid = uuid_in(name)?;
    Some(bounded(&name[..name.rfind(uuid)? + uuid.len()]).to_owned())
}

/// For a subagent's file in `ID/subagents/`, the parent's `ID`.
fn parent_id(file: &Path) -> Option<&str> {
    let folder = file.parent().filter(|folder| folder.ends_with("subagents"))?;
    folder.parent()?.file_name()?.to_str()
}

fn between<'a>(text: &'a str, opening: &str, closing: &str) -> Option<&'a str> {
    Some(text.split_once(opening)?.1.split_once(closing)?.0)
}

/// The person's own words, without what Cursor puts around them.
fn query_in(text: &str) -> &str {
    let after_time = || text.split_once("</timestamp>").map_or(text, |(_, rest)| rest);
    between(text, "<user_query>", "</user_query>").unwrap_or_else(after_time)
}

/// Reads `<timestamp>Sunday, Mar 1, 2026, 3:30 PM (UTC+5:30)</timestamp>` before a prompt.
fn time_in(text: &str) -> Option<Time> {
    let preamble = text.split("<user_query>").next()?;
    let (local, offset) = between(preamble, "<timestamp>", ")</timestamp>")?.split_once(" (UTC")?;
    let local = local.split_once(", ")?.1.replace('\u{202f}', " ");
    let local = DateTime::strptime("%b %d, %Y, %I:%M %p", local).ok()?;
    let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "00"));
    let (sign, hours) = hours.split_at_checked(1).unwrap_or(("+", "0"));
    Time::parse(&format!("{local}{sign}{hours:0>2}:{minutes}"))
}

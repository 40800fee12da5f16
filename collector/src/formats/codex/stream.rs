//! The output of `codex exec --json`. It has no times, model or folder, and gives only token totals.

use driftgate_model::Digest;
use driftgate_model::batch::Source;
use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Context, Mode, Records, TallyOf};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::AGENT;
use super::output::status_of_item;
use crate::emitter::Emitter;
use crate::formats::{Format, call, emit_totals};
use crate::json::{self, Raw, Str, number};
use crate::outline::Outline;

/// The types of line that are of no use, or only repeat what is read elsewhere.
const IGNORED: [&str; 5] = ["turn.started", "turn.failed", "item.started", "item.updated", "error"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct CodexStream {
    /// A digest of all items of this run so far. It serves as an id, as the items' own ids start again when a
    /// thread is resumed.
    trail: Digest,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    thread_id: Option<Str<'a>>,
    item: Option<Item<'a>>,
    usage: Option<Totals>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    #[serde(rename = "type", alias = "item_type")]
    kind: Str<'a>,
    id: Str<'a>,
    text: Str<'a>,
    status: Option<Str<'a>>,
    command: Str<'a>,
    aggregated_output: Option<Str<'a>>,
    #[serde(deserialize_with = "number")]
    exit_code: Option<i64>,
    changes: Vec<Change<'a>>,
    tool: Option<Str<'a>>,
    arguments: Option<Raw<'a>>,
    query: Str<'a>,
}

#[derive(Deserialize)]
struct Change<'a> {
    #[serde(borrow)]
    path: Str<'a>,
    kind: Str<'a>,
}

/// The token counts of the whole thread so far.
#[derive(Deserialize)]
struct Totals {
    #[serde(default, deserialize_with = "number")]
    input_tokens: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    cached_input_tokens: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    cache_write_input_tokens: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    output_tokens: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    reasoning_output_tokens: Option<f64>,
}

impl Format for CodexStream {
    fn recognises(record: &Outline<'_>) -> bool {
        match record.text("type") {
            Some("thread.started") => record.has_texts(&["thread_id"]),
            Some("item.completed") => record.object("item").is_some(),
            _ => false,
        }
    }

    fn source(&self) -> Source {
        Source::Stream
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let is_needed =
            |kind: &str| matches!(kind, "thread.started" | "item.completed" | "turn.completed");
        let line = json::parse_if::<Line<'_>>(record, is_needed)?;
        let Some(line) = line.filter(|line| is_needed(&line.kind)) else {
            out.skip_record(record, |kind| IGNORED.contains(&kind));
            return Ok(());
        };
        let is_opening = line.thread_id.is_some() || out.session().is_none();
        match line.thread_id.as_deref() {
            Some(id) => drop(out.enter(AGENT, id)),
            None if is_opening => out.enter_by_name(AGENT, record),
            None => {}
        }
        out.date_by_file();
        if is_opening {
            self.trail = Digest::default();
            let records = Records { messages: true, undated: true, ..Records::default() };
            out.context(Context { mode: Some(Mode::Unattended), records, ..Context::default() });
        }
        match &line.item {
            Some(item) => self.read_item(item, out),
            None if &*line.kind == "item.completed" => out.unread().unknown_shape(&line.kind),
            None => {}
        }
        if let Some(totals) = line.usage {
            let amounts = [
                (TallyOf::AllInput, totals.input_tokens),
                (TallyOf::CacheRead, totals.cached_input_tokens),
                (TallyOf::CacheWrite, totals.cache_write_input_tokens),
                (TallyOf::Output, totals.output_tokens),
                (TallyOf::Reasoning, totals.reasoning_output_tokens),
            ];
            emit_totals(out, Digest::of("thread"), None, amounts);
        }
        Ok(())
    }
}

impl CodexStream {
    fn read_item(&mut self, item: &Item<'_>, out: &mut Emitter<'_>) {
        let output = item.aggregated_output.as_deref();
        let parts = [&*item.id, &item.text, &item.command, output.unwrap_or_default()];
        self.trail = parts.iter().fold(self.trail, |trail, part| trail.and(part));
        let id = self.trail;
        let (tool, arguments) = match &*item.kind {
            "agent_message" | "assistant_message" => {
                return out.emit(id, EventKind::Text(&item.text));
            }
            "command_execution" => ("exec_command", json!({"cmd": &*item.command})),
            "file_change" => ("apply_patch", json!({"input": as_patch(&item.changes, id)})),
            "web_search" => ("web_search", json!({"query": &*item.query})),
            "mcp_tool_call" | "collab_tool_call" => {
                (item.tool.as_deref().unwrap_or("mcp"), json!({}))
            }
            kind if item.tool.is_some() || !item.command.is_empty() || !item.changes.is_empty() => {
                return out.unread().work(kind);
            }
            _ => return,
        };
        let written = arguments.to_string();
        let arguments = Arguments::Json(item.arguments.map_or(&written, Raw::get));
        out.call(id, ToolCall { arguments, ..call(id, tool, None) });
        let exit_code = item.exit_code.map(|code| code as i32);
        let status = status_of_item(item.status.as_deref(), exit_code);
        out.result(id, ToolResult { call_id: id, status, exit_code, output });
    }
}

/// Writes file changes as a patch. The stream has no diffs, so `id` is added to keep two edits of a file distinct.
fn as_patch(changes: &[Change<'_>], id: Digest) -> String {
    let header = |change: &Change<'_>| match &*change.kind {
        "add" => format!("*** Add File: {}\n", &*change.path),
        "delete" => format!("*** Delete File: {}\n", &*change.path),
        _ => format!("*** Update File: {}\n", &*change.path),
    };
    format!("*** Begin Patch\n{}@@ {id}\n", changes.iter().map(header).collect::<String>())
}

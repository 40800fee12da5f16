//! Codex's tool calls and their results, made directly or from a script in code mode.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt::Write as _;

use driftgate_model::Digest;
use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::Status;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::output::{Output, status_of_item};
use super::wire::{Item, Payload};
use crate::emitter::Emitter;
use crate::json::Str;

/// How many unfinished processes and polls are remembered.
const MOST_PENDING: usize = 64;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Calls {
    pub last: Digest,
    /// The first call of the current response. The log has no response ids, but a result ends one.
    group: Option<Digest>,
    /// The code-mode script that is running.
    script: Option<Digest>,
    /// Processes that outlived their call, by number.
    running: VecDeque<(i32, Digest)>,
    /// Polls that await their result, with the number of the process polled.
    polls: VecDeque<(i32, Digest)>,
}

impl Calls {
    pub fn read_call(
        &mut self,
        call: &Payload<'_>,
        cwd: Option<&str>,
        out: &mut Emitter<'_>,
    ) -> serde_json::Result<()> {
        let raw = call.arguments.or(call.input).or(call.action).map(|raw| raw.get());
        let text: Option<Cow<'_, str>> = match raw {
            Some(raw) if raw.starts_with('"') => Some(driftgate_json::from_str::<Str<'_>>(raw)?.0),
            raw => raw.map(Cow::Borrowed),
        };
        let arguments = match text.as_deref() {
            None => Arguments::Hidden,
            Some(text) if &*call.kind == "custom_tool_call" => Arguments::Text(text),
            Some(json) => Arguments::Json(json),
        };
        let tool = call.name.as_deref().unwrap_or_else(|| call.kind.trim_end_matches("_call"));
        let call_id = match &call.call_id {
            Some(id) => Digest::of(&**id),
            None => self.last.and(raw.unwrap_or_default()),
        };
        self.last = call_id;
        if tool == "exec" {
            self.script = Some(call_id);
        }
        if tool == "write_stdin" {
            let arguments: Value =
                driftgate_json::from_str(text.as_deref().unwrap_or_default()).unwrap_or_default();
            if let Some(process) = arguments["session_id"].as_i64() {
                remember(&mut self.polls, process as i32, call_id);
            }
        }
        let group = Some(*self.group.get_or_insert(call_id));
        let call = ToolCall { call_id, group, wrapper: None, tool, arguments, cwd };
        out.emit(call_id.and("call"), EventKind::Call(call));
        Ok(())
    }

    pub fn read_output(&mut self, payload: &Payload<'_>, out: &mut Emitter<'_>) {
        let call_id = Digest::of(payload.call_id.as_deref().unwrap_or_default());
        self.end_response();
        self.script.take_if(|script| *script == call_id);
        let polled =
            take(&mut self.polls, |(_, poll)| *poll == call_id).map(|(process, _)| process);
        let unremarkable =
            ToolResult { call_id, status: Status::Ok, exit_code: None, output: None };
        match Output::parse(&payload.output.text()) {
            Output::Running(_) if polled.is_some() => emit_result(unremarkable, out),
            Output::Running(process) => remember(&mut self.running, process, call_id),
            Output::Ended { status, exit_code, text } => {
                let output = payload.output.is_all_text().then_some(&*text);
                let result = ToolResult { call_id, status, exit_code, output };
                // The exit code that a poll brings is that of the command, not of the poll.
                match take(&mut self.running, |(process, _)| {
                    Some(*process) == polled && exit_code.is_some()
                }) {
                    Some((_, command)) => {
                        emit_result(ToolResult { call_id: command, output: None, ..result }, out);
                        emit_result(unremarkable, out);
                    }
                    None => emit_result(result, out),
                }
            }
        }
    }

    pub fn end_response(&mut self) {
        self.group = None;
    }

    /// Reads a finished step. In code mode this is the only record of what the script did.
    pub fn read_item(&self, item: &Item<'_>, cwd: Option<&str>, out: &mut Emitter<'_>) {
        let (tool, text) = match (&*item.kind, item.source.as_deref()) {
            (_, Some("user_shell" | "unified_exec_interaction")) => return,
            ("CommandExecution", _) => (
                "exec_command",
                format!(r#"{{"cmd":{}}}"#, item.command.map_or("null", |command| command.get())),
            ),
            ("FileChange", _) => ("apply_patch", as_patch(item)),
            ("McpToolCall", _) => (
                item.tool.as_deref().unwrap_or("mcp"),
                item.arguments.map_or("{}", |json| json.get()).to_owned(),
            ),
            ("ImageView", _) => (
                "view_image",
                serde_json::json!({ "path": item.path.as_deref().map(local_path) }).to_string(),
            ),
            _ => return,
        };
        let arguments =
            if tool == "apply_patch" { Arguments::Text(&text) } else { Arguments::Json(&text) };
        let call_id = Digest::of(&*item.id);
        let own_cwd = item.cwd.as_deref().map(local_path);
        let cwd = own_cwd.as_deref().or(cwd);
        // A direct call is logged as an item too, under the same id.
        out.echo = true;
        let call =
            ToolCall { call_id, group: self.group, wrapper: self.script, tool, arguments, cwd };
        out.emit(call_id.and("call"), EventKind::Call(call));
        out.echo = false;

        let exit_code = item.exit_code.map(|code| code as i32);
        let status = status_of_item(item.status.as_deref(), exit_code);
        let output = item.aggregated_output.as_deref().or(item.stderr.as_deref());
        emit_result(ToolResult { call_id, status, exit_code, output }, out);
    }
}

/// An MCP tool's text output does not show that it failed; this event, which comes first, does.
pub(super) fn read_mcp_end(payload: &Payload<'_>, out: &mut Emitter<'_>) -> serde_json::Result<()> {
    let (Some(id), Some(result)) = (&payload.call_id, payload.result) else { return Ok(()) };
    let parsed: Value = driftgate_json::from_str(result.get())?;
    let status = match parsed["Err"].as_str() {
        Some(error) if error.starts_with("user rejected") => Status::Refused,
        Some(error) if error.starts_with("user cancelled") => Status::Cancelled,
        None if parsed["Ok"]["isError"] != true => return Ok(()),
        _ => Status::Failed,
    };
    emit_result(
        ToolResult {
            call_id: Digest::of(&**id),
            status,
            exit_code: None,
            output: Some(result.get()),
        },
        out,
    );
    Ok(())
}

fn emit_result(result: ToolResult<'_>, out: &mut Emitter<'_>) {
    out.emit(result.call_id.and("result"), EventKind::Result(result));
}

/// Writes a `FileChange` item as the patch that would have made it.
fn as_patch(item: &Item<'_>) -> String {
    let mut patch = "*** Begin Patch\n".to_owned();
    for (path, change) in &item.changes {
        let verb = match &*change.kind {
            "add" => "Add",
            "delete" => "Delete",
            _ => "Update",
        };
        let _ = writeln!(patch, "*** {verb} File: {path}");
        if let Some(target) = change.move_path.as_deref() {
            let _ = writeln!(patch, "*** Move to: {target}");
        }
        let body = change.unified_diff.as_deref().or(change.content.as_deref());
        let _ = writeln!(patch, "@@ {}", Digest::of(body.unwrap_or_default()));
    }
    patch
}

fn local_path(path_or_url: &str) -> Cow<'_, str> {
    match path_or_url.strip_prefix("file://") {
        Some(path) => percent_decode_str(path).decode_utf8_lossy(),
        None => Cow::Borrowed(path_or_url),
    }
}

fn remember(pending: &mut VecDeque<(i32, Digest)>, process: i32, call: Digest) {
    pending.push_front((process, call));
    pending.truncate(MOST_PENDING);
}

fn take(
    pending: &mut VecDeque<(i32, Digest)>,
    wanted: impl Fn(&(i32, Digest)) -> bool,
) -> Option<(i32, Digest)> {
    pending.remove(pending.iter().position(wanted)?)
}

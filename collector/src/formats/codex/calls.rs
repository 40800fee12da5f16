//! Codex's tool calls and their results. In code mode, the model writes a script that makes the calls.

use std::borrow::Cow;
use std::fmt::Write as _;

use driftgate_analysis::reduce::test_source::may_hold_tests;
use driftgate_model::Digest;
use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::Status;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::output::{Output, status_of, status_of_item};
use super::script::Script;
use super::wire::{Item, Payload};
use crate::emitter::Emitter;
use crate::formats::pending::Pending;
use crate::json::{self, Str, leading_number};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Calls {
    pub last: Digest,
    /// The id of the current response's first call, which groups its calls. The log has no response ids, so a tool
    /// result is taken to end a response.
    group: Option<Digest>,
    /// The code-mode script that is running.
    script: Option<Digest>,
    /// The calls whose processes are still running after the call returned, by Codex's process number.
    running: Pending<i32, Digest>,
    /// The `write_stdin` calls (polls) that await their result, by the number of the process polled.
    polls: Pending<i32, Digest>,
    /// Whether the log has an item for each command, so that scripts' output need not be searched for exit codes.
    has_command_items: bool,
    /// Scripts that await output, by the id of the call that will return it: the script's own `exec`, or a `wait`.
    scripts: Pending<Digest, Script>,
    /// Scripts still running after their call returned, by the cell ID that Codex gave them.
    cells: Pending<i32, Script>,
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
            Some(raw) if raw.starts_with('"') => Some(serde_json::from_str::<Str<'_>>(raw)?.0),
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
            self.scripts.insert(call_id, Script::new(call_id, text.as_deref().unwrap_or_default()));
        }
        let number = |key: &str| {
            let arguments: Value = json::embedded(text.as_deref()?)?;
            leading_number(arguments[key].to_string().trim_matches('"'))
        };
        if tool == "write_stdin"
            && let Some(process) = number("session_id")
        {
            self.polls.insert(process, call_id);
        }
        if tool == "wait"
            && let Some(script) = number("cell_id").and_then(|cell| self.cells.remove(&cell))
        {
            self.scripts.insert(call_id, script);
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
        let polled = self.polls.remove_if(|_, poll| *poll == call_id).map(|(process, _)| process);
        let script = self.scripts.remove(&call_id).filter(|_| !self.has_command_items);
        match Output::parse(&payload.output.text()) {
            Output::Running(_) if polled.is_some() => emit_result(bare(call_id, Status::Ok), out),
            Output::Running(process) => {
                self.running.insert(process, call_id);
                emit_unknown(call_id, out);
            }
            Output::Ended { status, exit_code, text } => {
                let output = payload.output.is_all_text().then_some(&*text);
                let result = ToolResult { call_id, status, exit_code, output };
                if let Some(script) = script.filter(|_| text.starts_with("Script ")) {
                    return self.read_script_output(script, &text, result, out);
                }
                // An exit code in a poll's result belongs to the polled command, not to the poll.
                match polled
                    .and_then(|process| exit_code.and_then(|_| self.running.remove(&process)))
                {
                    Some(command) => {
                        let output = output.filter(|last| !last.trim().is_empty());
                        emit_result(ToolResult { call_id: command, output, ..result }, out);
                        emit_result(bare(call_id, Status::Ok), out);
                    }
                    None => emit_result(result, out),
                }
            }
        }
    }

    /// Works out from a script's output how its commands ended. `result` belongs to the script's own call or to a
    /// `wait` for it, and says only whether the script threw.
    fn read_script_output(
        &mut self,
        mut script: Script,
        text: &str,
        result: ToolResult<'_>,
        out: &mut Emitter<'_>,
    ) {
        let (header, body) = text.split_once("\nOutput:").unwrap_or((text, ""));
        let body = body.trim_start();
        let printed = script.printed(body);
        let mut codes: Vec<i32> = printed.iter().filter_map(|it| it.exit_code).collect();
        if script.commands == 0 {
            // The exit code is that of the process which the script polled.
            let ended = script.polled.zip(codes.first().copied());
            if let Some((process, code)) = ended
                && let Some(command) = self.running.remove(&process)
            {
                let last = printed.iter().find_map(|it| it.output.as_deref());
                let output = last.filter(|last| !last.trim().is_empty());
                let exited = bare(command, status_of(code));
                emit_result(ToolResult { exit_code: Some(code), output, ..exited }, out);
            }
            codes.clear();
        } else {
            for process in printed.iter().filter_map(|it| it.process) {
                self.running.insert(process, script.call_id);
            }
        }
        let exit_code = codes.iter().copied().find(|code| *code != 0).or(codes.first().copied());
        script.commands = script.commands.saturating_sub(codes.len());
        let cell = header.strip_prefix("Script running with cell ID ").and_then(leading_number);
        let status = match exit_code.map(status_of) {
            _ if result.status != Status::Ok => result.status,
            _ if header.starts_with("Script terminated") => Status::Cancelled,
            Some(status) if status != Status::Ok => status,
            _ if script.commands > 0 => Status::Unknown,
            _ => Status::Ok,
        };
        let output = match printed.as_slice() {
            [only] => only.output.as_deref().or(Some(body)),
            _ => Some(body),
        };
        let output = result.output.and(output);
        match status {
            Status::Unknown => emit_unknown(script.call_id, out),
            // The script is still running and may yet throw, so it gets no result yet. It only polls or uses other
            // tools.
            Status::Ok if cell.is_some() => {}
            _ => {
                emit_result(ToolResult { call_id: script.call_id, status, exit_code, output }, out)
            }
        }
        if result.call_id != script.call_id {
            emit_result(bare(result.call_id, Status::Ok), out);
        }
        if let Some(cell) = cell {
            self.cells.insert(cell, script);
        }
    }

    pub fn end_response(&mut self) {
        self.group = None;
    }

    /// Reads a finished step. In code mode this is the only record of what the script did.
    pub fn read_item(&mut self, item: &Item<'_>, cwd: Option<&str>, out: &mut Emitter<'_>) {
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
        self.has_command_items |= tool == "exec_command";
        let arguments =
            if tool == "apply_patch" { Arguments::Text(&text) } else { Arguments::Json(&text) };
        let call_id = Digest::of(&*item.id);
        let own_cwd = item.cwd.as_deref().map(local_path);
        let cwd = own_cwd.as_deref().or(cwd);
        // Marked as an echo, because a direct call is logged both as a call and as an item, under the same id.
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

/// Reads `mcp_tool_call_end`. It comes before an MCP tool's text output, and unlike that text it shows a failure.
pub(super) fn read_mcp_end(payload: &Payload<'_>, out: &mut Emitter<'_>) -> serde_json::Result<()> {
    let (Some(id), Some(result)) = (&payload.call_id, payload.result) else { return Ok(()) };
    let parsed: Value = json::tree(result.get()).unwrap_or_default();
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

/// Emits an unknown result, for a command that is still running or hid its exit code. A later result replaces it.
fn emit_unknown(call_id: Digest, out: &mut Emitter<'_>) {
    out.result(call_id.and("unknown"), bare(call_id, Status::Unknown));
}

fn bare(call_id: Digest, status: Status) -> ToolResult<'static> {
    ToolResult { call_id, status, exit_code: None, output: None }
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
        // The diff is included only for test files, where it is checked for changes that weaken a test.
        if may_hold_tests(path) {
            let _ = writeln!(patch, "{}", change.unified_diff.as_deref().unwrap_or_default());
        }
    }
    patch
}

fn local_path(path_or_url: &str) -> Cow<'_, str> {
    match path_or_url.strip_prefix("file://") {
        Some(path) => percent_decode_str(path).decode_utf8_lossy(),
        None => Cow::Borrowed(path_or_url),
    }
}

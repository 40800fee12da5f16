//! Reads the results of Copilot CLI's tool calls. A command may end long after its call has returned.

use driftgate_model::Digest;
use driftgate_model::event::ToolResult;
use driftgate_model::fact::Status;
use serde::{Deserialize, Serialize};

use super::wire::{Data, Shell};
use crate::emitter::Emitter;
use crate::formats::pending::Pending;
use crate::json::{Raw, leading_number};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Results {
    /// The calls whose commands are still running, by shell.
    running: Pending<Digest, Digest>,
    /// The calls that read, write to or stop a shell, and await their result.
    polls: Pending<Digest, Poll>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Poll {
    shell: Digest,
    stops: bool,
}

impl Results {
    pub fn read_start(&mut self, call_id: Digest, data: &Data<'_>) {
        let Some((verb @ ("read" | "write" | "stop"), "bash" | "powershell")) =
            data.tool_name.split_once('_')
        else {
            return;
        };
        let arguments = data.arguments.and_then(Raw::parse);
        let Shell { shell_id, .. } = arguments.unwrap_or_default();
        let shell = Digest::of(shell_id.as_deref().unwrap_or_default());
        self.polls.insert(call_id, Poll { shell, stops: verb == "stop" });
    }

    pub fn read_completion(
        &mut self,
        id: Digest,
        call_id: Digest,
        data: &Data<'_>,
        out: &mut Emitter<'_>,
    ) {
        let error = data.error.as_ref();
        let text = data.result.as_ref().and_then(|result| result.content.as_deref());
        let text = error.and_then(|error| error.message.as_deref()).or(text);
        let code = error.and_then(|error| error.code.as_deref());
        let mut result = result(call_id, text, data.success == Some(false), code);
        let reported = data.shell_execution.as_ref().and_then(|shell| shell.exit_code);
        if let (Some(code), Status::Ok, None) = (reported, result.status, result.exit_code) {
            result.status = status_of(code as i32);
            result.exit_code = Some(code as i32);
        }
        match self.polls.remove(&call_id) {
            // An exit code in a poll's result belongs to the polled command, not to the poll.
            Some(poll) if data.success != Some(false) => {
                if poll.stops {
                    self.end(poll.shell, Status::Cancelled, None, out);
                } else if result.exit_code.is_some() {
                    self.end(poll.shell, result.status, result.exit_code, out);
                }
                result.status = Status::Ok;
                result.exit_code = None;
            }
            Some(_) => {}
            None => {
                if let Some(shell) = text.and_then(running_shell) {
                    self.running.insert(Digest::of(shell), call_id);
                }
            }
        }
        out.result(id, result);
    }

    pub fn read_notification(&mut self, data: &Data<'_>, out: &mut Emitter<'_>) {
        let about = data.kind.and_then(Raw::parse);
        if let Some(Shell { shell_id: Some(shell), exit_code: Some(code) }) = about {
            self.end(Digest::of(&*shell), status_of(code as i32), Some(code as i32), out);
        }
    }

    fn end(
        &mut self,
        shell: Digest,
        status: Status,
        exit_code: Option<i32>,
        out: &mut Emitter<'_>,
    ) {
        if let Some(call_id) = self.running.remove(&shell) {
            out.result(call_id.and("end"), ToolResult { call_id, status, exit_code, output: None });
        }
    }
}

/// Parses a tool result. Copilot calls a failed command a success, so the exit code is read from the last line, as in
/// `<… with exit code 1>`.
pub(crate) fn result<'a>(
    call_id: Digest,
    text: Option<&'a str>,
    failed: bool,
    error_code: Option<&str>,
) -> ToolResult<'a> {
    const REFUSALS: [&str; 3] = [
        "Denied by preToolUse hook",
        "Permission denied and could not request",
        "The user rejected this tool call",
    ];
    let ending = text.and_then(footer).and_then(|(output, footer)| {
        Some((output, leading_number(footer.split_once("with exit code ")?.1)?))
    });
    let is_refused = matches!(error_code, Some("rejected" | "denied"))
        || (failed && text.is_some_and(|text| REFUSALS.iter().any(|it| text.starts_with(it))));
    let status = match ending {
        _ if is_refused => Status::Refused,
        _ if failed => Status::Failed,
        Some((_, code)) => status_of(code),
        None if text.and_then(running_shell).is_some() => Status::Unknown,
        None => Status::Ok,
    };
    let (output, exit_code) = ending.unzip();
    ToolResult { call_id, status, exit_code, output: output.or(text) }
}

fn status_of(exit_code: i32) -> Status {
    if exit_code == 0 { Status::Ok } else { Status::Failed }
}

/// Splits a result into its output and the text of its last line, if that line is in angle brackets.
fn footer(text: &str) -> Option<(&str, &str)> {
    let (output, last) = text.rsplit_once('\n').unwrap_or(("", text));
    Some((output, last.strip_prefix('<')?.strip_suffix('>')?))
}

/// The shell in `<command with shellId: 7 is still running …>` or `<command started in background with shellId: 7>`.
fn running_shell(text: &str) -> Option<&str> {
    let (_, footer) = footer(text)?;
    let goes_on = footer.starts_with("command ")
        && (footer.contains("still running") || footer.contains("background"));
    let (_, id) = footer.split_once(": ").unwrap_or_default();
    id.split(' ').next().filter(|_| goes_on)
}

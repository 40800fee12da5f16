//! Codex's log events. Its spans are internal and have an unrelated session id, and its metrics have no session id.

use driftgate_model::Digest;
use driftgate_model::event::ToolResult;
use driftgate_model::fact::{FactKind, Mode, Response, Status, Tier, Usage};
use serde_json::Value;

use super::framework::{Tokens, call};
use crate::formats::codex::Output;
use crate::otlp::record::{Log, Record};
use crate::otlp::writer::{self, Writer};

const AGENT: &str = "codex";
const SERVICES: [&str; 7] = [
    "codex",
    "codex_exec",
    "codex_cli_rs",
    "codex-tui",
    "codex_vscode",
    "codex-app-server",
    "Codex Desktop",
];

pub(super) fn read(_: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    let event = match record {
        Record::Log(log) => log.name().strip_prefix("codex.").map(|name| (name, log)),
        _ => None,
    };
    if event.is_none() && !SERVICES.contains(&out.service) {
        return false;
    }
    out.agent(AGENT);
    if let Some((name, log)) = event {
        read_event(name, log, out);
    }
    true
}

fn read_event(name: &str, log: &Log<'_>, out: &mut Writer<'_>) -> Option<()> {
    let attributes = &log.attributes;
    out.enter(attributes.first_text(&["conversation.id"])?, log.nanoseconds());
    match (name, attributes.text("tool_name")) {
        ("user_prompt", _) => out.fact(log.digest(), FactKind::Prompt),
        // Codex sends this event twice, once with token counts. One with no output only warms up a connection.
        ("sse_event" | "websocket_event", _)
            if attributes.text("event.kind") == Some("response.completed") =>
        {
            let tokens = Tokens {
                input: attributes.count(&["input_token_count"]),
                cache_read: attributes.count(&["cached_token_count"]),
                cache_write: attributes.count(&["cache_write_token_count"]),
                output: attributes.count(&["output_token_count"]).filter(|output| *output > 0),
                reasoning: attributes.count(&["reasoning_token_count"]),
            };
            let tier = attributes.text("service_tier").map(Tier::named).unwrap_or_default();
            let response = Response {
                model: writer::name(attributes.first_text(&["model"])),
                effort: writer::name(attributes.first_text(&["model_reasoning_effort"])),
                usage: Some(Usage { tier, ..tokens.usage()? }),
                ..Response::default()
            };
            out.fact(log.digest(), FactKind::Response(response));
        }
        // `exec` runs a code-mode script. It is skipped, as each call inside the script has its own record.
        ("tool_result", Some("exec")) => return None,
        ("tool_result", Some(tool)) => emit_tool(tool, log, out),
        _ => return None,
    }
    let context = out.context(AGENT);
    context.records.prompts = true;
    context.mode = match attributes.text("originator") {
        Some("codex_exec") => Some(Mode::Unattended),
        Some("codex_cli_rs" | "codex-tui" | "codex_vscode" | "Codex Desktop") => {
            Some(Mode::Interactive)
        }
        _ => None,
    };
    Some(())
}

/// Emits a call. A command that is still running gets an id from its process number, so that the exit code in a later
/// poll can be matched to it.
fn emit_tool(tool: &str, log: &Log<'_>, out: &mut Writer<'_>) {
    let attributes = &log.attributes;
    let end_ns = out.current.nanoseconds;
    let call_id = attributes.first_text(&["call_id"]).map_or_else(|| log.digest(), Digest::of);
    let arguments = attributes.text("arguments");
    let of_process = |number: i64| Digest::of("process").and_number(number as u64);
    let polled = arguments.filter(|_| tool == "write_stdin").and_then(|json| {
        crate::json::tree::<Value>(json).ok()?["session_id"].as_i64().map(of_process)
    });
    let ended = |status| ToolResult { call_id, status, exit_code: None, output: None };
    let output = attributes.text("output").map(Output::parse);
    let (call_id, mut result) = match (&output, polled) {
        (Some(Output::Running(process)), None) => (of_process((*process).into()), None),
        (Some(Output::Running(_)), Some(_)) => (call_id, Some(ended(Status::Ok))),
        (Some(Output::Ended { status, exit_code: exit_code @ Some(_), .. }), Some(command)) => {
            out.result(ToolResult { call_id: command, exit_code: *exit_code, ..ended(*status) });
            (call_id, Some(ended(Status::Ok)))
        }
        (Some(Output::Ended { status, exit_code, text }), _) => (
            call_id,
            Some(ToolResult { exit_code: *exit_code, output: Some(text), ..ended(*status) }),
        ),
        (None, _) => (call_id, Some(ended(Status::Unknown))),
    };
    let is_flagged = attributes.flag("success") == Some(false) && polled.is_none();
    if let Some(ToolResult { status: status @ (Status::Ok | Status::Unknown), .. }) = &mut result
        && is_flagged
    {
        *status = Status::Failed;
    }
    out.current.nanoseconds = super::started(end_ns, attributes.amount(&["duration_ms"]));
    out.tool(call(call_id, tool, arguments), result, end_ns);
}

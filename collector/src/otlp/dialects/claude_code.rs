//! Claude Code's events, spans and metrics. Where an event and a span report the same thing, the event is used.

use driftgate_model::Digest;
use driftgate_model::event::{EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{FactKind, Mode, Response, Status, TallyOf, Usage};

use super::framework::call;
use crate::otlp::record::{Attributes, Log, Point, Record, Span};
use crate::otlp::writer::{self, Writer};

const AGENT: &str = "claude-code";

pub(super) fn read(scope: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    if out.service != AGENT && !scope.starts_with("com.anthropic.claude_code") {
        return false;
    }
    out.agent(AGENT);
    match record {
        Record::Log(log) => read_log(log, out),
        Record::Span(span) => read_span(span, out),
        Record::Point(point) => read_point(point, out),
    };
    true
}

fn enter(attributes: &Attributes<'_>, nanoseconds: u64, out: &mut Writer<'_>) -> Option<()> {
    out.enter(attributes.first_text(&["session.id"])?, nanoseconds);
    out.current.thread = writer::name(attributes.first_text(&["agent_id"]));
    Some(())
}

fn read_log(log: &Log<'_>, out: &mut Writer<'_>) -> Option<()> {
    let attributes = &log.attributes;
    enter(attributes, log.nanoseconds(), out)?;
    let name = Some(log.name()).filter(|name| !name.is_empty()).or(log.body.text())?;
    let call_id =
        || attributes.first_text(&["tool_use_id"]).map_or_else(|| log.digest(), Digest::of);
    let tool = |arguments| ToolCall {
        group: attributes.first_text(&["request_id"]).map(Digest::of),
        ..call(call_id(), attributes.text("tool_name").unwrap_or("unnamed"), arguments)
    };
    let ended =
        |status| Some(ToolResult { call_id: call_id(), status, exit_code: None, output: None });
    match name.trim_start_matches("claude_code.") {
        "user_prompt" => out.fact(log.digest(), FactKind::Prompt),
        "api_request" => emit_response(attributes, log.digest(), out),
        "assistant_response" => {
            let text = attributes.first_text(&["response"]).filter(|text| *text != "<REDACTED>")?;
            out.emit(log.digest(), EventKind::Text(text));
            out.context(AGENT).records.messages = true;
        }
        "tool_result" => {
            let end_ns = out.current.nanoseconds;
            out.current.nanoseconds = super::started(end_ns, attributes.amount(&["duration_ms"]));
            out.tool(tool(attributes.text("tool_input")), ended(status(attributes)), end_ns);
        }
        // A refused call gets no `tool_result` event, so it is emitted here.
        "tool_decision" if attributes.text("decision") == Some("reject") => {
            out.current.echo = true;
            out.tool(tool(None), ended(Status::Refused), 0);
        }
        "hook_execution_complete"
            if matches!(attributes.text("hook_event"), Some("Stop" | "SubagentStop")) =>
        {
            if attributes.count(&["num_blocking"])? > 0 {
                out.fact(log.digest(), FactKind::StopBlocked);
            }
            out.context(AGENT).records.stop_hooks = true;
        }
        _ => return None,
    }
    out.context(AGENT).records.prompts = true;
    Some(())
}

fn read_span(span: &Span<'_>, out: &mut Writer<'_>) -> Option<()> {
    let attributes = &span.attributes;
    enter(attributes, span.start_ns, out)?;
    out.current.echo = true;
    // A span without the call's id is skipped, as it could not be matched with the event for the same call.
    let call_id = || attributes.first_text(&["tool_use_id"]).map(Digest::of);
    let ended =
        |status| Some(ToolResult { call_id: call_id()?, status, exit_code: None, output: None });
    match &*span.name {
        "claude_code.llm_request" if attributes.flag("success") != Some(false) => {
            attributes.first_text(&["request_id"])?;
            emit_response(attributes, span.digest(), out);
        }
        "claude_code.tool" => {
            let argument = |from, to: &str| {
                Some(serde_json::json!({ to: attributes.text(from)? }).to_string())
            };
            let arguments =
                argument("file_path", "file_path").or_else(|| argument("full_command", "command"));
            out.tool(
                call(call_id()?, attributes.text("tool_name")?, arguments.as_deref()),
                None,
                0,
            );
        }
        "claude_code.tool.execution" => out.result(ended(status(attributes))?),
        "claude_code.tool.blocked_on_user" if attributes.text("decision") == Some("reject") => {
            out.result(ended(Status::Refused)?)
        }
        _ => return None,
    }
    out.context(AGENT);
    Some(())
}

fn status(attributes: &Attributes<'_>) -> Status {
    match (attributes.flag("success"), attributes.first_text(&["error_type", "error_class"])) {
        (Some(false), Some("AbortError")) => Status::Cancelled,
        (Some(false), _) => Status::Failed,
        _ => Status::Ok,
    }
}

fn emit_response(attributes: &Attributes<'_>, own_id: Digest, out: &mut Writer<'_>) {
    let count = |key| attributes.count(&[key]);
    let usage = count("input_tokens").zip(count("output_tokens")).map(|(input, output)| Usage {
        input,
        output,
        cache_read: count("cache_read_tokens").unwrap_or(0),
        cache_write: count("cache_creation_tokens").unwrap_or(0),
        cache_write_1h: count("cache_creation_1h_tokens").unwrap_or(0),
        fast: attributes.text("speed") == Some("fast"),
        ..Usage::default()
    });
    let source = attributes.first_text(&["query_source", "query_source_safe"]);
    let is_work = |source: &str| {
        ["sdk", "repl_main_thread", "main", "agent", "subagent"]
            .iter()
            .any(|work| source.starts_with(work))
    };
    let response = Response {
        model: writer::name(attributes.first_text(&["model"])),
        effort: writer::name(attributes.first_text(&["effort"])),
        usage,
        cost_usd: attributes.amount(&["cost_usd"]).filter(|cost| *cost > 0.0),
        upkeep: source.is_some_and(|source| !is_work(source)),
        ..Response::default()
    };
    let id = attributes
        .first_text(&["request_id"])
        .map_or(own_id, |request| Digest::of("request").and(request));
    out.fact(id, FactKind::Response(response));
    if source.is_some_and(|source| source.starts_with("repl_main_thread")) {
        out.context(AGENT).mode = Some(Mode::Interactive);
    }
}

fn read_point(point: &Point<'_>, out: &mut Writer<'_>) -> Option<()> {
    let of = match (&*point.metric, point.attributes.text("type")) {
        ("claude_code.cost.usage", _) => TallyOf::CostUsd,
        ("claude_code.token.usage", Some("input")) => TallyOf::Input,
        ("claude_code.token.usage", Some("output")) => TallyOf::Output,
        ("claude_code.token.usage", Some("cacheRead")) => TallyOf::CacheRead,
        ("claude_code.token.usage", Some("cacheCreation")) => TallyOf::CacheWrite,
        _ => return None,
    };
    super::emit_tally(
        point,
        point.attributes.first_text(&["session.id"])?,
        of,
        point.attributes.text("model"),
        out,
    );
    Some(())
}

//! OpenTelemetry's GenAI conventions, under their current and older names.
//!
//! Pydantic AI, Strands, AutoGen and Vercel AI 7 speak this, as do the providers' own clients.

use std::borrow::Cow;

use driftgate_model::fact::{GENERIC_DIALECT, TallyOf};

use super::framework::{self, Meaning, ModelSpan, ToolSpan};
use super::usage;
use crate::otlp::output::Output;
use crate::otlp::record::{Log, Point, Record, Span};
use crate::otlp::writer::Writer;

/// The event that describes one model call. Strands, in its newest mode, puts messages in span events of this name.
const DETAILS: &str = "gen_ai.client.inference.operation.details";

pub(super) fn read(scope: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    match record {
        Record::Span(span) => framework::emit(framework_name(scope), span, meaning(span), out),
        Record::Point(point) => read_point(point, out),
        Record::Log(log) if log.name() == DETAILS => read_details(framework_name(scope), log, out),
        Record::Log(_) => {}
    }
    true
}

/// Names the framework from its instrumentation scope, so that `doctor` can name that framework's settings.
fn framework_name(scope: &str) -> &'static str {
    match scope {
        "pydantic-ai" => "pydantic-ai",
        "autogen-core" => "autogen",
        "gen_ai" => "vercel-ai",
        _ if scope.starts_with("strands") => "strands",
        _ => GENERIC_DIALECT,
    }
}

pub(super) fn meaning<'a>(span: &'a Span<'_>) -> Meaning<'a> {
    let has = |key| span.attributes.get(key).is_some();
    let first_word = span.name.split(' ').next().unwrap_or_default();
    match (span.attributes.text("gen_ai.operation.name"), first_word) {
        (Some("chat" | "generate_content" | "text_completion"), _) | (None, "gen_ai.chat") => {
            Meaning::Model(model(span))
        }
        (Some("execute_tool"), _) | (None, "tool.execute") => Meaning::Tool(tool(span)),
        (Some("invoke_agent" | "invoke_workflow" | "plan" | "conversation"), _)
        | (None, "agent.invoke" | "invoke_agent") => Meaning::Wrapper,
        // Older conventions have no `gen_ai.operation.name`, so the span's name or attributes decide.
        (None, "chat" | "generate_content" | "text_completion") if has("gen_ai.request.model") => {
            Meaning::Model(model(span))
        }
        (None, name) if name.ends_with(".chat") && has("gen_ai.request.model") => {
            Meaning::Model(model(span))
        }
        (None, _) if has("gen_ai.tool.name") => Meaning::Tool(tool(span)),
        (None, _) if span.name == "agent run" => Meaning::Wrapper,
        _ => Meaning::Other,
    }
}

pub(super) fn model<'a>(span: &'a Span<'_>) -> ModelSpan<'a> {
    let attributes = &span.attributes;
    let messages = attributes
        .text("gen_ai.output.messages")
        .or_else(|| span.event_text(DETAILS, "gen_ai.output.messages"));
    ModelSpan {
        model: attributes.first_text(&["gen_ai.response.model", "gen_ai.request.model"]),
        effort: attributes
            .first_text(&["gen_ai.request.reasoning.level", "gen_ai.request.reasoning_effort"]),
        response_id: attributes.first_text(&["gen_ai.response.id"]),
        tokens: usage::tokens(attributes),
        tier: usage::tier(attributes),
        cost_usd: attributes.amount(&["operation.cost", "gen_ai.usage.cost"]),
        output: messages
            .or_else(|| span.event_text("gen_ai.choice", "message"))
            .and_then(Output::parse),
    }
}

pub(super) fn tool<'a>(span: &'a Span<'_>) -> ToolSpan<'a> {
    let attributes = &span.attributes;
    let arguments = attributes.first_text(&[
        "gen_ai.tool.call.arguments",
        "tool_arguments",
        "gen_ai.tool.arguments",
        "tool.arguments",
    ]);
    let output =
        ["gen_ai.tool.call.result", "tool_response"].iter().find_map(|key| attributes.text(key));
    ToolSpan {
        tool: attributes
            .first_text(&["gen_ai.tool.name", "tool.name"])
            .unwrap_or_else(|| span.name.split(' ').nth(1).unwrap_or(&span.name)),
        call_id: attributes
            .first_text(&["gen_ai.tool.call.id", "gen_ai.tool.call_id"])
            .map(Cow::Borrowed),
        arguments: arguments
            .or_else(|| span.event_text("gen_ai.tool.message", "content"))
            .map(Cow::Borrowed),
        output: output.or_else(|| span.event_text("gen_ai.choice", "message")).map(Cow::Borrowed),
        failed: attributes.first_text(&["error.type"]).is_some()
            || attributes.text("gen_ai.tool.status") == Some("error"),
        exit_code: attributes.number("process.exit.code").map(|code| code as i32),
        status: None,
    }
}

/// Reads a [`DETAILS`] event as a child of the span that it was logged in. If that span is the same model call, the two
/// are merged, as duplicate spans from two instrumentation libraries are.
fn read_details(dialect: &str, log: &Log<'_>, out: &mut Writer<'_>) {
    let nanoseconds = log.nanoseconds();
    let span = Span {
        trace_id: log.trace_id,
        span_id: log.digest().0,
        parent_id: log.span_id,
        name: "gen_ai.chat".into(),
        start_ns: nanoseconds,
        end_ns: nanoseconds,
        attributes: log.attributes.clone(),
        has_error_status: log.attributes.get("error.type").is_some(),
        ..Span::default()
    };
    let Meaning::Model(model) = meaning(&span) else { return };
    // Some senders also log a call's input, or a tool's result, under this name.
    if model.tokens.usage().is_none() && (model.model.is_none() || model.output.is_none()) {
        return;
    }
    let session_id = framework::session_id(&log.attributes, out.resource);
    let is_alone = session_id.is_none() && log.trace_id == 0;
    if is_alone {
        out.enter(&format!("call {}", log.digest()), nanoseconds);
    } else {
        out.enter_trace(log.trace_id, session_id.as_deref(), nanoseconds);
    }
    out.current.echo = true;
    framework::emit_model(dialect, &span, model, is_alone, out);
}

fn read_point(point: &Point<'_>, out: &mut Writer<'_>) {
    let kind = match &*point.metric {
        "gen_ai.client.token.usage" => point.attributes.text("gen_ai.token.type"),
        other => other.strip_prefix("gen_ai.client.inference.usage."),
    };
    let of = match kind {
        Some("input" | "input_tokens") => TallyOf::AllInput,
        Some("output" | "completion" | "output_tokens") => TallyOf::Output,
        Some("cache_read.input_tokens") => TallyOf::CacheRead,
        Some("cache_write.input_tokens") => TallyOf::CacheWrite,
        Some("reasoning.output_tokens") => TallyOf::Reasoning,
        _ => return,
    };
    if let Some(session_id) = framework::session_id(&point.attributes, out.resource) {
        super::emit_tally(
            point,
            &session_id,
            of,
            point.attributes.first_text(&["gen_ai.response.model", "gen_ai.request.model"]),
            out,
        );
    }
}

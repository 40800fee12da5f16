//! Emits the events of a span once a framework's dialect has said what the span means.

use std::borrow::Cow;

use driftgate_model::Digest;
use driftgate_model::batch::Lineage;
use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{FactKind, Response, Status, Thought, Tier, Usage};
use serde_json::Value;

use super::mcp_result;
use crate::names::is_unique;
use crate::otlp::output::Output;
use crate::otlp::record::{Attributes, Span};
use crate::otlp::writer::{self, Writer};

/// The attributes that name a session, best first. An application's own session id outranks a conversation id, which
/// some frameworks make up for each run.
const SESSION_KEYS: [&str; 12] = [
    "session.id",
    "traceloop.association.properties.session_id",
    "ai.telemetry.metadata.sessionId",
    "ai.telemetry.metadata.session_id",
    "ai.settings.context.sessionId",
    "ai.settings.context.session_id",
    "gen_ai.conversation.id",
    "traceloop.association.properties.thread_id",
    "ai.settings.context.conversationId",
    "ai.settings.context.threadId",
    "ai.settings.context.chatId",
    "gcp.vertex.agent.session_id",
];

/// What a span stands for.
pub(super) enum Meaning<'a> {
    Model(ModelSpan<'a>),
    Tool(ToolSpan<'a>),
    /// An agent, workflow or step. Any tokens on it repeat those of the spans inside.
    Wrapper,
    /// Not about an agent, though it may still name the session of its trace.
    Other,
}

#[derive(Default)]
pub(super) struct ModelSpan<'a> {
    pub model: Option<&'a str>,
    pub effort: Option<&'a str>,
    pub response_id: Option<&'a str>,
    pub tokens: Tokens,
    pub tier: Option<Tier>,
    pub cost_usd: Option<f64>,
    pub output: Option<Output>,
}

/// Token counts in which the input includes cached tokens, and the output includes reasoning.
#[derive(Default, Clone, Copy)]
pub(super) struct Tokens {
    pub input: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    pub output: Option<u64>,
    pub reasoning: Option<u64>,
}

impl Tokens {
    pub fn usage(self) -> Option<Usage> {
        let cache_read = self.cache_read.unwrap_or(0);
        let cache_write = self.cache_write.unwrap_or(0);
        // An input smaller than the cached tokens must already exclude them, so it is kept as it is.
        let input =
            self.input?.checked_sub(cache_read.saturating_add(cache_write)).or(self.input)?;
        Some(Usage {
            input,
            cache_read,
            cache_write,
            output: self.output?,
            reasoning: self.reasoning,
            ..Usage::default()
        })
    }
}

#[derive(Default)]
pub(super) struct ToolSpan<'a> {
    pub tool: &'a str,
    pub call_id: Option<Cow<'a, str>>,
    pub arguments: Option<Cow<'a, str>>,
    pub output: Option<Cow<'a, str>>,
    /// Whether something other than the span's status says that the call failed.
    pub failed: bool,
    pub exit_code: Option<i32>,
    /// How the call ended, if the dialect knows that better than the span's status does.
    pub status: Option<Status>,
}

impl ToolSpan<'_> {
    fn id(&self, span: &Span<'_>) -> Digest {
        self.call_id.as_deref().filter(|id| is_unique(id)).map_or(span.digest(), Digest::of)
    }

    /// Unwraps a LangChain `ToolMessage`, whose status may be the only sign of a handled failure.
    pub fn unwrap_tool_message(&mut self) {
        let output = self.output.as_deref().filter(|output| output.contains("\"tool_call_id\""));
        let Some(output) = output.and_then(|output| crate::json::tree::<Value>(output).ok()) else {
            return;
        };
        let Some(message) = [&output["data"], &output["output"]["kwargs"], &output]
            .into_iter()
            .find(|message| message["tool_call_id"].is_string())
        else {
            return;
        };
        self.failed |= message["status"] == "error";
        self.call_id = self
            .call_id
            .take()
            .or_else(|| Some(message["tool_call_id"].as_str()?.to_owned().into()));
        self.output = Some(
            message["content"]
                .as_str()
                .map_or_else(|| message["content"].to_string(), str::to_owned)
                .into(),
        );
    }
}

pub(super) fn session_id<'a>(
    attributes: &'a Attributes<'_>,
    resource: &'a Attributes<'_>,
) -> Option<Cow<'a, str>> {
    [attributes, resource]
        .into_iter()
        .find_map(|attributes| SESSION_KEYS.iter().find_map(|key| attributes.get(key)?.display()))
}

pub(super) fn emit(dialect: &str, span: &Span<'_>, meaning: Meaning<'_>, out: &mut Writer<'_>) {
    let session_id = session_id(&span.attributes, out.resource);
    out.enter_trace(
        span.trace_id,
        session_id.as_deref(),
        if span.start_ns == 0 { span.end_ns } else { span.start_ns },
    );
    let call = if let Meaning::Tool(tool) = &meaning { Some(tool.id(span)) } else { None };
    if matches!(meaning, Meaning::Other) {
        // This span may lie between two instrumentation libraries' spans for one call, so its parent is kept.
        out.current.span = Some((span.digest(), span.parent_digest()));
    }
    out.outline(span, call);
    if session_id.is_none() && matches!(meaning, Meaning::Other) {
        return;
    }
    let is_root = span.parent_id == 0;
    if session_id.is_some() {
        if is_root {
            out.own_trace(span.trace_id);
        }
        if matches!(meaning, Meaning::Model(_) | Meaning::Tool(_)) {
            out.mark_trace(span.trace_id);
        }
    }
    match meaning {
        Meaning::Model(model) => {
            emit_model(dialect, span, model, is_root && session_id.is_none(), out)
        }
        Meaning::Tool(tool) => emit_tool(dialect, span, &tool, out),
        Meaning::Wrapper if is_root => drop(out.context(dialect)),
        Meaning::Wrapper | Meaning::Other => return,
    }
    if is_root {
        // The end of a trace is the end of a session only if no span ties the trace to a longer one.
        out.current.nanoseconds = out.current.nanoseconds.max(span.end_ns);
        out.fact(
            span.digest().and("end"),
            FactKind::End(Digest::of(format!("{:032x}", span.trace_id))),
        );
    }
}

/// Emits a model call. One that `is_alone` in its trace may be a second instrumentation library's copy of a call that
/// belongs to a session.
pub(super) fn emit_model(
    dialect: &str,
    span: &Span<'_>,
    model: ModelSpan<'_>,
    is_alone: bool,
    out: &mut Writer<'_>,
) {
    let tier =
        model.output.as_ref().and_then(|output| output.tier).or(model.tier).unwrap_or_default();
    let usage = model.tokens.usage().map(|usage| Usage { tier, ..usage });
    if span.has_error_status && usage.is_none_or(|usage| usage.output == 0) {
        return;
    }
    let response_id = model.response_id.or_else(|| model.output.as_ref()?.response_id.as_deref());
    let id = match response_id {
        Some(id) if is_unique(id) => Digest::of("response").and(id),
        Some(id) => [model.tokens.input, model.tokens.output]
            .into_iter()
            .flatten()
            .fold(Digest::of("response").and(id), Digest::and_number),
        None => span.digest(),
    };
    let response_id = response_id.map(Digest::of);
    if let Some(mark) = response_id {
        out.lineage(Lineage::Holding(mark));
        if is_alone {
            out.lineage(Lineage::Seeking(mark));
        }
    }
    let context = out.context(dialect);
    context.forked |= is_alone;
    context.records.messages |= model.output.is_some();
    let response = Response {
        model: writer::name(model.model),
        effort: writer::name(model.effort),
        usage,
        cost_usd: model.cost_usd,
        shows_thoughts: model.output.is_some(),
        response_id,
        usage_dropped: usage.is_none() && span.dropped_attributes > 0,
        ..Response::default()
    };
    out.current.span = Some((span.digest(), span.parent_digest()));
    out.fact(id, FactKind::Response(response));
    out.current.nanoseconds = out.current.nanoseconds.max(span.end_ns);
    emit_output(id, &model.output.unwrap_or_default(), out);
}

pub(super) fn emit_output(response: Digest, output: &Output, out: &mut Writer<'_>) {
    for text in &output.thoughts {
        let thought =
            Thought { response, text_chars: text.chars().count() as u64, signature_chars: 0 };
        out.fact(response.and("thought").and(text), FactKind::Thought(thought));
    }
    if !output.texts.is_empty() {
        out.emit(response.and("text"), EventKind::Text(&output.texts.concat()));
    }
}

fn emit_tool(dialect: &str, span: &Span<'_>, tool: &ToolSpan<'_>, out: &mut Writer<'_>) {
    let call_id = tool.id(span);
    let failed = tool.failed
        || span.has_error_status
        || tool.exit_code.is_some_and(|code| code != 0)
        || mcp_result::reports_error(&span.attributes, tool.output.as_deref());
    let complaint = || {
        span.event_text("exception", "exception.message")
            .or(Some(&*span.status_message).filter(|text| !text.is_empty()))
    };
    let output = tool.output.as_deref().or_else(complaint);
    let result = ToolResult {
        call_id,
        status: tool.status.unwrap_or(if failed { Status::Failed } else { Status::Ok }),
        exit_code: tool.exit_code,
        output,
    };
    out.context(dialect);
    out.current.span = Some((span.digest(), span.parent_digest()));
    out.tool(call(call_id, tool.tool, tool.arguments.as_deref()), Some(result), span.end_ns);
}

/// Builds a tool call from logged arguments, which may be JSON, the bare value of a single parameter, or a
/// placeholder for hidden input.
pub(super) fn call<'a>(call_id: Digest, tool: &'a str, arguments: Option<&'a str>) -> ToolCall<'a> {
    let arguments = match arguments {
        None | Some("__REDACTED__" | "[REDACTED]" | "<REDACTED>" | "<not serializable>") => {
            Arguments::Hidden
        }
        Some(json) if json.trim_start().starts_with('{') => Arguments::Json(json),
        Some(text) => Arguments::Text(text),
    };
    ToolCall { call_id, group: None, wrapper: None, tool, arguments, cwd: None }
}

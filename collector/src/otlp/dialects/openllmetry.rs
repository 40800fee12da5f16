//! Traceloop's OpenLLMetry: the GenAI conventions, with wrapped arguments and older names of its own.

use std::borrow::Cow;

use serde_json::Value;

use super::framework::{self, Meaning, ToolSpan};
use super::genai;
use crate::otlp::output::Output;
use crate::otlp::record::{Record, Span};
use crate::otlp::writer::Writer;

pub(super) fn read(_: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    let Record::Span(span) = record else { return false };
    let attributes = &span.attributes;
    if !attributes
        .0
        .iter()
        .any(|(key, _)| key.starts_with("traceloop.") || key == "llm.request.type")
    {
        return false;
    }
    let meaning = match (
        attributes.text("traceloop.span.kind"),
        attributes.text("llm.request.type"),
        genai::meaning(span),
    ) {
        (Some("tool"), ..) | (.., Meaning::Tool(_)) => Meaning::Tool(tool(span)),
        (_, Some("chat" | "completion"), _) | (.., Meaning::Model(_)) => {
            let mut model = genai::model(span);
            let completion = attributes
                .text("gen_ai.completion.0.content")
                .map(|text| Output::of_text(Some(text), None));
            model.output = model.output.or(completion);
            Meaning::Model(model)
        }
        (Some("workflow" | "agent" | "task"), ..) => Meaning::Wrapper,
        (.., other) => other,
    };
    framework::emit("openllmetry", span, meaning, out);
    true
}

fn tool<'a>(span: &'a Span<'_>) -> ToolSpan<'a> {
    let text = |key| span.attributes.text(key).map(Cow::Borrowed);
    let standard = genai::tool(span);
    let arguments = standard.arguments.or_else(|| text("traceloop.entity.input"));
    let mut tool = ToolSpan {
        tool: span
            .attributes
            .first_text(&["gen_ai.tool.name", "traceloop.entity.name"])
            .unwrap_or(standard.tool),
        call_id: standard
            .call_id
            .or_else(|| text("traceloop.association.properties.lc_tool_call_id")),
        arguments: arguments.map(|wrapped| unwrapped(&wrapped).map_or(wrapped, Cow::Owned)),
        output: standard.output.or_else(|| text("traceloop.entity.output")),
        failed: standard.failed || span.attributes.text("gen_ai.task.status") == Some("failure"),
        ..standard
    };
    tool.unwrap_tool_message();
    tool
}

/// The arguments themselves, without the step number and tags that would make every call look new.
fn unwrapped(json: &str) -> Option<String> {
    let value: Value = crate::json::tree(json).ok()?;
    match (&value["inputs"], &value["input_str"], value["args"].as_array().map(Vec::as_slice)) {
        (Value::Object(_), Value::String(_), _) => Some(value["inputs"].to_string()),
        (_, Value::String(text), _) => Some(text.clone()),
        // The MCP instrumentor logs the whole request.
        _ if value["tool_name"].is_string() && value["arguments"].is_object() => {
            Some(value["arguments"].to_string())
        }
        // The `@tool` decorator logs Python's own `args` and `kwargs`.
        (.., Some([])) if value["kwargs"].is_object() => Some(value["kwargs"].to_string()),
        (.., Some([Value::String(only)]))
            if value["kwargs"].as_object().is_some_and(|named| named.is_empty()) =>
        {
            Some(only.clone())
        }
        _ => None,
    }
}

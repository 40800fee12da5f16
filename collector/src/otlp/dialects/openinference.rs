//! Arize's OpenInference, which instruments LangChain, LangGraph, CrewAI, OpenAI Agents and more.

use std::borrow::Cow;

use serde_json::Value;

use super::framework::{self, Meaning, ModelSpan, Tokens, ToolSpan};
use crate::otlp::output::Output;
use crate::otlp::record::{Record, Span};
use crate::otlp::writer::Writer;

pub(super) fn read(_: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    let Record::Span(span) = record else { return false };
    let meaning = match span.attributes.text("openinference.span.kind") {
        None => return false,
        Some("LLM") => Meaning::Model(model(span)),
        Some("TOOL") => Meaning::Tool(tool(span)),
        Some("AGENT" | "CHAIN") => Meaning::Wrapper,
        Some(_) => Meaning::Other,
    };
    framework::emit("openinference", span, meaning, out);
    true
}

fn model<'a>(span: &'a Span<'_>) -> ModelSpan<'a> {
    let attributes = &span.attributes;
    ModelSpan {
        model: attributes.first_text(&["llm.model_name"]),
        effort: None,
        response_id: attributes.first_text(&["gen_ai.response.id"]),
        tokens: Tokens {
            input: attributes.count(&["llm.token_count.prompt"]),
            cache_read: attributes.count(&["llm.token_count.prompt_details.cache_read"]),
            cache_write: attributes.count(&["llm.token_count.prompt_details.cache_write"]),
            output: attributes.count(&["llm.token_count.completion"]),
            reasoning: attributes.count(&["llm.token_count.completion_details.reasoning"]),
        },
        tier: None,
        cost_usd: attributes.amount(&["llm.cost.total"]),
        output: attributes.text("output.value").and_then(Output::parse),
    }
}

/// Reads a tool span. The arguments are in `input.value`, as `tool.parameters` holds only the tool's schema.
fn tool<'a>(span: &'a Span<'_>) -> ToolSpan<'a> {
    let attributes = &span.attributes;
    let in_metadata = || {
        let metadata: Value = crate::json::tree(attributes.text("metadata")?).ok()?;
        Some(metadata["lc_tool_call_id"].as_str()?.to_owned().into())
    };
    let mut tool = ToolSpan {
        tool: attributes
            .first_text(&["tool.name"])
            .unwrap_or_else(|| span.name.trim_end_matches(".run")),
        call_id: attributes
            .first_text(&["tool.id", "tool_call.id"])
            .map(Cow::Borrowed)
            .or_else(in_metadata),
        arguments: attributes.text("input.value").map(Cow::Borrowed),
        output: attributes
            .text("output.value")
            .filter(|output| *output != "__REDACTED__")
            .map(Cow::Borrowed),
        ..ToolSpan::default()
    };
    tool.unwrap_tool_message();
    tool
}

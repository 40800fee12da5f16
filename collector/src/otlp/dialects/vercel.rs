//! The Vercel AI SDK's own `ai.*` spans. From version 7 it uses the GenAI conventions by default.

use std::borrow::Cow;

use super::framework::{self, Meaning, ModelSpan, Tokens, ToolSpan};
use super::genai;
use crate::otlp::output::Output;
use crate::otlp::record::{Record, Span};
use crate::otlp::writer::Writer;

pub(super) fn read(_: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    let Record::Span(span) = record else { return false };
    let Some(meaning) = meaning(span) else { return false };
    framework::emit("vercel-ai", span, meaning, out);
    true
}

pub(super) fn meaning<'a>(span: &'a Span<'_>) -> Option<Meaning<'a>> {
    let attributes = &span.attributes;
    let operation = attributes
        .text("ai.operationId")
        .or(Some(&*span.name).filter(|name| name.starts_with("ai.")));
    Some(match operation {
        Some("ai.toolCall") => Meaning::Tool(tool(span)),
        Some(call) if call.ends_with(".doGenerate") || call.ends_with(".doStream") => {
            Meaning::Model(model(span))
        }
        Some("ai.generateText" | "ai.streamText" | "ai.generateObject" | "ai.streamObject") => {
            Meaning::Wrapper
        }
        // With its `usage` option, version 7 adds `ai.usage.*` counts that the GenAI attributes lack.
        _ if attributes.get("ai.usage.outputTokenDetails.reasoningTokens").is_some()
            && matches!(genai::meaning(span), Meaning::Model(_)) =>
        {
            Meaning::Model(model(span))
        }
        _ => return None,
    })
}

fn model<'a>(span: &'a Span<'_>) -> ModelSpan<'a> {
    let attributes = &span.attributes;
    let standard = genai::model(span);
    let count = |keys: &[&str], standard: Option<u64>| attributes.count(keys).or(standard);
    let text = attributes.text("ai.response.text");
    let reasoning = attributes.text("ai.response.reasoning");
    let is_recorded = text.or(reasoning).or(attributes.text("ai.response.toolCalls")).is_some();
    ModelSpan {
        model: attributes.first_text(&["ai.response.model", "ai.model.id"]).or(standard.model),
        response_id: attributes.first_text(&["ai.response.id"]).or(standard.response_id),
        tokens: Tokens {
            input: count(&["ai.usage.inputTokens", "ai.usage.promptTokens"], standard.tokens.input),
            cache_read: count(
                &["ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"],
                standard.tokens.cache_read,
            ),
            cache_write: count(
                &["ai.usage.inputTokenDetails.cacheWriteTokens"],
                standard.tokens.cache_write,
            ),
            output: count(
                &["ai.usage.outputTokens", "ai.usage.completionTokens"],
                standard.tokens.output,
            ),
            reasoning: count(
                &["ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"],
                standard.tokens.reasoning,
            ),
        },
        output: is_recorded.then(|| Output::of_text(text, reasoning)).or(standard.output),
        ..standard
    }
}

fn tool<'a>(span: &'a Span<'_>) -> ToolSpan<'a> {
    let text = |keys: &[&str]| span.attributes.first_text(keys).map(Cow::Borrowed);
    ToolSpan {
        tool: span.attributes.first_text(&["ai.toolCall.name"]).unwrap_or("unnamed"),
        call_id: text(&["ai.toolCall.id"]),
        arguments: text(&["ai.toolCall.args", "ai.toolCall.input"]),
        output: text(&["ai.toolCall.result", "ai.toolCall.output"]),
        ..ToolSpan::default()
    }
}

//! Google's Agent Development Kit: the GenAI conventions, with content under names of its own.

use std::borrow::Cow;

use super::framework::{self, Meaning, ModelSpan, ToolSpan};
use super::genai;
use crate::otlp::output::Output;
use crate::otlp::record::{Record, Span};
use crate::otlp::writer::Writer;

const DIALECT: &str = "adk";
const SCOPE: &str = "gcp.vertex.agent";
/// What ADK writes in place of content when content capture is off.
const HIDDEN: &str = "{}";

pub(super) fn read(scope: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    let Record::Span(span) = record else { return false };
    let has = |key| span.attributes.get(key).is_some();
    // ADK adds a merged span after parallel calls. It is ignored, as each call has its own span.
    let is_merged = span.name.starts_with("execute_tool (merged")
        || span.attributes.text("gen_ai.tool.name") == Some("(merged tools)");
    let is_own = scope == SCOPE || span.attributes.0.iter().any(|(key, _)| key.starts_with(SCOPE));
    if !is_merged && (!is_own || has("openinference.span.kind")) {
        return false;
    }
    let meaning = match genai::meaning(span) {
        _ if is_merged => Meaning::Other,
        Meaning::Tool(standard) => Meaning::Tool(tool(span, standard)),
        // Older releases have only `call_llm` for a model call. In newer ones it is the parent of another span.
        _ if span.name == "call_llm" && has("gen_ai.request.model") => Meaning::Model(model(span)),
        _ if span.name == "invocation" || span.name.starts_with("agent_run") => Meaning::Wrapper,
        other => other,
    };
    framework::emit(DIALECT, span, meaning, out);
    true
}

fn model<'a>(span: &'a Span<'_>) -> ModelSpan<'a> {
    let response = span.attributes.text("gcp.vertex.agent.llm_response");
    let output = response.filter(|json| *json != HIDDEN).and_then(Output::parse);
    let standard = genai::model(span);
    ModelSpan { output: standard.output.or(output), ..standard }
}

fn tool<'a>(span: &'a Span<'_>, standard: ToolSpan<'a>) -> ToolSpan<'a> {
    let text = |key| span.attributes.text(key).map(Cow::Borrowed);
    let output = text("gcp.vertex.agent.tool_response").filter(|json| json != HIDDEN);
    // If the result was captured, `{}` is not hidden content: the tool really takes no arguments.
    let arguments =
        text("gcp.vertex.agent.tool_call_args").filter(|json| json != HIDDEN || output.is_some());
    ToolSpan {
        arguments: standard.arguments.or(arguments),
        output: standard.output.or(output),
        ..standard
    }
}

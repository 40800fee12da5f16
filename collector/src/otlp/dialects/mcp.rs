//! Recognises the spans of a Model Context Protocol server, so that they do not count as the agent's calls.

use driftgate_model::fact::GENERIC_DIALECT;

use super::framework::{self, Meaning};
use crate::otlp::record::Record;
use crate::otlp::writer::Writer;

/// An MCP server's span looks like a tool call, but is not counted as one: the agent has its own span for that call.
pub(super) fn read(scope: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    let Record::Span(span) = record else { return false };
    // OpenLLMetry gives such a span no kind, but names the workflow after the server.
    let is_served = scope.starts_with("opentelemetry.instrumentation.mcp")
        && span
            .attributes
            .text("traceloop.workflow.name")
            .is_some_and(|name| name.ends_with(".mcp"));
    if !(is_served || (span.is_server && span.attributes.get("mcp.method.name").is_some())) {
        return false;
    }
    framework::emit(GENERIC_DIALECT, span, Meaning::Other, out);
    true
}

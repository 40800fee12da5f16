//! The Model Context Protocol: a server's spans, and the results by which its tools report failure.

use driftgate_model::fact::GENERIC_DIALECT;
use serde_json::Value;

use super::framework::{self, Meaning};
use crate::otlp::record::{Attributes, Record};
use crate::otlp::writer::Writer;

const ERROR_FLAGS: [&str; 2] = ["isError", "is_error"];
/// The keys under which frameworks wrap a tool's result.
const WRAPPERS: [&str; 4] = ["result", "output", "response", "value"];

/// A server's span looks like a tool call, but the call is the agent's, which has a span of its own for it.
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

/// A tool that fails still answers, with `isError` in its result, so its span often ends well.
pub(super) fn reports_error(attributes: &Attributes<'_>, output: Option<&str>) -> bool {
    let is_flag = |key: &str| ERROR_FLAGS.iter().any(|flag| key.ends_with(flag));
    attributes.0.iter().any(|(key, _)| is_flag(key) && attributes.flag(key) == Some(true))
        || output.is_some_and(is_error_text)
}

fn is_error_text(output: &str) -> bool {
    if !ERROR_FLAGS.iter().any(|flag| output.contains(flag)) {
        return false;
    }
    if let Ok(result) = serde_json::from_str(output) {
        return is_error(&result);
    }
    // Python prints a result as `meta=None content=[…] isError=True`, or as a dict.
    let is_printed =
        ["meta=", "content=", "CallToolResult(", "{'"].iter().any(|it| output.starts_with(it));
    let after_content = output.rsplit(']').next().unwrap_or_default();
    let is_set = |flag| {
        [format!("{flag}=True"), format!("'{flag}': True")]
            .iter()
            .any(|it| after_content.contains(it))
    };
    is_printed && ERROR_FLAGS.into_iter().any(is_set)
}

fn is_error(result: &Value) -> bool {
    match result {
        // Some frameworks serialise a result twice.
        Value::String(text) => is_error_text(text),
        _ => {
            ERROR_FLAGS.iter().any(|flag| result[flag] == true)
                || WRAPPERS.iter().filter_map(|key| result.get(key)).any(is_error)
        }
    }
}

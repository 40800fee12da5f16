//! OpenCode: its own tool spans, and with `experimental.openTelemetry` the Vercel AI SDK's as well.

use driftgate_model::Digest;
use driftgate_model::event::ToolResult;
use driftgate_model::fact::{FactKind, Status};
use serde_json::Value;

use super::framework::{self, Meaning, ToolSpan, call};
use super::vercel;
use crate::otlp::record::{Log, Record, Span};
use crate::otlp::writer::Writer;

const AGENT: &str = "opencode";

pub(super) fn read(_: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    if out.service != AGENT {
        return false;
    }
    match record {
        Record::Span(span) => read_span(span, out),
        Record::Log(log) => read_log(log, out),
        Record::Point(_) => None,
    };
    true
}

fn read_span(span: &Span<'_>, out: &mut Writer<'_>) -> Option<()> {
    // One trace covers the whole OpenCode process, so a span that names no session cannot be assigned to one.
    let session_id = framework::session_id(&span.attributes, out.resource)?;
    out.enter(&session_id, span.start_ns);
    match vercel::meaning(span) {
        Some(Meaning::Tool(tool)) => emit_detailed_call(span, &tool, out)?,
        Some(model @ Meaning::Model(_)) => framework::emit(AGENT, span, model, out),
        _ if span.name == "Tool.execute" => {
            let call_id = Digest::of(span.attributes.text("tool.call_id")?);
            let tool = span.attributes.text("tool.name")?;
            let status = match (span.has_error_status, tool) {
                (true, _) => Status::Failed,
                (false, "bash") => Status::Unknown,
                (false, _) => Status::Ok,
            };
            out.current.echo = true;
            out.tool(
                call(call_id, tool, None),
                Some(ToolResult { call_id, status, exit_code: None, output: None }),
                span.end_ns,
            );
        }
        _ => return None,
    }
    out.context(AGENT);
    Some(())
}

/// Emits a call from a Vercel AI SDK span. A failed command's span has no error status, so the exit code comes from the
/// result's metadata.
fn emit_detailed_call(span: &Span<'_>, tool: &ToolSpan<'_>, out: &mut Writer<'_>) -> Option<()> {
    let call_id = Digest::of(tool.call_id.as_deref()?);
    let result: Value =
        tool.output.as_deref().and_then(|json| crate::json::tree(json).ok()).unwrap_or_default();
    let exit_code = result["metadata"]["exit"].as_i64().map(|code| code as i32);
    let failed =
        span.has_error_status || exit_code.is_some_and(|code| code != 0) || tool.tool == "invalid";
    let status = if failed { Status::Failed } else { Status::Ok };
    let result = ToolResult { call_id, status, exit_code, output: result["output"].as_str() };
    out.tool(call(call_id, tool.tool, tool.arguments.as_deref()), Some(result), span.end_ns);
    Some(())
}

/// The log line for a new session is the only place that names its folder and its parent.
fn read_log(log: &Log<'_>, out: &mut Writer<'_>) -> Option<()> {
    let body = log.body.text().filter(|body| body.starts_with(r#"["created","#))?;
    let [_, details]: [String; 2] = serde_json::from_str(body).ok()?;
    // The details are not valid JSON, as they hold `undefined`, so each field is parsed by itself.
    let field = |name: &str| {
        let (_, rest) = details.split_once(&format!("\"{name}\":"))?;
        serde_json::Deserializer::from_str(rest).into_iter::<String>().next()?.ok()
    };
    out.enter(&field("id").filter(|id| id.starts_with("ses_"))?, log.nanoseconds());
    if let Some(parent) = field("parentID") {
        out.part_of(&parent);
    }
    out.context(AGENT).cwd = field("directory");
    out.fact(log.digest(), FactKind::Marker);
    Some(())
}

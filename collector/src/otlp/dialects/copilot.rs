//! GitHub Copilot CLI: the GenAI conventions, stored under the same agent name and session ids as its session files.

use driftgate_model::fact::Status;

use super::framework::{self, Meaning, ToolSpan};
use super::genai;
use crate::formats::copilot::results;
use crate::otlp::record::{Record, Span};
use crate::otlp::writer::Writer;

const AGENT: &str = "copilot-cli";

pub(super) fn read(scope: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    if out.service != "github-copilot" && scope != "github.copilot" {
        return false;
    }
    out.agent(AGENT);
    let Record::Span(span) = record else { return genai::read(scope, record, out) };
    let mut meaning = genai::meaning(span);
    if let Meaning::Tool(tool) = &mut meaning {
        read_result(span, tool);
    }
    framework::emit(AGENT, span, meaning, out);
    true
}

/// Reads how a call ended. A failed command's span has no error status, so the exit code comes from the result's text.
fn read_result(span: &Span<'_>, tool: &mut ToolSpan<'_>) {
    let text = tool
        .output
        .as_deref()
        .map(|output| serde_json::from_str::<String>(output).unwrap_or_else(|_| output.to_owned()));
    let failed = tool.failed || span.has_error_status;
    let error_code = span.attributes.text("error.type");
    let result = results::result(span.digest(), text.as_deref(), failed, error_code);
    tool.exit_code = result.exit_code.or(tool.exit_code);
    let is_command = matches!(tool.tool, "bash" | "powershell");
    tool.status = match result.status {
        Status::Ok if is_command && tool.exit_code.is_none() => Some(Status::Unknown),
        Status::Ok => None,
        other => Some(other),
    };
    tool.output = result.output.map(|output| output.to_owned().into());
}

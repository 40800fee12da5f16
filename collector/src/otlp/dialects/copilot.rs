//! GitHub Copilot CLI: the GenAI conventions, under the agent's name and the session ids of its files.

use driftgate_model::fact::Status;

use super::framework::{self, Meaning};
use super::genai;
use crate::otlp::record::Record;
use crate::otlp::writer::Writer;

const AGENT: &str = "copilot-cli";

pub(super) fn read(scope: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    if out.service != "github-copilot" && scope != "github.copilot" {
        return false;
    }
    out.agent(AGENT);
    let Record::Span(span) = record else { return genai::read(scope, record, out) };
    let mut meaning = genai::meaning(span);
    if let Meaning::Tool(tool) = &mut meaning
        && matches!(tool.tool, "bash" | "powershell")
    {
        // A command that fails still ends well as a span.
        tool.otherwise = Some(Status::Unknown);
    }
    framework::emit(AGENT, span, meaning, out);
    true
}

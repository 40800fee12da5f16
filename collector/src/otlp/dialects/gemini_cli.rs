//! Gemini CLI's events and token metric. Its spans and GenAI events are not read, as they only repeat those.

use driftgate_model::event::ToolResult;
use driftgate_model::fact::{FactKind, Mode, Response, Status, TallyOf};
use serde_json::Value;

use super::framework::{self, Tokens, call};
use crate::otlp::output::Output;
use crate::otlp::record::{Log, Point, Record};
use crate::otlp::writer::{self, Writer};

const AGENT: &str = "gemini-cli";

pub(super) fn read(scope: &str, record: &Record<'_>, out: &mut Writer<'_>) -> bool {
    if out.service != AGENT && scope != AGENT {
        return false;
    }
    out.agent(AGENT);
    match record {
        Record::Log(log) => read_log(log, out),
        Record::Point(point) => read_point(point, out),
        Record::Span(_) => None,
    };
    true
}

fn read_log(log: &Log<'_>, out: &mut Writer<'_>) -> Option<()> {
    let attributes = &log.attributes;
    let id = || log.digest();
    out.enter(&framework::session_id(attributes, out.resource)?, log.nanoseconds());
    let mut has_output = false;
    match log.name().strip_prefix("gemini_cli.")? {
        "user_prompt" => out.fact(id(), FactKind::Prompt),
        "api_response" => {
            let thoughts = attributes.count(&["thoughts_token_count"]);
            let tokens = Tokens {
                input: attributes.count(&["input_token_count"]),
                cache_read: attributes.count(&["cached_content_token_count"]),
                cache_write: None,
                output: attributes
                    .count(&["output_token_count"])
                    .map(|output| output.saturating_add(thoughts.unwrap_or(0))),
                reasoning: thoughts,
            };
            let upkeep = attributes.text("role").is_some_and(|role| role.starts_with("utility"));
            let model = writer::name(attributes.first_text(&["model"]));
            let id = id();
            out.fact(
                id,
                FactKind::Response(Response {
                    model,
                    usage: tokens.usage(),
                    upkeep,
                    ..Response::default()
                }),
            );
            if let Some(output) =
                attributes.text("response_text").filter(|_| !upkeep).and_then(Output::parse)
            {
                framework::emit_output(id, &output, out);
                has_output = true;
            }
        }
        "tool_call" => {
            // Gemini CLI reports a failed command as a success. Only the metadata has the exit code.
            let metadata: Value = attributes
                .text("metadata")
                .and_then(|json| crate::json::tree(json).ok())
                .unwrap_or_default();
            let exit_code = metadata["exitCode"].as_i64().map(|code| code as i32);
            let tool = attributes.text("function_name")?;
            let arguments = attributes.text("function_args");
            let status = match attributes.text("decision") {
                Some("reject") => Status::Refused,
                _ if attributes.flag("success") == Some(false) || metadata["isError"] == true => {
                    Status::Failed
                }
                _ if exit_code.is_some_and(|code| code != 0) => Status::Failed,
                // The setting that hides the arguments also hides the exit code.
                _ if tool == "run_shell_command" && arguments.is_none() && exit_code.is_none() => {
                    Status::Unknown
                }
                _ => Status::Ok,
            };
            let call_id = id();
            let result = ToolResult { call_id, status, exit_code, output: None };
            out.tool(call(call_id, tool, arguments), Some(result), 0);
        }
        _ => return None,
    }
    let context = out.context(AGENT);
    // Gemini CLI's `service.version` is the version of Node.js, and not its own.
    context.agent_version = None;
    context.records.prompts = true;
    context.records.messages |= has_output;
    context.mode = attributes
        .flag("interactive")
        .map(|is| if is { Mode::Interactive } else { Mode::Unattended });
    Some(())
}

fn read_point(point: &Point<'_>, out: &mut Writer<'_>) -> Option<()> {
    let of = match (&*point.metric, point.attributes.text("type")?) {
        ("gemini_cli.token.usage", "input") => TallyOf::AllInput,
        ("gemini_cli.token.usage", "cache") => TallyOf::CacheRead,
        ("gemini_cli.token.usage", "output") => TallyOf::Output,
        ("gemini_cli.token.usage", "thought") => TallyOf::ReasoningBesideOutput,
        _ => return None,
    };
    let session_id = framework::session_id(&point.attributes, out.resource)?;
    super::emit_tally(point, &session_id, of, point.attributes.text("model"), out);
    Some(())
}

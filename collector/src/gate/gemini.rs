//! Gemini CLI's hooks. They give a call no id, so a result is matched by its tool and arguments.

use driftgate_model::Digest;
use driftgate_model::event::ToolResult;
use driftgate_model::fact::Status;

use super::Error;
use super::payload::Payload;
use super::writer::Writer;
use crate::json::leading_number;

pub(super) fn read(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    // Two hooks on one event get the same timestamp.
    out.occasion = payload.timestamp.map_or(out.occasion, |time| Digest::of(time.get()));
    out.envelope.context.records.prompts = true;
    match &*payload.hook_event_name {
        "BeforeAgent" => out.prompt(None),
        "BeforeTool" => out.json_call(None, payload.tool(), payload.tool_input),
        "AfterTool" => {
            let response = payload.response()?;
            let (output, exit_code) = match response["llmContent"].as_str() {
                Some(text) if payload.tool() == "run_shell_command" => of_shell(text),
                text => (text, None),
            };
            let has_failed =
                !response["error"].is_null() || exit_code.is_some_and(|code| code != 0);
            let status = match output {
                Some(text) if text.starts_with("Command was cancelled by user") => {
                    Status::Cancelled
                }
                _ if has_failed => Status::Failed,
                _ => Status::Ok,
            };
            let call_id = Writer::call_id(None, payload.tool(), payload.tool_input);
            out.result(ToolResult { call_id, status, exit_code, output });
        }
        "SessionEnd" => out.end(),
        _ => {}
    }
    Ok(())
}

/// The command's own output, without the lines that Gemini puts around it, and its exit code.
fn of_shell(text: &str) -> (Option<&str>, Option<i32>) {
    let text = text
        .trim_start_matches("<untrusted_context>")
        .trim_end_matches("</untrusted_context>")
        .trim();
    let (mut output, mut exit_code) = (text.strip_prefix("Output: ").unwrap_or(text), None);
    while let Some((above, last)) = output.rsplit_once('\n') {
        match last.split_once(": ") {
            Some(("Exit Code", code)) if exit_code.is_none() => exit_code = leading_number(code),
            Some(("Process Group PGID" | "Background PIDs" | "Signal", _)) => {}
            _ => break,
        }
        output = above;
    }
    (Some(if output == "(empty)" { "" } else { output }), exit_code)
}

//! Gemini CLI's hooks. They give a call no id, so a result is matched by its tool and arguments.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use driftgate_model::Digest;
use driftgate_model::event::ToolResult;
use driftgate_model::fact::{FactKind, Response, Status, Usage};
use serde::Deserialize;

use super::Error;
use super::payload::Payload;
use super::writer::Writer;
use crate::json::leading_number;

pub(super) fn read(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    // Two hooks on one event get the same timestamp.
    out.occasion = payload.timestamp.map_or(out.occasion, |time| Digest::of(time.get()));
    out.envelope.context.records.prompts = true;
    if let ("BeforeTool" | "AfterAgent" | "SessionEnd", Some(file)) =
        (&*payload.hook_event_name, &payload.transcript_path)
    {
        for (id, response) in last_responses(file).unwrap_or_default() {
            out.fact(id, FactKind::Response(response));
        }
    }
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

/// The responses at the end of the session file, whose usage no hook gives. One that was told before counts once.
fn last_responses(path: &Path) -> io::Result<Vec<(Digest, Response)>> {
    const TAIL_BYTES: u64 = 1 << 20;
    const MOST_LINES: usize = 32;
    #[derive(Deserialize)]
    struct Message {
        id: String,
        model: Option<String>,
        tokens: Tokens,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Tokens {
        input: u64,
        output: u64,
        cached: u64,
        thoughts: Option<u64>,
    }
    let (mut tail, length) = (Vec::new(), path.metadata()?.len());
    if path.is_file() {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)))?;
        file.take(TAIL_BYTES).read_to_end(&mut tail)?;
    }
    let messages = tail
        .rsplit(|byte| *byte == b'\n')
        .take(MOST_LINES)
        .filter_map(|line| serde_json::from_slice(line).ok());
    let response = |Message { id, model, tokens }| {
        let usage = Usage {
            input: tokens.input.saturating_sub(tokens.cached),
            cache_read: tokens.cached,
            output: tokens.output.saturating_add(tokens.thoughts.unwrap_or(0)),
            reasoning: tokens.thoughts,
            ..Usage::default()
        };
        (Digest::of(id), Response { model, usage: Some(usage), ..Response::default() })
    };
    let mut responses: Vec<_> = messages.map(response).collect();
    responses.dedup_by_key(|(id, _)| *id);
    responses.reverse();
    Ok(responses)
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

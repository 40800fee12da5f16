//! Reads the payloads of Gemini CLI's hooks.
//!
//! The payloads give calls no id, so a result is matched to its call by tool and arguments.

use std::io;
use std::path::Path;

use driftgate_model::Digest;
use driftgate_model::fact::{FactKind, Response};
use serde::Deserialize;

use super::envelope::Error;
use super::payload::Payload;
use super::transcript;
use super::writer::Writer;
use crate::formats::gemini::{self, Tokens};

pub(super) fn read(payload: &Payload<'_>, out: &mut Writer<'_>) -> Result<(), Error> {
    // The timestamp is the id, so an event that reaches two of our hooks counts once.
    out.message_id = payload.timestamp.map_or(out.message_id, |time| Digest::of(time.get()));
    if let ("BeforeTool" | "AfterAgent" | "SessionEnd", Some(file)) =
        (&*payload.hook_event_name, &payload.transcript_path)
    {
        for (id, response) in last_responses(file).unwrap_or_default() {
            out.fact(id, FactKind::Response(response));
        }
    }
    match &*payload.hook_event_name {
        "BeforeAgent" if payload.is_from_person() => out.prompt(None),
        "BeforeTool" => out.json_call(None, payload.tool(), payload.tool_input),
        "AfterTool" => {
            let response = payload.response()?;
            let call_id = Writer::call_id(None, payload.tool(), payload.tool_input);
            let text = response["llmContent"].as_str();
            let is_error = !response["error"].is_null();
            out.result(gemini::result(call_id, payload.tool(), text, is_error));
        }
        "AfterAgent" => {
            payload.last_assistant_message.iter().for_each(|text| out.last_message(text))
        }
        "SessionEnd" => out.end(),
        _ => {}
    }
    Ok(())
}

/// The last responses in the session file, which is read because no hook gives token counts. Each
/// keeps its id, so it counts once however often it is read.
fn last_responses(path: &Path) -> io::Result<Vec<(Digest, Response)>> {
    const MAX_LINES: usize = 32;
    #[derive(Deserialize)]
    struct Message {
        id: String,
        model: Option<String>,
        tokens: Tokens,
    }
    let tail = transcript::tail(path)?;
    let messages = tail
        .rsplit(|byte| *byte == b'\n')
        .take(MAX_LINES)
        .filter_map(|line| serde_json::from_slice(line).ok());
    let response = |Message { id, model, tokens }| {
        (Digest::of(id), Response { model, usage: Some(tokens.into()), ..Response::default() })
    };
    let mut responses: Vec<_> = messages.map(response).collect();
    responses.dedup_by_key(|(id, _)| *id);
    responses.reverse();
    Ok(responses)
}

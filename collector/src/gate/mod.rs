//! Turns a message to the gate into events. A message is a request to its API, or a hook's payload.
//!
//! Each agent has a file with one `read` function, which takes the fields of a `Payload` and gives
//! the events to a `Writer`.

#![warn(missing_docs)]

mod api;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod envelope;
mod gemini;
mod opencode;
mod payload;
mod pi;
mod qwen;
mod transcript;
mod writer;

use driftgate_model::{Agent, Digest, Guest, PayloadSigns, path};
use jiff::Timestamp;

pub(crate) use self::api::Request;
pub use self::envelope::{Emit, Envelope, Error};
use self::payload::Payload;
use self::writer::Writer;
use crate::repair;

/// Reads the body of a `POST /api/v1/gate` that arrived at `now`.
pub fn read_request(body: &[u8], now: Timestamp, emit: Emit<'_>) -> Result<Envelope, Error> {
    serde_json::from_str::<Request<'_>>(&repair::text(body))?.read(now, None, emit)
}

/// Reads the payload that an agent gave `driftgate hook` at `now`.
///
/// A kind of hook that the gate has no use for is not an error, and gives no events.
pub fn read_hook(
    agent: Agent,
    payload: &[u8],
    now: Timestamp,
    emit: Emit<'_>,
) -> Result<Envelope, Error> {
    let text = repair::text(payload);
    let text = text.trim_start_matches('\u{feff}');
    if agent == Agent::CopilotCli
        && let Some(request) = copilot::PermissionRequest::of(text)
    {
        return request.read(now, emit);
    }
    let payload: Payload<'_> = serde_json::from_str(text)?;
    let guest = match agent {
        Agent::ClaudeCode => serde_json::from_str::<PayloadSigns>(text)?.guest(),
        Agent::CopilotCli => Some(serde_json::from_str::<PayloadSigns>(text)?.copilot()),
        _ => None,
    };
    let name = guest.map_or(agent.name(), Guest::name);
    let mut out = Writer::new(name, payload.session()?, now, emit)?;
    out.envelope.context.cwd = payload.folder().map(|folder| path::bounded(folder).to_owned());
    out.set_subagent(payload.agent_id.as_deref());
    out.envelope.last_words = payload.last_words().filter(|_| guest.is_none());
    out.set_interactive(payload.interactive);
    out.response_id = payload.response_id.as_deref().map(Digest::of).unwrap_or_default();
    match agent {
        Agent::ClaudeCode | Agent::CopilotCli => match guest {
            None => claude::read(&payload, &mut out),
            Some(Guest::Cursor) => cursor::read(&payload, &mut out),
            Some(guest) => copilot::read(guest, &payload, &mut out),
        },
        Agent::Codex => codex::read(&payload, &mut out),
        Agent::GeminiCli => gemini::read(&payload, &mut out),
        Agent::Pi => pi::read(&payload, &mut out),
        Agent::OpenCode => opencode::read(&payload, &mut out),
        Agent::QwenCode => qwen::read(&payload, &mut out),
    }?;
    Ok(out.envelope)
}

//! Reads what the gate is told: a request to its API, or the payload of an agent's hook.

mod api;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod opencode;
mod payload;
mod pi;
mod transcript;
mod writer;

use std::path::PathBuf;

use driftgate_model::event::Event;
use driftgate_model::fact::Context;
use driftgate_model::{Agent, Digest, Guest, PayloadSigns, SessionKey};
use jiff::Timestamp;

pub(crate) use self::api::Request;
use self::payload::Payload;
use self::writer::Writer;
use crate::{json, repair};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self(json::describe(&error))
    }
}

/// What a message says besides its events.
#[derive(Debug, Default, Clone)]
pub struct Envelope {
    pub session: SessionKey,
    /// The session that this one is a subagent of.
    pub parent: Option<SessionKey>,
    pub project: Option<String>,
    pub labels: driftgate_model::Labels,
    pub context: Context,
    /// Session files and folders that hold what the message lacks.
    pub logs: Vec<PathBuf>,
    pub subagent: Option<String>,
}

pub type Emit<'a> = &'a mut dyn FnMut(Event<'_>);

pub fn read_request(body: &[u8], now: Timestamp, emit: Emit<'_>) -> Result<Envelope, Error> {
    serde_json::from_str::<Request<'_>>(&repair::text(body))?.read(now, None, emit)
}

/// An event that the gate has no use for yields no events, and is no error.
pub fn read_hook(
    agent: Agent,
    payload: &[u8],
    now: Timestamp,
    emit: Emit<'_>,
) -> Result<Envelope, Error> {
    let text = repair::text(payload);
    let text = text.trim_start_matches('\u{feff}');
    let payload: Payload<'_> = serde_json::from_str(text)?;
    let guest = match agent {
        Agent::ClaudeCode => serde_json::from_str::<PayloadSigns>(text)?.guest(),
        _ => None,
    };
    let name = guest.map_or(agent.name(), Guest::name);
    let mut out = Writer::new(name, payload.session()?, now, emit)?;
    out.envelope.context.cwd = payload.folder().map(str::to_owned);
    out.set_subagent(payload.agent_id.as_deref());
    out.set_interactive(payload.interactive);
    out.round = payload.response_id.as_deref().map(Digest::of).unwrap_or_default();
    match agent {
        Agent::ClaudeCode => match guest {
            None => claude::read(&payload, &mut out),
            Some(Guest::Cursor) => cursor::read(&payload, &mut out),
            Some(guest) => copilot::read(guest, &payload, &mut out),
        },
        Agent::Codex => codex::read(&payload, &mut out),
        Agent::GeminiCli => gemini::read(&payload, &mut out),
        Agent::Pi => pi::read(&payload, &mut out),
        Agent::OpenCode => opencode::read(&payload, &mut out),
    }?;
    Ok(out.envelope)
}

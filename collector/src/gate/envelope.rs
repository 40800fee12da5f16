//! What reading a gate message gives: its events, an envelope that describes its session, or an error.

use std::path::PathBuf;

use driftgate_model::event::Event;
use driftgate_model::fact::Context;
use driftgate_model::{Labels, SessionKey};

use crate::json;

/// The function that is given each event of a message.
pub type Emit<'a> = &'a mut dyn FnMut(Event<'_>);

/// What a message says besides its events.
#[derive(Debug, Default, Clone)]
pub struct Envelope {
    /// The session that sent the message.
    pub session: SessionKey,
    /// The session that this one is a subagent of.
    pub parent: Option<SessionKey>,
    /// The project's name, if the sender gave one. A folder goes in `context` instead.
    pub project: Option<String>,
    /// The labels that the sender gave the session.
    pub labels: Labels,
    /// The working folder, whether a person is at the keyboard, and which kinds of event this source records.
    pub context: Context,
    /// Session files and folders to read for what the message lacks, such as token counts.
    pub logs: Vec<PathBuf>,
    /// The id of the subagent within the session that sent the message, if one did.
    pub subagent: Option<String>,
    /// The main agent's last message, if the agent is about to stop and a stop hook may still make it continue.
    pub last_words: Option<String>,
}

/// Why a message cannot be read, in words for its sender.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(super) fn new(message: &str) -> Self {
        Self(message.to_owned())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self(json::describe(&error))
    }
}

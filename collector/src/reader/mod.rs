//! The registry of session file formats: finds a file's format, and passes each record to its reader.
//!
//! Agents' own formats are in [`crate::formats`]. The two formats here are files of OTLP requests and of gate requests,
//! which are otherwise sent to the daemon.

mod gate_events;
mod otlp_file;

use driftgate_model::batch::Source;
use serde::{Deserialize, Serialize};

use crate::emitter::Emitter;
use crate::formats::{
    Format, atif, claude, cline, codex, copilot, cursor, gemini, mini_swe_agent, opencode,
    openhands, pi, qwen, swe_agent,
};
use crate::json;
use crate::outline::Outline;
use crate::unread::may_have_held_work;

macro_rules! formats {
    ($($module:ident :: $name:ident),* $(,)?) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub(crate) enum Reader {
            $($name(Box<$module::$name>)),*
        }

        impl Reader {
            pub fn recognise(record: &Outline<'_>) -> Option<Self> {
                $(if $module::$name::recognises(record) {
                    return Some(Self::$name(Box::default()));
                })*
                None
            }

            fn read_record(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
                match self {
                    $(Self::$name(reader) => reader.read(record, out)),*
                }
            }

            pub fn source(&self) -> Source {
                match self {
                    $(Self::$name(reader) => reader.source()),*
                }
            }
        }
    };
}

formats![
    gemini::Gemini,
    pi::Pi,
    // Qwen Code is tried before Claude Code, whose reader would also recognise its records.
    qwen::Qwen,
    claude::ClaudeCode,
    claude::ClaudeStream,
    codex::Codex,
    codex::CodexStream,
    opencode::OpenCode,
    copilot::Copilot,
    cline::Cline,
    cursor::Cursor,
    openhands::OpenHands,
    atif::Atif,
    swe_agent::SweAgent,
    mini_swe_agent::MiniSweAgent,
    otlp_file::OtlpFile,
    gate_events::GateEvents,
];

impl Reader {
    /// Emits the events of one record, and then a fact for its session if any work in the record was not read.
    pub fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let read = self.read_record(record, out);
        // These two formats hold many sessions, and do not change with an agent's releases.
        let is_agent_log = !matches!(self, Self::GateEvents(_) | Self::OtlpFile(_));
        if is_agent_log
            && read.as_ref().is_err_and(serde_json::Error::is_data)
            && may_have_held_work(record)
        {
            out.unread().rejected(&json::type_of(record).unwrap_or_default());
        }
        out.report_skipped();
        read
    }

    /// Whether unsupported agents write logs that this reader would take for its own.
    pub fn has_lookalikes(&self) -> bool {
        matches!(self, Self::Pi(_) | Self::ClaudeCode(_) | Self::Gemini(_))
    }
}

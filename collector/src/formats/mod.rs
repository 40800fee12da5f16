//! The registry of session formats.

mod atif;
pub(crate) mod authorship;
pub(crate) mod claude;
pub(crate) mod codex;
pub(crate) mod copilot;
mod gate_events;
pub(crate) mod gemini;
mod mini_swe_agent;
pub(crate) mod opencode;
pub(crate) mod other_agents;
mod otlp_file;
mod pending;
pub(crate) mod pi;
mod swe_agent;

use driftgate_model::Digest;
use driftgate_model::batch::Source;
use driftgate_model::event::{Arguments, ToolCall};
use driftgate_model::fact::{FactKind, Tally, TallyOf, Thought};
use serde::{Deserialize, Serialize};

use crate::emitter::Emitter;
use crate::json::{self, Raw};
use crate::otlp::bounded;
use crate::outline::Outline;
use crate::unread::held_work;

/// A reader of one format. Its fields are saved between reads, so they must hold no content, and each needs a default.
trait Format: Default {
    /// Whether this record shows that its file is of this format.
    fn recognises(record: &Outline<'_>) -> bool;

    /// Emits the events of one record. A syntax error must come before the first of them.
    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()>;

    /// What its account of a run ranks as, beside others of the same run.
    fn source(&self) -> Source {
        Source::File
    }
}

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
    claude::ClaudeCode,
    claude::ClaudeStream,
    codex::Codex,
    codex::CodexStream,
    opencode::OpenCode,
    copilot::Copilot,
    atif::Atif,
    swe_agent::SweAgent,
    mini_swe_agent::MiniSweAgent,
    otlp_file::OtlpFile,
    gate_events::GateEvents,
];

impl Reader {
    /// Emits the events of one record, and tells its session if any work in it was left out.
    pub fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let read = self.read_record(record, out);
        // These two hold many sessions, in a format that is no agent's to change.
        let is_agents_log = !matches!(self, Self::GateEvents(_) | Self::OtlpFile(_));
        if is_agents_log
            && read.as_ref().is_err_and(serde_json::Error::is_data)
            && held_work(record)
        {
            out.unread().rejected(&json::type_of(record).unwrap_or_default());
        }
        out.tell_of_skipped();
        read
    }

    /// Whether other agents write logs that this reader would take for its own.
    pub fn is_copied(&self) -> bool {
        matches!(self, Self::Pi(_) | Self::ClaudeCode(_) | Self::Gemini(_))
    }
}

/// Emits one block of thinking. `signature` is given only where its length follows the text's.
fn emit_thought(out: &mut Emitter<'_>, response: Digest, text: &str, signature: &str) {
    /// Anything shorter is a placeholder that a redacting tool left.
    const SHORTEST_SIGNATURE: usize = 24;
    let signature_chars =
        if signature.len() < SHORTEST_SIGNATURE { 0 } else { signature.len() as u64 };
    let thought = Thought { response, text_chars: text.chars().count() as u64, signature_chars };
    out.fact(response.and("thought").and(text).and(signature), FactKind::Thought(thought));
}

/// Emits what a log states as totals. Of one `series` the largest counts, and series add up.
fn emit_totals(
    out: &mut Emitter<'_>,
    series: Digest,
    model: Option<&str>,
    amounts: impl IntoIterator<Item = (TallyOf, Option<f64>)>,
) {
    let model = model.map(bounded);
    for (of, amount) in amounts.into_iter().filter_map(|(of, amount)| Some((of, amount?))) {
        let id = series.and(model.unwrap_or_default()).and_number(of as u64);
        let tally = Tally { series, of, model: model.map(str::to_owned), amount };
        out.fact(id.and_number(amount.to_bits()), FactKind::Tally(tally));
    }
}

/// A call that belongs to no response or script, in no known folder.
fn call<'a>(call_id: Digest, tool: &'a str, arguments: Option<Raw<'a>>) -> ToolCall<'a> {
    let arguments = arguments.map_or(Arguments::Hidden, |json| Arguments::Json(json.get()));
    ToolCall { call_id, group: None, wrapper: None, tool, arguments, cwd: None }
}

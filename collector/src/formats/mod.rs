//! One reader for each agent's session files, and what the readers share. [`crate::reader`] lists them.

pub(crate) mod atif;
pub(crate) mod authorship;
pub(crate) mod claude;
pub(crate) mod cline;
pub(crate) mod codex;
pub(crate) mod copilot;
pub(crate) mod cursor;
pub(crate) mod gemini;
pub(crate) mod mini_swe_agent;
pub(crate) mod opencode;
pub(crate) mod openhands;
pub(crate) mod other_agents;
mod pending;
pub(crate) mod pi;
pub(crate) mod qwen;
pub(crate) mod swe_agent;

use driftgate_model::Digest;
use driftgate_model::batch::Source;
use driftgate_model::event::{Arguments, ToolCall};
use driftgate_model::fact::{FactKind, Tally, TallyOf, Thought};

use crate::emitter::Emitter;
use crate::json::Raw;
use crate::names::bounded;
use crate::outline::Outline;

/// A reader of one format. Its fields are saved between reads, so they must hold no session content, such as prompts,
/// and each needs a default.
pub(crate) trait Format: Default {
    /// Whether this record shows that its file is of this format.
    fn recognises(record: &Outline<'_>) -> bool;

    /// Emits the events of one record. On a syntax error it must fail before it emits anything.
    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()>;

    /// What kind of source this format is, which decides its rank when several sources describe the same run.
    fn source(&self) -> Source {
        Source::File
    }
}

/// Emits one block of thinking. Pass a `signature` only if its length grows with the length of the thinking.
fn emit_thought(out: &mut Emitter<'_>, response: Digest, text: &str, signature: &str) {
    /// A shorter signature is a placeholder left by a redaction tool.
    const MIN_SIGNATURE_BYTES: usize = 24;
    let signature_chars =
        if signature.len() < MIN_SIGNATURE_BYTES { 0 } else { signature.len() as u64 };
    let thought = Thought { response, text_chars: text.chars().count() as u64, signature_chars };
    out.fact(response.and("thought").and(text).and(signature), FactKind::Thought(thought));
}

/// Emits the totals that a log states. Within one `series` only the largest total counts, and different series
/// add up.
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

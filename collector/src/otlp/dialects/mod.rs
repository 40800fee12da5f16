//! The registry of dialects: the different ways in which agents and frameworks describe a run in OTLP.

mod adk;
mod ag2;
mod claude_code;
mod codex;
mod copilot;
mod evaluation;
mod framework;
mod gemini_cli;
mod genai;
mod mcp;
mod mcp_result;
mod opencode;
mod openinference;
mod openllmetry;
mod usage;
mod vercel;

use driftgate_model::fact::{FactKind, Tally, TallyOf};

use super::record::{Point, Record};
use super::writer::{self, Writer};

/// Reads a record if it is in this dialect, and says whether it was.
type Dialect = fn(scope: &str, &Record<'_>, &mut Writer<'_>) -> bool;

/// The dialects, in the order tried. Most also set some `gen_ai` attributes, so the plain GenAI dialect comes last.
const DIALECTS: [Dialect; 12] = [
    claude_code::read,
    codex::read,
    gemini_cli::read,
    opencode::read,
    copilot::read,
    mcp::read,
    adk::read,
    openinference::read,
    vercel::read,
    openllmetry::read,
    ag2::read,
    genai::read,
];

pub(super) fn read(scope: &str, record: &Record<'_>, out: &mut Writer<'_>) {
    for dialect in DIALECTS {
        if dialect(scope, record, out) {
            break;
        }
    }
    evaluation::read(record, out);
}

/// Emits a metric's data point as a total for a session. A point without a session would only repeat the spans.
fn emit_tally(
    point: &Point<'_>,
    session_id: &str,
    of: TallyOf,
    model: Option<&str>,
    out: &mut Writer<'_>,
) {
    if !(point.value.is_finite() && point.value >= 0.0) {
        return;
    }
    // A cumulative total is sent repeatedly, so it is dated by its start, to stay the same fact until it changes.
    let nanoseconds =
        if point.is_delta || point.start_ns == 0 { point.time_ns } else { point.start_ns };
    let series = point.attributes.digest().and(&*point.metric).and_number(point.start_ns);
    let series = if point.is_delta { series.and_number(point.time_ns) } else { series };
    out.enter(session_id, nanoseconds);
    let tally = Tally { series, of, model: writer::name(model), amount: point.value };
    out.fact(series.and_number(point.value.to_bits()), FactKind::Tally(tally));
}

/// When a call began, from when it was logged and how long it took.
fn started(end_ns: u64, duration_ms: Option<f64>) -> u64 {
    end_ns.saturating_sub((duration_ms.unwrap_or(0.0) * 1e6) as u64)
}

//! Scores: the event `gen_ai.evaluation.result`, as a log record or on a span.

use driftgate_model::Digest;
use driftgate_model::batch::Lineage;
use driftgate_model::fact::{FactKind, Score};

use super::framework;
use crate::otlp::record::{Attributes, Record};
use crate::otlp::writer::{self, Writer};

const EVENT: &str = "gen_ai.evaluation.result";

pub(super) fn read(record: &Record<'_>, out: &mut Writer<'_>) {
    match record {
        Record::Log(log) if log.name() == EVENT => emit(
            log.digest(),
            &log.attributes,
            &log.attributes,
            log.trace_id,
            log.nanoseconds(),
            out,
        ),
        Record::Span(span) => {
            for (index, event) in (0..).zip(&span.events).filter(|(_, event)| event.name == EVENT) {
                emit(
                    span.digest().and_number(index),
                    &event.attributes,
                    &span.attributes,
                    span.trace_id,
                    span.end_ns,
                    out,
                );
            }
        }
        _ => {}
    }
}

fn emit(
    id: Digest,
    event: &Attributes<'_>,
    carrier: &Attributes<'_>,
    trace_id: u128,
    nanoseconds: u64,
    out: &mut Writer<'_>,
) {
    let by_label = || match event.text("gen_ai.evaluation.score.label")?.to_lowercase().as_str() {
        "pass" | "passed" | "true" | "yes" | "correct" | "relevant" => Some(1.0),
        "fail" | "failed" | "false" | "no" | "incorrect" | "not_relevant" => Some(0.0),
        _ => None,
    };
    let value = event.number("gen_ai.evaluation.score.value").or_else(by_label);
    let Some((name, value)) =
        writer::name(event.first_text(&["gen_ai.evaluation.name"])).zip(value)
    else {
        return;
    };
    let response = event.first_text(&["gen_ai.response.id"]).map(Digest::of);
    let session_id = framework::session_id(event, carrier)
        .or_else(|| framework::session_id(carrier, out.resource));
    match (&session_id, trace_id, response) {
        (None, 0, None) => return,
        (None, 0, Some(response)) => out.enter(&format!("scores of {response}"), nanoseconds),
        _ => out.enter_trace(trace_id, session_id.as_deref(), nanoseconds),
    }
    // The trace may be the evaluator's own, so the score goes to the session that holds the scored response.
    if let Some(response) = response {
        out.lineage(Lineage::Seeking(response));
    }
    out.seek_same_id();
    out.fact(id, FactKind::Score(Score { name, value, response }));
}

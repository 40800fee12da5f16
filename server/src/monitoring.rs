//! `/healthz`, and `/metrics`: the daemon's health and each cohort's state, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use driftgate_model::batch::Signal;
use driftgate_model::gate::Decision;
use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::refusal::{Kind, Refusal};
use crate::snapshot::{self, Labels};

pub(crate) fn routes() -> Router<Arc<Daemon>> {
    Router::new().route("/metrics", get(scrape)).route("/healthz", get(healthz))
}

async fn healthz(State(daemon): State<Arc<Daemon>>) -> Result<Json<Value>, Refusal> {
    if !daemon.health.counters().is_well() {
        let cause = "the last write to the store failed; the daemon's log says why";
        return Err(Kind::Unavailable.because(cause));
    }
    Ok(Json(json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")})))
}

/// Serves `/metrics`. The daemon's own counters are given even when the store cannot be read, as they matter most then.
async fn scrape(State(daemon): State<Arc<Daemon>>) -> impl IntoResponse {
    let gauges = daemon.queries.run(driftgate_api::Caller::default(), snapshot::gauges).await;
    let mut text = String::new();
    write_health(&mut text, &daemon, gauges.is_ok());
    for gauge in gauges.unwrap_or_default() {
        family(&mut text, &gauge.name.replace('.', "_"), gauge.help, gauge.points);
    }
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}

fn write_health(text: &mut String, daemon: &Daemon, is_readable: bool) {
    let counters = daemon.health.counters();
    let by_outcome = |counts: &BTreeMap<(Signal, &'static str), u64>, outcomes: &[&'static str]| {
        let point = |key: (Signal, &'static str)| {
            (
                vec![("signal", key.0.to_string()), ("outcome", key.1.to_owned())],
                counts.get(&key).copied().unwrap_or(0) as f64,
            )
        };
        Signal::ALL
            .into_iter()
            .flat_map(|signal| outcomes.iter().map(move |outcome| (signal, *outcome)))
            .map(point)
            .collect()
    };
    let one = |value: f64| vec![(Labels::new(), value)];
    let decisions = [Decision::Continue, Decision::Warn, Decision::Halt];
    let by_decision = |decision: Decision| {
        (
            vec![("decision", decision.to_string())],
            counters.decisions.get(&decision).copied().unwrap_or(0) as f64,
        )
    };
    let last_stored = counters.last_stored_at.map_or(Vec::new(), |time| one(time.0 as f64 / 1e3));
    for (name, help, points) in [
        (
            "build_info",
            "The daemon's version.",
            vec![(vec![("version", env!("CARGO_PKG_VERSION").to_owned())], 1.0)],
        ),
        (
            "store_up",
            "1 if the store can be read and the last write did not fail.",
            one(f64::from(is_readable && counters.is_well())),
        ),
        (
            "otlp_requests_total",
            "OTLP requests.",
            by_outcome(&counters.requests, &["ok", "refused", "unavailable"]),
        ),
        (
            "otlp_records_total",
            "Spans, log records and data points.",
            by_outcome(&counters.records, &["accepted", "rejected"]),
        ),
        (
            "otlp_pending_bytes",
            "The size of the requests that are not yet stored.",
            one(daemon.budget.used() as f64),
        ),
        ("otlp_last_stored_timestamp_seconds", "When OTLP was last stored.", last_stored),
        (
            "alert_failures_total",
            "Tries to deliver an alert that failed.",
            one(counters.alert_failures as f64),
        ),
        ("gate_decisions_total", "Replies of the gate API.", decisions.map(by_decision).into()),
        (
            "gate_failures_total",
            "Calls that the gate API could not decide on.",
            one(counters.gate_failures as f64),
        ),
        (
            "file_lines_total",
            "Lines read from session files.",
            one(counters.file_lines_read as f64),
        ),
        (
            "file_problems_total",
            "Lines and files that could not be read.",
            one(counters.file_problems as f64),
        ),
        (
            "export_failures_total",
            "Exports to the configured endpoint that failed.",
            one(counters.export_failures as f64),
        ),
    ] {
        family(text, name, help, points);
    }
}

fn family(text: &mut String, name: &str, help: &str, points: Vec<(Labels, f64)>) {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let _ = writeln!(text, "# HELP driftgate_{name} {help}\n# TYPE driftgate_{name} {kind}");
    for (labels, value) in points {
        let label = |(key, value): &(&str, String)| {
            format!(
                "{key}=\"{}\"",
                value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
            )
        };
        let labels = labels.iter().map(label).collect::<Vec<_>>().join(",");
        let _ = writeln!(
            text,
            "driftgate_{name}{} {value}",
            if labels.is_empty() { labels } else { format!("{{{labels}}}") }
        );
    }
}

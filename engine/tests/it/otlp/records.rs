//! Builders of OTLP records as JSON. Time starts where that of the session files does.

use driftgate_config::Config;
use driftgate_engine::otlp::{Decoder, Encoding};
use driftgate_model::batch::Signal;
use driftgate_model::{Session, Time};
use serde_json::{Value, json};

use crate::support::Bench;

#[derive(Debug, Clone)]
pub struct Record {
    signal: Signal,
    resource: Value,
    scope: &'static str,
    body: Value,
}

fn nanoseconds(second: u64) -> String {
    ((1_772_323_200 + second) * 1_000_000_000).to_string()
}

fn pairs(attributes: Value) -> Vec<Value> {
    let pair = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::String(_) => json!({"stringValue": value}),
            Value::Bool(_) => json!({"boolValue": value}),
            Value::Number(number) if number.is_f64() => json!({"doubleValue": value}),
            Value::Number(_) => json!({"intValue": value}),
            _ => json!({"stringValue": value.to_string()}),
        };
        json!({"key": key, "value": value})
    };
    attributes.as_object().unwrap().iter().map(pair).collect()
}

fn record(signal: Signal, body: Value) -> Record {
    Record { signal, resource: json!({"service.name": "app"}), scope: "", body }
}

/// A span of trace 1 that starts at second `id`. A `parent` of 0 makes it the root.
pub fn span(id: u64, parent: u64, name: &str, attributes: Value) -> Record {
    let body = json!({
        "spanId": format!("{id:016x}"), "parentSpanId": format!("{parent:016x}"), "name": name,
        "startTimeUnixNano": nanoseconds(id), "endTimeUnixNano": nanoseconds(id), "attributes": pairs(attributes),
    });
    record(Signal::Traces, body).in_trace(1)
}

/// A model call with 100 input and 10 output tokens.
pub fn chat(id: u64, parent: u64) -> Record {
    let usage = json!({"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10});
    span(id, parent, "chat", json!({"gen_ai.operation.name": "chat"})).and(usage)
}

pub fn tool(id: u64, parent: u64, name: &str) -> Record {
    span(
        id,
        parent,
        "tool",
        json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}),
    )
}

pub fn agent(id: u64, parent: u64) -> Record {
    span(id, parent, "agent", json!({"gen_ai.operation.name": "invoke_agent"}))
}

pub fn event(second: u64, name: &str, attributes: Value) -> Record {
    let body = json!({"timeUnixNano": nanoseconds(second), "attributes": pairs(attributes)});
    record(Signal::Logs, body).and(json!({"event.name": name}))
}

/// A point of a sum that began at second 0.
pub fn point(second: u64, name: &str, is_delta: bool, value: u64, attributes: Value) -> Record {
    let point = json!({
        "startTimeUnixNano": nanoseconds(0), "timeUnixNano": nanoseconds(second), "asInt": value,
        "attributes": pairs(attributes),
    });
    let sum =
        json!({"dataPoints": [point], "aggregationTemporality": if is_delta { 1 } else { 2 }});
    record(Signal::Metrics, json!({"name": name, "sum": sum}))
}

impl Record {
    /// Adds attributes, in place of any with the same keys.
    pub fn and(mut self, attributes: Value) -> Self {
        let all = self.body["attributes"].as_array_mut().unwrap();
        all.retain(|pair| attributes.get(pair["key"].as_str().unwrap()).is_none());
        all.extend(pairs(attributes));
        self
    }

    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.body[field] = value;
        self
    }

    pub fn in_trace(self, trace: u128) -> Self {
        self.with("traceId", json!(format!("{trace:032x}")))
    }

    pub fn in_session(self, id: &str) -> Self {
        self.and(json!({"session.id": id}))
    }

    pub fn failed(self) -> Self {
        self.with("status", json!({"code": 2}))
    }

    pub fn on(mut self, resource_key: &str, value: &str) -> Self {
        self.resource[resource_key] = json!(value);
        self
    }

    pub fn by(self, scope: &'static str) -> Self {
        Self { scope, ..self }
    }
}

/// Sends each run of records with the same signal and resource as one request.
pub fn send(bench: &mut Bench, records: &[Record]) {
    let decoder = Decoder::new(&Config::default());
    for run in records.chunk_by(|a, b| (a.signal, &a.resource) == (b.signal, &b.resource)) {
        let [resources, scopes, items] = match run[0].signal {
            Signal::Traces => ["resourceSpans", "scopeSpans", "spans"],
            Signal::Logs => ["resourceLogs", "scopeLogs", "logRecords"],
            Signal::Metrics => ["resourceMetrics", "scopeMetrics", "metrics"],
        };
        let scoped =
            |record: &Record| json!({"scope": {"name": record.scope}, items: [record.body]});
        let resource = json!({"attributes": pairs(run[0].resource.clone())});
        let scoped: Vec<_> = run.iter().map(scoped).collect();
        let body = json!({resources: [{"resource": resource, scopes: scoped}]}).to_string();
        let (batches, receipt) =
            decoder.decode(run[0].signal, Encoding::Json, body.as_bytes(), Time(0)).unwrap();
        assert_eq!(receipt.cause, None);
        bench.receive(batches);
    }
}

/// The sessions in the records, which must not depend on their order, their batches or a resending.
#[track_caller]
pub fn sessions(records: &[Record]) -> Vec<Session> {
    let mut whole = Bench::new();
    send(&mut whole, records);
    for order in [records.iter().collect::<Vec<_>>(), records.iter().rev().collect()] {
        let mut bench = Bench::new();
        for record in order {
            send(&mut bench, std::slice::from_ref(record));
            bench.sessions();
        }
        assert_eq!(bench.sessions(), whole.sessions());
        send(&mut bench, records);
        assert_eq!(bench.sessions(), whole.sessions());
    }
    whole.sessions()
}

#[track_caller]
pub fn session(records: &[Record]) -> Session {
    let [session] = sessions(records).try_into().unwrap();
    session
}

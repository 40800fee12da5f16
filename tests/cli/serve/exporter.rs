//! All three signals, sent by the real `opentelemetry-otlp` exporter in each of its forms.

use opentelemetry::KeyValue;
use opentelemetry::logs::{LogRecord, Logger, LoggerProvider};
use opentelemetry::metrics::MeterProvider;
use opentelemetry::trace::{Span, Status, Tracer, TracerProvider};
use opentelemetry_otlp::{
    Compression, LogExporter, MetricExporter, Protocol, SpanExporter, WithExportConfig,
    WithHttpConfig, WithTonicConfig,
};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::logs::SdkLoggerProvider;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
use serde_json::json;

use super::daemon::{Daemon, client};
use crate::support::Home;

/// The three builders have the same methods, and no trait in common.
macro_rules! exporter {
    ($exporter:ty, $daemon:expr, $signal:literal, $protocol:expr, $gzip:expr) => {
        if $protocol == Protocol::Grpc {
            let builder = <$exporter>::builder().with_tonic();
            let builder = builder.with_endpoint(format!("http://{}", $daemon.grpc));
            if $gzip { builder.with_compression(Compression::Gzip) } else { builder }.build()
        } else {
            let builder = <$exporter>::builder().with_http().with_http_client(client());
            let builder = builder.with_endpoint(format!("http://{}/v1/{}", $daemon.http, $signal));
            let builder = builder.with_protocol($protocol);
            if $gzip { builder.with_compression(Compression::Gzip) } else { builder }.build()
        }
        .unwrap()
    };
}

/// Tool calls come as spans, a score as a log record, and tokens only as a metric.
fn report_a_run(daemon: &Daemon, protocol: Protocol, gzip: bool) {
    let resource = Resource::builder_empty()
        .with_service_name("helper")
        .with_attribute(KeyValue::new("driftgate.project", "shop"))
        .with_attribute(KeyValue::new("driftgate.label.team", "web"))
        .build();
    let session = || KeyValue::new("gen_ai.conversation.id", "run");

    let spans = exporter!(SpanExporter, daemon, "traces", protocol, gzip);
    let tracers = SdkTracerProvider::builder().with_resource(resource.clone());
    let tracers = tracers.with_batch_exporter(spans).build();
    for (tool, status) in [("read_file", Status::Unset), ("edit_file", Status::error("denied"))] {
        let mut span = tracers.tracer("test").start(format!("execute_tool {tool}"));
        span.set_attributes([
            session(),
            KeyValue::new("gen_ai.operation.name", "execute_tool"),
            KeyValue::new("gen_ai.tool.name", tool),
            KeyValue::new("gen_ai.tool.call.arguments", r#"{"path": "a.txt"}"#),
        ]);
        span.set_status(status);
    }
    tracers.force_flush().unwrap();

    let logs = exporter!(LogExporter, daemon, "logs", protocol, gzip);
    let loggers = SdkLoggerProvider::builder().with_resource(resource.clone());
    let loggers = loggers.with_batch_exporter(logs).build();
    let logger = loggers.logger("test");
    let mut record = logger.create_log_record();
    record.set_event_name("gen_ai.evaluation.result");
    record.add_attribute("gen_ai.conversation.id", "run");
    record.add_attribute("gen_ai.evaluation.name", "helpful");
    record.add_attribute("gen_ai.evaluation.score.value", 0.75);
    logger.emit(record);
    loggers.force_flush().unwrap();

    let metrics = exporter!(MetricExporter, daemon, "metrics", protocol, gzip);
    let meters = SdkMeterProvider::builder().with_resource(resource);
    let meters = meters.with_periodic_exporter(metrics).build();
    let usage = meters.meter("test").u64_histogram("gen_ai.client.token.usage").build();
    for (kind, tokens) in [("input", 300), ("output", 40), ("output", 2)] {
        usage.record(tokens, &[session(), KeyValue::new("gen_ai.token.type", kind)]);
        meters.force_flush().unwrap();
    }
}

#[test]
fn every_protocol_gives_the_same_session() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for protocol in [Protocol::Grpc, Protocol::HttpBinary, Protocol::HttpJson] {
        for gzip in [false, true] {
            let _inside = (protocol == Protocol::Grpc).then(|| runtime.enter());
            let home = Home::new();
            let daemon = std::thread::scope(|scope| scope.spawn(|| Daemon::start(&home)).join());
            report_a_run(daemon.as_ref().unwrap(), protocol, gzip);

            let sessions = home.json("sessions");
            let [session] = sessions.as_array().unwrap().as_slice() else { panic!("{sessions}") };
            let metrics =
                ["tool_calls", "tool_errors", "input_tokens", "output_tokens", "score.helpful"];
            let fields = ["agent", "id", "project", "labels"].map(|field| &session[field]);
            assert_eq!(
                json!([fields, metrics.map(|metric| &session["metrics"][metric])]),
                json!([["helper", "run", "shop", {"team": "web"}], [2, 1, 300, 42, 0.75]]),
                "{protocol:?}, gzip: {gzip}"
            );
        }
    }
}

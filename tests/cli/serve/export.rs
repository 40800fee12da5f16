//! Metrics and findings reach the configured endpoint.

use std::net::TcpListener;

use opentelemetry_proto::tonic::collector::logs::v1::{
    ExportLogsPartialSuccess, ExportLogsServiceRequest, ExportLogsServiceResponse,
};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::metrics::v1::{metric, number_data_point};
use prost::Message;

use super::daemon::{Daemon, SERVE, eventually, take, take_with};
use super::spans::{attribute, text};
use crate::support::{Home, Script};

#[test]
fn gauges_and_findings_arrive_even_after_a_failure_and_a_finding_only_once() {
    let (home, endpoint) = (Home::with_history(30, 4), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", endpoint.local_addr().unwrap());
    home.write(
        ".config/driftgate/driftgate.toml",
        format!("[export]\nendpoint = '{url}'\nheaders = {{ x-key = 'k' }}\ninterval_s = 1"),
    );
    // A shell that is set up for agents points these at the daemon, and not at the backend.
    let mut command = home.command(SERVE);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("{url}/agents"));
    let daemon = Daemon::spawn(command.env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"));

    let requests = [400, 400, 200, 200, 200, 200].map(|status| take(&endpoint, status));
    let paths = requests.each_ref().map(|(head, _)| head.split(' ').nth(1).unwrap());
    let (metrics, logs) = ("/v1/metrics", "/v1/logs");
    assert_eq!(paths, [metrics, logs, metrics, logs, metrics, metrics]);
    assert!(requests.iter().all(|(head, _)| head.contains("x-key: k")));

    eventually(true, || daemon.has_logged("will keep trying: it answered 400 Bad Request"));

    let gauges = ExportMetricsServiceRequest::decode(&*requests[2].1).unwrap();
    let mut gauges = gauges.resource_metrics[0].scope_metrics[0].metrics.iter();
    let latest = gauges.find(|gauge| gauge.name == "driftgate.cohort.latest").unwrap();
    let Some(metric::Data::Gauge(latest)) = &latest.data else { panic!("{latest:?}") };
    let wanted = attribute("metric", text("read_before_edit"));
    let point = latest.data_points.iter().find(|point| point.attributes.contains(&wanted));
    assert_eq!(point.unwrap().value, Some(number_data_point::Value::AsDouble(0.25)));

    let events = ExportLogsServiceRequest::decode(&*requests[3].1).unwrap();
    let events = &events.resource_logs[0].scope_logs[0].log_records;
    let findings = home.json("findings --active");
    assert_eq!(events.len(), findings.as_array().unwrap().len());
    let id = attribute("finding.id", text(findings[0]["id"].as_str().unwrap()));
    let event = events.iter().find(|event| event.attributes.contains(&id)).unwrap();
    assert_eq!(event.event_name, "driftgate.finding");
}

#[test]
fn a_finding_that_late_sessions_undo_is_sent_as_ended() {
    let (home, endpoint) = (Home::with_history(30, 0), TcpListener::bind("127.0.0.1:0").unwrap());
    let ingest = |numbers: Vec<u32>, careless| {
        for number in numbers {
            let session = Script { project: "app", number, careless, ..Script::default() };
            home.write(&format!("logs/app/{number}.jsonl"), session.text());
        }
        home.ok("ingest logs");
    };
    let next_event = || {
        let mut requests = (0..10).map(|_| take(&endpoint, 200));
        let (_, body) = requests.find(|(head, _)| head.contains("/v1/logs")).expect("an event");
        let mut events = ExportLogsServiceRequest::decode(&*body).unwrap();
        events.resource_logs[0].scope_logs[0].log_records.remove(0).attributes
    };
    ingest(vec![40, 60, 80], true);
    let id = attribute("finding.id", text(home.json("findings")[0]["id"].as_str().unwrap()));
    let url = format!("http://{}", endpoint.local_addr().unwrap());
    home.write(
        ".config/driftgate/driftgate.toml",
        format!("[export]\nendpoint = '{url}'\ninterval_s = 1"),
    );
    let _daemon = Daemon::spawn(&mut home.command(SERVE));
    let began = next_event();
    assert!(began.contains(&id) && began.contains(&attribute("finding.state", text("active"))));

    ingest((30..100).filter(|number| number % 20 != 0).collect(), false);
    assert_eq!(home.json("findings"), serde_json::json!([]));
    let ended = next_event();
    assert!(ended.contains(&id) && ended.contains(&attribute("finding.state", text("superseded"))));
}

#[test]
fn a_partial_success_is_reported_as_a_failure_and_not_sent_again() {
    let (home, endpoint) = (Home::with_history(30, 4), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = endpoint.local_addr().unwrap();
    home.configure(&format!("[export]\nendpoint = 'http://{address}'\ninterval_s = 1"));
    let daemon = Daemon::start(&home);
    let partial =
        ExportLogsPartialSuccess { rejected_log_records: 1, error_message: "too old".to_owned() };
    let reply = ExportLogsServiceResponse { partial_success: Some(partial) }.encode_to_vec();
    take(&endpoint, 200);
    take_with(&endpoint, 200, "", &reply);
    assert!([200, 200].iter().all(|status| take(&endpoint, *status).0.contains("/v1/metrics")));
    eventually(true, || daemon.has_logged("it rejected 1 of the findings: too old"));
    let counters = daemon.get("/metrics").send().unwrap().text().unwrap();
    assert!(counters.contains("driftgate_export_failures_total 1\n"), "{counters}");
}

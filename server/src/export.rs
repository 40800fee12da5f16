//! Sends the cohorts' gauges and their findings to the configured OTLP endpoint.

use std::collections::HashMap;
use std::error::Error as StdError;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use driftgate_api::Filter;
use driftgate_config::Export;
use driftgate_model::finding::{Finding, State};
use opentelemetry::KeyValue;
use opentelemetry::logs::{LogRecord, Logger, LoggerProvider, Severity};
use opentelemetry::metrics::MeterProvider;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{LogExporter, MetricExporter, Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkError;
use opentelemetry_sdk::logs::SdkLoggerProvider;
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider, Temporality};
use prost::Message;

use crate::error::Error;
use crate::health::Health;
use crate::otlp::Reply;
use crate::pool::Pool;
use crate::snapshot;

const NAME: &str = "driftgate";
const DEFAULT_INTERVAL_S: u32 = 60;
/// An interval so long that the SDK never exports on its own. The export loop flushes instead, so that it sees
/// failures.
const NEVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub(crate) fn start(export: &Export, queries: Pool, health: Arc<Health>) -> Result<(), Error> {
    let endpoint = export.endpoint.0.clone();
    let mut exporter = Exporter::new(export)
        .map_err(|cause| Error::Export { endpoint: endpoint.clone(), cause: cause.to_string() })?;
    let interval =
        Duration::from_secs(export.interval_s.map_or(DEFAULT_INTERVAL_S, u32::from).into());
    tracing::info!("exporting metrics and findings to {endpoint} every {} s", interval.as_secs());
    Ok(crate::process::spawn("exporter", move || {
        let mut was_failing = false;
        let mut last_rejections = Vec::new();
        loop {
            let outcomes = [exporter.send_gauges(&queries), exporter.send_findings(&queries)];
            let failure = outcomes.into_iter().find_map(Result::err);
            let rejections = exporter.client.take_rejections();
            health.counters().export_failures +=
                u64::from(failure.is_some() || !rejections.is_empty());
            for rejection in rejections.iter().filter(|it| !last_rejections.contains(*it)) {
                tracing::warn!("{endpoint} took only part of an export: {rejection}");
            }
            last_rejections = rejections;
            if let Some(cause) = failure.as_ref().filter(|_| !was_failing) {
                tracing::warn!("cannot export to {endpoint}, and will keep trying: {cause}");
            }
            was_failing = failure.is_some();
            std::thread::sleep(interval);
        }
    })?)
}

/// An HTTP client that remembers why its last request failed, as the SDK reports only that it failed.
#[derive(Debug, Clone)]
struct Client {
    inner: reqwest::blocking::Client,
    failure: Arc<Mutex<Option<String>>>,
    /// The messages from partial-success replies. OTLP forbids resending the rejected records.
    rejections: Arc<Mutex<Vec<String>>>,
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let records =
            if request.uri().path().ends_with("/logs") { "findings" } else { "data points" };
        let sent = self.inner.send_bytes(request).await;
        let taken = sent.as_ref().ok().filter(|reply| reply.status().is_success());
        let partial = taken.and_then(|reply| Reply::decode(&**reply.body()).ok()?.partial_success);
        if let Some(partial) = partial.filter(|partial| partial.rejected > 0) {
            let rejection = format!(
                "it rejected {} of the {records}: {:.200}",
                partial.rejected,
                partial.error_message.escape_debug().to_string()
            );
            self.rejections.lock().unwrap_or_else(PoisonError::into_inner).push(rejection);
        }
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = match &sent {
            Ok(reply) if reply.status().is_success() => None,
            Ok(reply) => Some(format!("it answered {}", reply.status())),
            Err(error) => Some(driftgate_system::http::innermost(&**error)),
        };
        sent
    }
}

impl Client {
    fn take_rejections(&self) -> Vec<String> {
        std::mem::take(&mut self.rejections.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn cause(&self, error: &OTelSdkError) -> String {
        let failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner).take();
        failure.unwrap_or_else(|| error.to_string())
    }
}

struct Exporter {
    client: Client,
    meters: SdkMeterProvider,
    loggers: SdkLoggerProvider,
    /// The findings that the endpoint has been told are active, by id.
    announced: HashMap<String, Finding>,
}

impl Exporter {
    fn new(export: &Export) -> Result<Self, Box<dyn StdError>> {
        let (url, headers) = (&export.endpoint.0, || export.headers.clone().into_iter().collect());
        let inner = driftgate_system::http::client(Duration::from_secs(4))?;
        let client = Client { inner, failure: Arc::default(), rejections: Arc::default() };
        let metrics = MetricExporter::builder()
            .with_http()
            .with_http_client(client.clone())
            .with_protocol(Protocol::HttpBinary);
        // With deltas, a gauge that is no longer recorded is no longer sent.
        let metrics = metrics
            .with_endpoint(format!("{url}/v1/metrics"))
            .with_headers(headers())
            .with_temporality(Temporality::Delta);
        let logs = LogExporter::builder()
            .with_http()
            .with_http_client(client.clone())
            .with_protocol(Protocol::HttpBinary);
        let logs = logs.with_endpoint(format!("{url}/v1/logs")).with_headers(headers());

        let resource = Resource::builder_empty()
            .with_service_name(NAME)
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
            .build();
        let reader = PeriodicReader::builder(metrics.build()?).with_interval(NEVER).build();
        Ok(Self {
            client,
            meters: SdkMeterProvider::builder()
                .with_resource(resource.clone())
                .with_reader(reader)
                .build(),
            loggers: SdkLoggerProvider::builder()
                .with_resource(resource)
                .with_batch_exporter(logs.build()?)
                .build(),
            announced: HashMap::new(),
        })
    }

    fn send_gauges(&self, queries: &Pool) -> Result<(), String> {
        let meter = self.meters.meter(NAME);
        for gauge in queries.run_blocking(snapshot::gauges).map_err(|refusal| refusal.message)? {
            let instrument = meter
                .f64_gauge(format!("{NAME}.{}", gauge.name))
                .with_description(gauge.help)
                .build();
            for (labels, value) in gauge.points {
                instrument.record(
                    value,
                    &labels
                        .into_iter()
                        .map(|(key, value)| KeyValue::new(key, value))
                        .collect::<Vec<_>>(),
                );
            }
        }
        self.meters.force_flush().map_err(|error| self.client.cause(&error))
    }

    /// Sends a finding when it becomes active and when it ends. What fails to arrive is sent again.
    fn send_findings(&mut self, queries: &Pool) -> Result<(), String> {
        let findings = queries
            .run_blocking(|api| Ok(api.drift_findings(Filter::default())?))
            .map_err(|refusal| refusal.message)?;
        let is_news = |finding: &&Finding| {
            (finding.state == State::Active) != self.announced.contains_key(&finding.id)
        };
        findings.iter().filter(is_news).for_each(|finding| self.emit(finding));
        // Sessions that arrive late, or new settings, can take a finding out of the history altogether.
        for finding in self.announced.values() {
            if !findings.iter().any(|current| current.id == finding.id) {
                self.emit(&Finding { state: State::Superseded, ..finding.clone() });
            }
        }
        self.loggers.force_flush().map_err(|error| self.client.cause(&error))?;
        let active = findings.into_iter().filter(|finding| finding.state == State::Active);
        self.announced = active.map(|finding| (finding.id.clone(), finding)).collect();
        Ok(())
    }

    fn emit(&self, finding: &Finding) {
        let logger = self.loggers.logger(NAME);
        let mut record = logger.create_log_record();
        let severity = match finding.state {
            State::Active if finding.blocks() => Severity::Error,
            State::Active => Severity::Warn,
            _ => Severity::Info,
        };
        record.set_event_name("driftgate.finding");
        record.set_timestamp(std::time::SystemTime::now());
        record.set_severity_number(severity);
        record.set_severity_text(severity.name());
        record.set_body(
            format!("{} ({}): {}", finding.cohort, finding.state, finding.message).into(),
        );
        record.add_attributes(snapshot::labels(&finding.cohort));
        record.add_attributes([
            ("finding.id", finding.id.clone()),
            ("finding.detector", finding.detector.to_owned()),
            ("finding.severity", finding.severity.to_string()),
            ("finding.state", finding.state.to_string()),
            ("finding.metrics", finding.metrics.join(",")),
            ("finding.flagged_session", finding.flagged_session.clone()),
        ]);
        logger.emit(record);
    }
}

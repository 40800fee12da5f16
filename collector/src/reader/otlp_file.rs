//! OTLP requests in JSON, as an OpenTelemetry Collector's file exporter writes them.

use std::collections::BTreeSet;

use driftgate_model::SessionKey;
use driftgate_model::batch::{Lineage, Signal, Source};
use driftgate_model::event::{Event, Sink};
use serde::de::Error as _;
use serde::{Deserialize, Serialize};

use crate::emitter::{Emitter, FileSink};
use crate::formats::Format;
use crate::otlp::{self, Encoding, ResourceSink, ResourceSummary};
use crate::outline::Outline;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct OtlpFile;

impl Format for OtlpFile {
    fn recognises(record: &Outline<'_>) -> bool {
        signal(record).is_some()
    }

    fn source(&self) -> Source {
        Source::Otlp
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let signal = signal(&Outline::of(record)?)
            .ok_or_else(|| serde_json::Error::custom("it holds no spans, logs or metrics"))?;
        let mut resources = Resources { sink: out.sink, sessions: BTreeSet::new() };
        let receipt =
            otlp::read(signal, Encoding::Json, record.as_bytes(), out.written, &mut resources);
        match receipt.map_err(serde_json::Error::custom)?.cause {
            Some(cause) => Err(serde_json::Error::custom(cause)),
            None => Ok(()),
        }
    }
}

fn signal(request: &Outline<'_>) -> Option<Signal> {
    let names = [
        ["resourceSpans", "resource_spans"],
        ["resourceLogs", "resource_logs"],
        ["resourceMetrics", "resource_metrics"],
    ];
    let is_there = |names: &[&str; 2]| names.iter().any(|name| request.has_list(name));
    Signal::ALL.into_iter().zip(names).find(|(_, names)| is_there(names)).map(|(signal, _)| signal)
}

/// Gives each resource's project and labels to the sessions in it.
struct Resources<'a> {
    sink: &'a mut dyn FileSink,
    sessions: BTreeSet<SessionKey>,
}

impl Sink for Resources<'_> {
    fn event(&mut self, session: &SessionKey, event: Event<'_>) {
        if !self.sessions.contains(session) {
            self.sessions.insert(session.clone());
        }
        self.sink.event(session, event);
    }

    fn lineage(&mut self, session: &SessionKey, lineage: Lineage) {
        self.sink.lineage(session, lineage);
    }

    fn part_of(&mut self, session: &SessionKey, parent: &SessionKey) {
        self.sessions.insert(session.clone());
        self.sink.part_of(session, parent);
    }
}

impl ResourceSink for Resources<'_> {
    fn moves_to(&mut self, session: &SessionKey, parent: &SessionKey) {
        self.sessions.insert(session.clone());
        self.sink.moves_to(session, parent);
    }

    fn end_resource(&mut self, resource: ResourceSummary) {
        for session in std::mem::take(&mut self.sessions) {
            self.sink.give(&session, &resource.user_attributes);
        }
    }
}

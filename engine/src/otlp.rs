//! Turns OTLP requests into batches.

use driftgate_analysis::reduce::Reducer;
use driftgate_collector::FileSink as _;
use driftgate_collector::otlp::{self, ResourceSink, ResourceSummary};
pub use driftgate_collector::otlp::{Encoding, Error, Receipt};
use driftgate_model::batch::{Batch, Lineage, Signal, Source, SourceActivity};
use driftgate_model::event::{Event, Sink};
use driftgate_model::{SessionKey, Time};

use crate::gather::Gatherer;
use driftgate_config::Config;

/// Decodes OTLP requests. It needs no store, so many requests can be decoded at once.
pub struct Decoder(Reducer);

impl Decoder {
    /// A decoder that reduces events to facts under this config.
    pub fn new(config: &Config) -> Self {
        Self(config.reducer())
    }

    /// One batch for each resource in the request.
    pub fn decode(
        &self,
        signal: Signal,
        encoding: Encoding,
        body: &[u8],
        now: Time,
    ) -> Result<(Vec<Batch>, Receipt), Error> {
        let mut batcher =
            Batcher { gatherer: Gatherer::new(&self.0), signal, now, batches: Vec::new() };
        let receipt = otlp::read(signal, encoding, body, now, &mut batcher)?;
        Ok((batcher.batches, receipt))
    }
}

struct Batcher<'a> {
    gatherer: Gatherer<'a>,
    signal: Signal,
    now: Time,
    batches: Vec<Batch>,
}

impl Sink for Batcher<'_> {
    fn event(&mut self, session: &SessionKey, event: Event<'_>) {
        self.gatherer.event(session, event);
    }

    fn lineage(&mut self, session: &SessionKey, lineage: Lineage) {
        self.gatherer.lineage(session, lineage);
    }

    fn part_of(&mut self, session: &SessionKey, parent: &SessionKey) {
        self.gatherer.part_of(session, parent);
    }
}

impl ResourceSink for Batcher<'_> {
    fn moves_to(&mut self, session: &SessionKey, parent: &SessionKey) {
        self.gatherer.moves_to(session, parent);
    }

    fn end_resource(
        &mut self,
        ResourceSummary { agent, user_attributes, records, used }: ResourceSummary,
    ) {
        if records > 0 {
            let (route, now) = (self.signal.to_string(), self.now);
            let sighting = SourceActivity {
                agent,
                route,
                first_seen_at: now,
                last_seen_at: now,
                records,
                used: Some(used),
            };
            self.batches.push(Batch {
                source: Source::Otlp,
                file: None,
                parts: self.gatherer.take(),
                user_attributes,
                sighting: Some(sighting),
            });
        }
    }
}

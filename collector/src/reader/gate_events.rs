//! Reads a file of gate requests, one to a line, from an agent that logs them and does not call the gate.

use driftgate_model::Digest;
use driftgate_model::batch::{Source, UserAttributes};
use driftgate_model::event::{Event, EventKind};
use driftgate_model::fact::{FactKind, Stamped};
use serde::de::Error as _;
use serde::{Deserialize, Serialize};

use crate::emitter::Emitter;
use crate::formats::Format;
use crate::gate::Request;
use crate::outline::Outline;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct GateEvents {
    /// How many records have been read. The count orders records that have the same time.
    count: u64,
    /// A digest of all records so far. It identifies a record that has no id, and is the same in any copy of
    /// the file.
    trail: Digest,
}

impl Format for GateEvents {
    fn recognises(record: &Outline<'_>) -> bool {
        record.has("session_id") && record.object("event").is_some_and(|it| it.has_texts(&["type"]))
    }

    fn source(&self) -> Source {
        Source::Gate
    }

    fn read(&mut self, record: &str, out: &mut Emitter<'_>) -> serde_json::Result<()> {
        let request: Request<'_> = serde_json::from_str(record)?;
        let session = request.session();
        let undated = request.is_undated();
        self.count += 1;
        self.trail = self.trail.and_digest(request.digest());
        let seq = self.count;
        let written = out.written;
        let mut first_time = None;
        let mut emit = |event: Event<'_>| {
            first_time.get_or_insert(event.time);
            out.sink.event(&session, Stamped { seq, ..event });
        };
        let read = request.read(jiff::Timestamp::now(), Some((written, self.trail)), &mut emit);
        let mut envelope = read.map_err(serde_json::Error::custom)?;
        envelope.context.records.undated = undated;
        let id = envelope.context.id().and(&session.id);
        let kind = EventKind::Fact(FactKind::Context(envelope.context));
        let time = first_time.unwrap_or(out.written);
        let context =
            Stamped { id, time, seq: 0, thread: None, node: None, echo: false, kind, inside: None };
        out.sink.event(&session, context);
        out.sink
            .give(&session, &UserAttributes { project: envelope.project, labels: envelope.labels });
        Ok(())
    }
}

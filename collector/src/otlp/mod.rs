//! Turns OTLP export requests into events.
//!
//! Requests are decoded one record at a time, into types that borrow the body. Generated protobuf types would refuse a
//! whole batch over one bad string or some legal JSON, and use many times its size in memory.

mod dialects;
mod json;
mod output;
mod protobuf;
mod record;
mod writer;

use driftgate_model::batch::{Signal, UserAttributes};
use driftgate_model::event::Sink;
use driftgate_model::{SessionKey, Time};

use self::record::{Attributes, Record};
use self::writer::Writer;

/// The most spans, log records or data points in one request, and the most items in any list of one.
const MAX_ITEMS: usize = 200_000;
/// How deeply arrays and maps may nest in an attribute.
const MAX_DEPTH: usize = 32;

/// How the body of a request is encoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// `application/x-protobuf`, which gRPC carries too.
    Protobuf,
    /// `application/json`.
    Json,
}

/// Why a whole request was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The body cannot be decoded, for this reason.
    #[error("{0}")]
    Malformed(String),
    /// The request holds more records, or a longer list, than the limit.
    #[error("more than {MAX_ITEMS} items; send smaller batches")]
    TooMany,
}

/// A [`Sink`] that is also told where each resource's events end.
pub trait ResourceSink: Sink {
    /// Makes `session` part of `parent`, and overrules any parent that [`Sink::part_of`] gave it.
    fn moves_to(&mut self, session: &SessionKey, parent: &SessionKey);
    /// Called after the last event of each resource in a request.
    fn end_resource(&mut self, resource: ResourceSummary);
}

/// What one resource, which is one sending process, had in a request.
#[derive(Debug)]
pub struct ResourceSummary {
    /// The agent's name, or the `service.name` of a sender that is no known agent.
    pub agent: String,
    /// The project and labels from the attributes `driftgate.project` and `driftgate.label.*`.
    pub user_attributes: UserAttributes,
    /// How many spans, log records and data points were decoded.
    pub records: u64,
    /// How many of those records said something about an agent's run.
    pub used: u64,
}

/// The counts for OTLP's partial-success reply.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Receipt {
    /// How many records were decoded, whether or not they were of use.
    pub accepted: u64,
    /// How many records could not be decoded.
    pub rejected: u64,
    /// Why the first rejected record was rejected, or a warning about the whole body.
    pub cause: Option<String>,
}

/// Reads one request. A record that has no time of its own is given `now`.
pub fn read(
    signal: Signal,
    encoding: Encoding,
    body: &[u8],
    now: Time,
    sink: &mut dyn ResourceSink,
) -> Result<Receipt, Error> {
    let mut reader = Reader { sink, now, receipt: Receipt::default() };
    match encoding {
        Encoding::Protobuf => protobuf::read(signal, body, &mut reader)?,
        Encoding::Json => json::read(signal, body, &mut reader)?,
    }
    Ok(reader.receipt)
}

struct Reader<'s> {
    sink: &'s mut dyn ResourceSink,
    now: Time,
    receipt: Receipt,
}

/// Takes one record, or the reason why it could not be decoded, with the name of its scope.
type Visit<'v> = &'v mut dyn FnMut(&str, Result<Record<'_>, Error>) -> Result<(), Error>;

impl Reader<'_> {
    /// Reads the records of one resource, which `records` hands to the visitor that it is given.
    fn resource(
        &mut self,
        resource: Result<Attributes<'_>, Error>,
        records: impl FnOnce(Visit<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (attributes, fault) = match resource {
            Ok(attributes) => (attributes, None),
            Err(error) => {
                (Attributes::default(), Some(format!("its resource cannot be read: {error}")))
            }
        };
        let receipt = &mut self.receipt;
        let mut writer = Writer::new(&attributes, self.now, self.sink);
        records(&mut |scope, record| {
            let record = match &fault {
                Some(fault) => Err(fault.clone()),
                None => record.map_err(|error| error.to_string()),
            };
            match record {
                Ok(record) => {
                    writer.count(|writer| dialects::read(scope, &record, writer));
                    receipt.accepted += 1;
                }
                Err(cause) => {
                    receipt
                        .cause
                        .get_or_insert_with(|| format!("record {}: {cause}", receipt.accepted + 1));
                    receipt.rejected += 1;
                }
            }
            if receipt.accepted + receipt.rejected > MAX_ITEMS as u64 {
                Err(Error::TooMany)
            } else {
                Ok(())
            }
        })?;
        writer.finish();
        Ok(())
    }
}

fn malformed(cause: impl ToString) -> Error {
    Error::Malformed(cause.to_string())
}

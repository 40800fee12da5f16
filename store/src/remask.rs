//! Applies today's masking to each kind of record that an earlier release stored.

use driftgate_model::batch::Source;
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, Halt, Reason};
use serde_json::Value;

use crate::{Result, codec};

/// The masking rules. To apply one twice gives what applying it once does.
#[derive(Clone, Copy)]
pub struct Masks {
    /// Says whether it rewrote the fact.
    pub fact: fn(&mut Fact, Source) -> bool,
    /// For a message that may quote a command.
    pub message: fn(&str) -> String,
    /// For the gate's memory of a run, in the gate's own encoding.
    pub memory: fn(&[u8]) -> Vec<u8>,
}

/// Each method takes a record as it is stored, and returns it as it is to be stored.
impl Masks {
    pub(crate) fn facts(&self, packed: &[u8], source: Source) -> Result<Vec<u8>> {
        let mut facts = codec::unpack(packed)?;
        let rewritten = facts.iter_mut().map(|fact| (self.fact)(fact, source)).filter(|it| *it);
        if rewritten.count() > 0 { codec::pack(&facts) } else { Ok(packed.to_vec()) }
    }

    pub(crate) fn halt(&self, packed: &[u8]) -> Result<Vec<u8>> {
        let mut halt: Halt = codec::decode(packed)?;
        self.reasons(&mut halt.reasons);
        codec::encode(&halt)
    }

    pub(crate) fn decision(&self, packed: &[u8]) -> Result<Vec<u8>> {
        let mut entry: Entry = codec::decode(packed)?;
        self.reasons(&mut entry.reasons);
        codec::encode(&entry)
    }

    /// Findings, alerts, routes and outcomes repeat the gate's messages. Other text comes back as it is.
    pub(crate) fn document(&self, json: &[u8]) -> Result<Vec<u8>> {
        let Ok(stored) = serde_json::from_slice::<Value>(json) else { return Ok(json.to_vec()) };
        let mut masked = stored.clone();
        self.strings(&mut masked);
        Ok(if masked == stored { json.to_vec() } else { codec::to_json(&masked)?.into_bytes() })
    }

    pub(crate) fn reasons(&self, reasons: &mut [Reason]) {
        for reason in reasons {
            reason.message = (self.message)(&reason.message);
        }
    }

    fn strings(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = (self.message)(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.strings(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.strings(field)),
            _ => {}
        }
    }
}

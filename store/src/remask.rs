//! Applies the current rules for masking secrets to the records that an earlier release stored.

use driftgate_model::batch::Source;
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, Halt, Reason};
use serde_json::Value;

use crate::{Result, codec};

/// The functions that mask secrets. Applying one twice must give the same result as applying it
/// once.
#[derive(Clone, Copy)]
pub struct Masks {
    /// Masks a fact in place, and returns whether the fact changed.
    pub fact: fn(&mut Fact, Source) -> bool,
    /// Masks a message, which may quote a command.
    pub message: fn(&str) -> String,
    /// Masks the gate's working memory of a run, which is in the gate's own encoding.
    pub memory: fn(&[u8]) -> Vec<u8>,
}

/// Each method takes a record as it is stored, and returns it as it is to be stored.
impl Masks {
    pub(crate) fn facts(&self, packed: &[u8], source: Source) -> Result<Vec<u8>> {
        let mut facts = codec::unpack(packed)?;
        let mut is_rewritten = false;
        for fact in &mut facts {
            is_rewritten |= (self.fact)(fact, source);
        }
        if is_rewritten { codec::pack(&facts) } else { Ok(packed.to_vec()) }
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

    /// Masks every string in a JSON document, because findings, alerts, routes and outcomes repeat
    /// the gate's messages. Text that is not JSON is returned unchanged.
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

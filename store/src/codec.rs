//! Encodes facts and summaries as MessagePack, and outcomes as JSON.
//!
//! MessagePack stores a struct's fields by position, so their order must never change.

use std::borrow::Cow;

use driftgate_model::batch::Part;
use driftgate_model::fact::Fact;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub(crate) fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(cause.to_string())
}

pub(crate) fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    rmp_serde::to_vec(value).map_err(damaged)
}

/// Encodes facts as they are stored, for [`Packed::bytes`](driftgate_model::batch::Packed::bytes).
pub fn pack(facts: &[Fact]) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(96 * facts.len());
    rmp_serde::encode::write(&mut bytes, facts).map_err(damaged)?;
    Ok(bytes)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(damaged)
}

/// Decodes what [`pack`] has encoded.
pub fn unpack(bytes: &[u8]) -> Result<Vec<Fact>> {
    decode(bytes)
}

/// A part's encoded facts, which its reader may have encoded already.
pub(crate) fn packed(part: &Part) -> Result<Cow<'_, [u8]>> {
    Ok(match &part.packed {
        Some(packed) => Cow::Borrowed(&packed.bytes),
        None => Cow::Owned(pack(&part.facts)?),
    })
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(damaged)
}

pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(damaged)
}

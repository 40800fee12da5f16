//! The encoding of facts and summaries: MessagePack, with fields by position. Outcomes are JSON.

use std::borrow::Cow;

use driftgate_model::batch::Part;
use driftgate_model::fact::Fact;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub(crate) fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    rmp_serde::to_vec(value).map_err(|error| Error::Damaged(error.to_string()))
}

/// For [`Packed::bytes`](driftgate_model::batch::Packed::bytes).
pub fn pack(facts: &[Fact]) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(96 * facts.len());
    rmp_serde::encode::write(&mut bytes, facts)
        .map_err(|error| Error::Damaged(error.to_string()))?;
    Ok(bytes)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| Error::Damaged(error.to_string()))
}

pub fn unpack(bytes: &[u8]) -> Result<Vec<Fact>> {
    decode(bytes)
}

pub(crate) fn packed(part: &Part) -> Result<Cow<'_, [u8]>> {
    Ok(match &part.packed {
        Some(packed) => Cow::Borrowed(&packed.bytes),
        None => Cow::Owned(pack(&part.facts)?),
    })
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Damaged(error.to_string()))
}

pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Error::Damaged(error.to_string()))
}

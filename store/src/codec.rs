//! The encoding of facts and summaries: MessagePack, with fields by position.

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

//! The typed records that the engine keeps beside sessions, each as JSON under a key.
//!
//! To add one, give it a constant, here or beside its only user. Stored records outlive releases, so a
//! collection must keep its name, and a field its meaning.

use std::marker::PhantomData;

use driftgate_detectors::{Acceptance, Pin, Ruled};
use driftgate_model::ledger::{Entry, Remark};
use driftgate_store::{Collection, DocumentChange, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;

/// Pinned baselines, by cohort.
pub const PINS: Records<Pin> = Records::named("pins");
/// Accepted levels, by cohort and time.
pub const ACCEPTANCES: Records<Acceptance> = Records::named("acceptances");
/// The ledger's entries, by id.
pub const FINDINGS: Records<Entry> = Records::named("findings");
/// The ids of the ledger entries that list offending steps, under the key `SESSION_ID/ENTRY_ID`.
pub const OFFENCES: Records<String> = Records::named("offences");
/// Rulings and accounts, under keys that begin with their entry's id and a slash.
pub const REMARKS: Records<Remark> = Records::named("remarks");
/// The standing ruling on each incident, as the detectors need it.
pub const DRIFT_RULINGS: Records<Ruled> = Records::named("drift_rulings");
/// For each folder that was found to be a checkout of a project, that project.
pub const FOLDS: Records<String> = Records::named("folds");
/// Where the sessions of each former project went.
pub const RENAMES: Records<String> = Records::named("renames");
/// What the last daemon was configured with.
pub const SERVED: Records<String> = Records::named("served");

/// One collection of the store, whose documents are each a `T`.
pub struct Records<T>(Collection, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Records<T> {
    pub const fn named(name: &'static str) -> Self {
        Self(Collection(name), PhantomData)
    }

    /// The records whose keys start with `prefix`, with their keys, oldest first.
    pub fn under(&self, store: &dyn Store, prefix: &str) -> Result<Vec<(String, T)>> {
        let documents = store.documents(self.0, prefix)?;
        documents.into_iter().map(|(key, json)| Ok((key, from_json(&json)?))).collect()
    }

    /// All records with their keys, except the one under the key `other`, which has a different type.
    pub fn all_but(&self, store: &dyn Store, other: &str) -> Result<Vec<(String, T)>> {
        let documents = store.documents(self.0, "")?.into_iter().filter(|(key, _)| key != other);
        documents.map(|(key, json)| Ok((key, from_json(&json)?))).collect()
    }

    /// All records, oldest first.
    pub fn all(&self, store: &dyn Store) -> Result<Vec<T>> {
        Ok(self.under(store, "")?.into_iter().map(|(_, record)| record).collect())
    }

    pub fn get(&self, store: &dyn Store, key: &str) -> Result<Option<T>> {
        let found = store.documents(self.0, key)?.into_iter().find(|(own, _)| own == key);
        found.map(|(_, json)| from_json(&json)).transpose()
    }

    /// The change that stores a record. Several changes are written together.
    pub fn put(&self, key: impl Into<String>, record: &T) -> DocumentChange {
        (self.0, key.into(), Some(to_json(record)))
    }

    /// The change that removes a record.
    pub fn delete(&self, key: impl Into<String>) -> DocumentChange {
        (self.0, key.into(), None)
    }
}

pub fn from_json<T: DeserializeOwned>(document: &str) -> Result<T> {
    let damaged = |error: serde_json::Error| driftgate_store::Error::Damaged(error.to_string());
    Ok(serde_json::from_str(document).map_err(damaged)?)
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the keys of these maps are strings")
}

//! Typed access to the documents that suites and reviews keep.

use std::marker::PhantomData;

use driftgate_detectors::assertions::Assertion;
use driftgate_model::{Session, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Error, Result};
use crate::operations::Api;
use crate::writes::DocumentKind;

/// The documents of one kind, each a `T`. They are stored as JSON, so a field of `T` must keep its meaning.
pub struct Documents<T>(DocumentKind, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Documents<T> {
    /// Gives a kind of document its type.
    pub const fn of(kind: DocumentKind) -> Self {
        Self(kind, PhantomData)
    }

    /// Those whose keys start with `prefix`, oldest first.
    pub fn under(&self, api: &mut dyn Api, prefix: &str) -> Result<Vec<T>> {
        let all = api.documents(self.0, prefix.to_owned())?;
        all.into_iter().map(|(_, json)| serde_json::from_value(json).map_err(damaged)).collect()
    }

    /// The one with exactly this key.
    pub fn get(&self, api: &mut dyn Api, key: &str) -> Result<Option<T>> {
        let found = api.documents(self.0, key.to_owned())?.into_iter().find(|(own, _)| own == key);
        found.map(|(_, json)| serde_json::from_value(json).map_err(damaged)).transpose()
    }

    /// Stores one, in place of any with the same key.
    pub fn put(&self, api: &mut dyn Api, key: String, document: &T) -> Result<()> {
        api.put_document(self.0, key, json!(document))
    }
}

fn damaged(error: serde_json::Error) -> Error {
    Error::Unavailable(format!("the store is damaged: {error}"))
}

/// What the judges made of one goal in one session. `judge` writes it, and `check` reads it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Goal {
    /// The answer no longer counts if the session has gone on since.
    pub session_ended_at: Time,
    /// Whether every judge gave an answer.
    pub is_answered_by_all: bool,
    /// The ids of the findings that the judges raised.
    pub findings: Vec<String>,
}

impl Goal {
    /// The key under which it is stored.
    pub fn key(assertion: &Assertion, session: &Session) -> String {
        json!([session.key, assertion.rubric]).to_string()
    }
}

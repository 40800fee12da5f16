//! Documents by shelf and key: users' own, and the store's bookmarks and checkpoints.

use std::collections::HashMap;

use driftgate_model::Digest;
use driftgate_model::batch::FileOffset;
use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, Row, after};
use super::sql::{Sql, sql};
use crate::{Result, codec};

pub(super) const FILES: &str = ".files";

#[derive(clickhouse::Row, Serialize, Deserialize)]
pub(super) struct Document {
    pub shelf: String,
    pub key: String,
    pub version: u64,
    /// Empty once it has been taken away.
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
}

impl Row for Document {
    const TABLE: &'static str = "document";
}

/// How far a file has been read.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct File {
    pub bookmark: Option<FileOffset>,
    /// How often it was found rewritten. A reread replaces only what the present edition gave.
    pub edition: u64,
    /// How often a reread has replaced some of that.
    pub reading: u64,
}

impl File {
    pub fn digest(&self, path: &str) -> Digest {
        Digest::of(path).and_number(self.edition)
    }
}

fn query(shelf: &str, condition: Sql) -> Sql {
    sql!(
        "SELECT shelf, key, version, body FROM document PREWHERE shelf = ? AND ? ORDER BY version DESC LIMIT 1 BY key",
        shelf,
        condition
    )
}

pub(super) fn get<'a>(
    cluster: &Cluster,
    shelf: &str,
    keys: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<Document>> {
    cluster.look_up(keys, |_| 0, |keys| query(shelf, sql!("key IN ?", keys)))
}

/// In the order in which they were filed.
pub(super) fn under(cluster: &Cluster, shelf: &str, prefix: &str) -> Result<Vec<Document>> {
    let range = sql!("key >= ? AND key < ?", prefix, format!("{prefix}{}", char::MAX));
    let found: Vec<Document> = cluster.first().rows(query(shelf, range))?;
    Ok(found.into_iter().rev().filter(|document| !document.body.is_empty()).collect())
}

/// Each takes the place of what is under its key, in one step.
pub(super) fn put(cluster: &Cluster, documents: Vec<(&str, &str, Vec<u8>)>) -> Result<()> {
    let mut keys: HashMap<&str, Vec<&str>> = HashMap::new();
    documents.iter().for_each(|(shelf, key, _)| keys.entry(shelf).or_default().push(key));
    let mut last = None;
    for (shelf, keys) in keys {
        last = get(cluster, shelf, keys)?.iter().map(|stored| stored.version).max().max(last);
    }
    let row = |(shelf, key, body): (&str, &str, _)| {
        let version = *last.insert(after(last));
        Document { shelf: shelf.to_owned(), key: key.to_owned(), version, body }
    };
    cluster.insert(documents.into_iter().map(row).collect())
}

pub(super) fn files<'a>(
    cluster: &Cluster,
    paths: impl IntoIterator<Item = &'a str>,
) -> Result<HashMap<String, File>> {
    let found = get(cluster, FILES, paths)?.into_iter();
    found.map(|document| Ok((document.key, codec::decode(&document.body)?))).collect()
}

//! Keeps documents by collection and key: the users' own, and the store's file offsets and
//! checkpoints.

use std::collections::HashMap;

use driftgate_model::Digest;
use driftgate_model::batch::FileOffset;
use serde::{Deserialize, Serialize};

use super::clock::next_version;
use super::database::Database;
use super::database::TableRow;
use super::sql::{Sql, sql};
use crate::{Result, codec};

/// The collection of [`File`]s by path. The store's own collections have names that start with a
/// dot.
pub(super) const FILES: &str = ".files";

#[derive(clickhouse::Row, Serialize, Deserialize)]
pub(super) struct Document {
    pub collection: String,
    pub key: String,
    pub version: u64,
    /// The document, or nothing once it has been deleted.
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
}

impl TableRow for Document {
    const TABLE: &'static str = "documents";
}

/// How far a file has been read.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct File {
    pub offset: Option<FileOffset>,
    /// How often the file was found rewritten. A reread replaces only the current edition's chunks.
    pub edition: u64,
    /// How often the file has been reread.
    pub reading: u64,
}

impl File {
    /// Identifies the current edition of the file at this path.
    pub fn digest(&self, path: &str) -> Digest {
        Digest::of(path).and_number(self.edition)
    }
}

fn query(collection: &str, condition: Sql) -> Sql {
    sql!(
        "SELECT collection, key, version, body FROM documents PREWHERE collection = ? AND ? ORDER BY version DESC LIMIT 1 BY key",
        collection,
        condition
    )
}

/// The newest version of the documents with these keys, including deleted ones.
pub(super) fn get<'a>(
    database: &Database,
    collection: &str,
    keys: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<Document>> {
    database.look_up(keys, |keys| query(collection, sql!("key IN ?", keys)))
}

/// The documents whose keys start with `prefix`, in the order in which they were last put.
pub(super) fn under(database: &Database, collection: &str, prefix: &str) -> Result<Vec<Document>> {
    let range = sql!("key >= ? AND key < ?", prefix, format!("{prefix}{}", char::MAX));
    let found: Vec<Document> = database.rows(&query(collection, range))?;
    Ok(found.into_iter().rev().filter(|document| !document.body.is_empty()).collect())
}

/// Stores each collection, key and body in place of the earlier version, in one insert.
pub(super) fn put(database: &Database, documents: Vec<(&str, &str, Vec<u8>)>) -> Result<()> {
    let mut keys: HashMap<&str, Vec<&str>> = HashMap::new();
    for (collection, key, _) in &documents {
        keys.entry(collection).or_default().push(key);
    }
    let mut last = None;
    for (collection, keys) in keys {
        last = get(database, collection, keys)?.iter().map(|stored| stored.version).max().max(last);
    }
    let row = |(collection, key, body): (&str, &str, _)| {
        let version = next_version(last);
        last = Some(version);
        Document { collection: collection.to_owned(), key: key.to_owned(), version, body }
    };
    database.insert(&Vec::from_iter(documents.into_iter().map(row)))
}

pub(super) fn files<'a>(
    database: &Database,
    paths: impl IntoIterator<Item = &'a str>,
) -> Result<HashMap<String, File>> {
    let found = get(database, FILES, paths)?.into_iter();
    found.map(|document| Ok((document.key, codec::decode(&document.body)?))).collect()
}

pub(super) fn file_offsets(
    database: &Database,
    paths: &[String],
) -> Result<Vec<Option<FileOffset>>> {
    let files = files(database, paths.iter().map(String::as_str))?;
    Ok(paths.iter().map(|path| files.get(path)?.offset.clone()).collect())
}

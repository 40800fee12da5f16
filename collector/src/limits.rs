//! Bounds the size and nesting of a record. Each limit is far above anything seen in real logs.

use memchr::memchr_iter;

use crate::json::string_end;

pub(crate) const LINE_BYTES: usize = 64 << 20;
/// The size limit for JSON that spreads over several lines.
pub(crate) const DOCUMENT_BYTES: usize = 256 << 20;
pub(crate) const DEPTH: usize = 1000;
/// The limit on objects and lists. Parsed, even `{}` takes many bytes, so a size limit alone does not bound memory.
const OBJECTS: usize = 1_000_000;
const ITEMS: usize = 8_000_000;
/// The limit on a message's blocks, and on values in JSON parsed into a tree, where each object takes hundreds of
/// bytes.
pub(crate) const TREE_ITEMS: usize = 100_000;
/// How many files a prompt can attach by naming them.
pub(crate) const MENTIONS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum LimitExceeded {
    #[error("the line is longer than {} MiB", LINE_BYTES >> 20)]
    Line,
    #[error("the JSON is larger than {} MiB", DOCUMENT_BYTES >> 20)]
    Document,
    #[error("the JSON is nested more than {DEPTH} deep")]
    Depth,
    #[error("the JSON holds more than {OBJECTS} objects and lists, or {ITEMS} values")]
    Items,
    #[error("the JSON holds more than {TREE_ITEMS} values")]
    Tree,
}

pub(crate) fn check(record: &str) -> Result<(), LimitExceeded> {
    let json = record.as_bytes();
    // Counting brackets without regard for strings is much faster, and passes nearly every record.
    let openers = || memchr_iter(b'{', json).count() + memchr_iter(b'[', json).count();
    if json.len() <= DEPTH || (json.len() <= ITEMS && openers() <= DEPTH) {
        return Ok(());
    }
    check_counts(json, OBJECTS, ITEMS)
}

/// The tighter limit for JSON that is about to become a `serde_json::Value`.
pub(crate) fn check_tree(json: &str) -> Result<(), LimitExceeded> {
    if json.len() <= TREE_ITEMS {
        return Ok(());
    }
    check_counts(json.as_bytes(), TREE_ITEMS, TREE_ITEMS).map_err(|limit| match limit {
        LimitExceeded::Items => LimitExceeded::Tree,
        other => other,
    })
}

fn check_counts(json: &[u8], max_objects: usize, max_items: usize) -> Result<(), LimitExceeded> {
    let mut depth = 0_usize;
    let mut objects = 0;
    let mut items = 0;
    let mut at = 0;
    while let Some(&byte) = json.get(at) {
        at += 1;
        match byte {
            b'"' => at = string_end(json, at).map_or(json.len(), |end| end + 1),
            b'{' | b'[' => (depth, objects) = (depth + 1, objects + 1),
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' => items += 1,
            _ => {}
        }
        if depth > DEPTH {
            return Err(LimitExceeded::Depth);
        } else if objects > max_objects || items > max_items {
            return Err(LimitExceeded::Items);
        }
    }
    Ok(())
}

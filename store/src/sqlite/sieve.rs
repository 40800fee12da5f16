//! Tells which shared marks are surely new, as to look each up would slow a large first ingest more and more.

use rusqlite::Connection;

use super::read::{all, first, one};
use crate::Result;

/// A megabyte of bits. A new mark still passes for new nine times in ten after 30,000 sessions.
const WORDS: usize = 1 << 17;
/// A store with more marks than this is not read through for the sake of a sieve.
const MAX_TO_LEARN: usize = 50_000;

/// It has a bit set for every shared mark in the store, or else knows nothing, as at first.
#[derive(Default)]
pub(super) struct Sieve {
    bits: Vec<u64>,
    /// SQLite changes this when another connection has written, whose marks are not in the bits.
    data_version: Option<i64>,
}

impl Sieve {
    pub fn learn(&mut self, db: &Connection) -> Result<()> {
        if !self.bits.is_empty() {
            return Ok(());
        }
        let sql = "SELECT mark FROM lineage UNION ALL SELECT mark FROM recent_lineage LIMIT ?";
        let marks: Vec<i64> = all(db, sql, [MAX_TO_LEARN as i64], first)?;
        if marks.len() < MAX_TO_LEARN {
            *self = Self { bits: vec![0; WORDS], data_version: data_version(db)? };
            marks.into_iter().for_each(|mark| _ = self.add(mark as u64));
        }
        Ok(())
    }

    pub fn forget_if_outdated(&mut self, db: &Connection) -> Result<()> {
        if !self.bits.is_empty() && self.data_version != data_version(db)? {
            *self = Self::default();
        }
        Ok(())
    }

    /// True only if the mark is surely new. Marks are digests, so they need no further hash.
    pub fn add(&mut self, mark: u64) -> bool {
        let bit = 1 << (mark % 64);
        let word = self.bits.get_mut((mark / 64) as usize % WORDS);
        word.is_some_and(|word| std::mem::replace(word, *word | bit) & bit == 0)
    }
}

fn data_version(db: &Connection) -> Result<Option<i64>> {
    one(db, "PRAGMA data_version", [], first)
}

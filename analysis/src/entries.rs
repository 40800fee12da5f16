//! Reads the entries of a JSON object in bounded memory.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

const MAX_ENTRIES: usize = 1000;

/// The first thousand entries of an object, in the order in which they are written.
pub struct Entries<K, V> {
    /// The keys with their values. A key that is written twice is here twice.
    pub list: Vec<(K, V)>,
    /// Whether the object had more entries, which were skipped.
    pub is_cut: bool,
}

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Entries<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EntriesVisitor(PhantomData))
    }
}

struct EntriesVisitor<K, V>(PhantomData<(K, V)>);

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for EntriesVisitor<K, V> {
    type Value = Entries<K, V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut list = Vec::new();
        while let Some(entry) = map.next_entry()? {
            if list.len() == MAX_ENTRIES {
                return IgnoredAny.visit_map(map).map(|_| Entries { list, is_cut: true });
            }
            list.push(entry);
        }
        Ok(Entries { list, is_cut: false })
    }
}

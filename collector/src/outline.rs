//! Parses only the top level of a JSON object, which is enough to tell its format.

use driftgate_analysis::entries::Entries;

use crate::json::{Raw, Str};

#[derive(Default)]
pub(crate) struct Outline<'a>(Vec<(Str<'a>, Raw<'a>)>);

impl<'a> Outline<'a> {
    pub fn of(record: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(record).map(|Entries { list, .. }| Self(list))
    }

    pub fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    /// Whether the object has these keys and no others.
    pub fn has_only(&self, keys: &[&str]) -> bool {
        self.0.len() == keys.len() && keys.iter().all(|key| self.has(key))
    }

    pub fn raw(&self, key: &str) -> Option<Raw<'a>> {
        self.0.iter().rfind(|(name, _)| &**name == key).map(|(_, value)| *value)
    }

    /// A string as it is written, escapes and all.
    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.raw(key)?.get().strip_prefix('"')?.strip_suffix('"')
    }

    pub fn has_texts(&self, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.text(key).is_some())
    }

    pub fn has_list(&self, key: &str) -> bool {
        self.raw(key).is_some_and(|value| value.get().starts_with('['))
    }

    /// The object under `key`, if it has the key `inner`. A large object that lacks it is not parsed.
    pub fn object_with(&self, key: &str, inner: &str) -> Option<Self> {
        let json = self.raw(key)?.get();
        memchr::memmem::find(json.as_bytes(), format!("\"{inner}\"").as_bytes())?;
        Self::of(json).ok().filter(|object| object.has(inner))
    }

    pub fn object(&self, key: &str) -> Option<Self> {
        Self::of(self.raw(key)?.get()).ok()
    }
}

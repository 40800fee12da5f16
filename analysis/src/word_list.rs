//! A fixed list of words, written as one string and looked up by hash.

use std::sync::OnceLock;

use foldhash::HashSet;

/// Words separated by white space. The set is built on first use, as a hook needs few of the lists.
pub(crate) struct WordList {
    text: &'static str,
    set: OnceLock<HashSet<&'static str>>,
}

impl WordList {
    pub const fn new(text: &'static str) -> Self {
        Self { text, set: OnceLock::new() }
    }

    pub fn contains(&self, word: &str) -> bool {
        self.set.get_or_init(|| self.text.split_ascii_whitespace().collect()).contains(word)
    }

    /// Like [`Self::contains`], for a word in any case. The list must be in lower case.
    pub fn contains_any_case(&self, word: &str) -> bool {
        if word.bytes().any(|byte| byte.is_ascii_uppercase()) {
            self.contains(&word.to_ascii_lowercase())
        } else {
            self.contains(word)
        }
    }
}

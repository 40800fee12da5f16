//! A small map of things that a reader is waiting for. It drops the oldest, so that saved checkpoints stay small.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

const MAX_PENDING: usize = 64;

/// Newest first.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Pending<K, V>(VecDeque<(K, V)>);

impl<K, V> Default for Pending<K, V> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<K: PartialEq, V> Pending<K, V> {
    /// Returns what the key held before.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let before = self.remove(&key);
        self.0.push_front((key, value));
        self.0.truncate(MAX_PENDING);
        before
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.remove_if(|own, _| own == key).map(|(_, value)| value)
    }

    /// Takes out the newest entry that is wanted.
    pub fn remove_if(&mut self, wanted: impl Fn(&K, &V) -> bool) -> Option<(K, V)> {
        self.0.remove(self.0.iter().position(|(key, value)| wanted(key, value))?)
    }
}

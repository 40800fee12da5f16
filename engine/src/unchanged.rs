//! Caches results for a group (one agent in one project) until the group changes, so that a daemon's metric scrapes and
//! scans for alerts judge only the groups that changed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use driftgate_model::{Digest, Time};

use crate::error::Result;

/// A cache of one result for each key. All stores in the process can share it, because their groups' revisions differ.
pub(crate) struct Results<K, T>(Mutex<BTreeMap<K, Kept<T>>>);

struct Kept<T> {
    inputs: Digest,
    valid: Range<Time>,
    result: T,
}

impl<K: Ord + Clone, T: Clone> Results<K, T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// The cached result for `inputs`, a digest that must cover the group's revision and all settings. On a miss,
    /// `work` gives the result and the time at which it expires.
    pub fn get_or(
        &self,
        key: &K,
        inputs: Digest,
        now: Time,
        work: impl FnOnce() -> Result<(T, Time)>,
    ) -> Result<T> {
        let all = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kept) =
            all().get(key).filter(|it| it.inputs == inputs && it.valid.contains(&now))
        {
            return Ok(kept.result.clone());
        }
        let (result, until) = work()?;
        if until > now {
            all().insert(key.clone(), Kept { inputs, valid: now..until, result: result.clone() });
        }
        Ok(result)
    }
}

/// The expiry time of a result that stays valid for as long as its inputs do not change.
pub(crate) const FOR_GOOD: Time = Time(i64::MAX);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_kept_until_its_inputs_change_or_its_time_is_up() {
        let results = Results::new();
        let ask = |inputs, now, answer| {
            results.get_or(&"group", Digest(inputs), Time(now), || Ok((answer, Time(10)))).unwrap()
        };
        let answers =
            [ask(1, 5, 'a'), ask(1, 9, 'b'), ask(2, 9, 'c'), ask(2, 8, 'd'), ask(2, 10, 'e')];
        assert_eq!(answers, ['a', 'a', 'c', 'd', 'e']);
    }
}

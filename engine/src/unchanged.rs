//! Keeps what has been worked out of a group until the group changes, so that a daemon's scrapes and
//! scans for alerts judge only the groups that have.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use driftgate_model::{Digest, Time};

use crate::error::Result;

/// One result for each key. It is shared by all stores of the process, whose groups' revisions differ.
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

    /// The result for these inputs, which must cover the group's revision and all settings. `work` gives the
    /// result, and the time at which it may change by itself.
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

/// The time of a result that never changes by itself.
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

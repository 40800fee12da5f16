//! Decides whether a history's `task` labels name recurring tasks, so that each task can be
//! compared with itself.

use std::collections::HashMap;

use driftgate_model::{Digest, Session};

/// For a suite of many tasks, a baseline may grow to this many times its usual size.
pub(crate) const MAX_SIZE_FACTOR: usize = 5;
/// A task recurs if it has this many sessions.
const MIN_SESSIONS: usize = 4;
/// A task also recurs if it comes back after more than this many sessions.
const MIN_GAP: usize = 8;

/// The digest of a session's task, or zero if it has none.
pub(crate) fn of(session: &Session) -> Digest {
    session.labels.get("task").map(Digest::of).unwrap_or_default()
}

/// Whether most of these sessions are of recurring tasks. Tickets, which each have a label of their
/// own, do not recur.
pub(crate) fn recur(tasks: impl ExactSizeIterator<Item = Digest>) -> bool {
    let total = tasks.len();
    // For each task: its number of sessions, the index of the last, and whether it recurs.
    let mut seen = HashMap::<Digest, (usize, usize, bool)>::new();
    for (at, task) in tasks.enumerate().filter(|(_, task)| *task != Digest::default()) {
        let (count, last, recurs) = seen.entry(task).or_insert((0, at, false));
        *recurs |= *count + 1 >= MIN_SESSIONS || at - *last > MIN_GAP;
        *count += 1;
        *last = at;
    }
    let recurring = seen.values().filter(|(.., recurs)| *recurs).map(|(count, ..)| count);
    total > 0 && 2 * recurring.sum::<usize>() >= total
}

/// How many of the newest sessions a baseline takes: `usual`, or enough to hold each task of a large suite several times.
pub(crate) fn baseline_size(tasks: &[Digest], usual: usize) -> usize {
    let newest = |count: usize| &tasks[tasks.len().saturating_sub(count)..];
    let mut distinct = newest(2 * usual).to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let wide = (MAX_SIZE_FACTOR * distinct.len()).min(MAX_SIZE_FACTOR * usual);
    if wide > usual && recur(newest(wide).iter().copied()) { wide } else { usual }
}

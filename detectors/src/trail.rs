//! The judged sessions that a finding may yet have to name, by their place in the history.

use std::collections::VecDeque;

use driftgate_model::finding::Cause;
use driftgate_model::{Session, Time};
use serde::{Deserialize, Serialize};

use crate::causes::{self, Setup};

/// How many of the newest sessions are always kept, with how they were set up.
const KEPT: usize = 64;
/// A session that starts this soon after another, which is still running, is of the same burst of work.
const BURST_MS: i64 = 10 * 60_000;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Trail {
    /// How many sessions there have been.
    pub len: usize,
    seen: VecDeque<Seen>,
    setups: VecDeque<Setup>,
    /// The place of the current burst's first session, when that began, and when the last in it ends.
    burst: Option<(usize, Time, Time)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub id: String,
    pub started_at: Time,
    pub ended_at: Time,
}

impl Trail {
    /// Returns the session's place and its burst.
    pub fn push(&mut self, session: &Session) -> (usize, usize) {
        let (index, Session { started_at, ended_at, .. }) = (self.len, session);
        let burst = match self.burst {
            Some((first, start, end)) if *started_at < end && started_at.0 - start.0 < BURST_MS => {
                (first, start, end.max(*ended_at))
            }
            _ => (index, *started_at, *ended_at),
        };
        self.seen.push_back(Seen {
            id: session.key.id.clone(),
            started_at: *started_at,
            ended_at: *ended_at,
        });
        self.setups.drain(..self.setups.len().saturating_sub(KEPT - 1));
        self.setups.push_back(Setup::of(session));
        (self.len, self.burst) = (index + 1, Some(burst));
        (index, burst.0)
    }

    /// A place that is no longer kept gives the oldest that is.
    pub fn at(&self, index: usize) -> &Seen {
        &self.seen[self.offset(index)]
    }

    pub fn range(&self, first: usize, last: usize) -> impl Iterator<Item = &Seen> {
        self.seen.range(self.offset(first)..=self.offset(last))
    }

    fn offset(&self, index: usize) -> usize {
        self.seen.len().saturating_sub(self.len - index)
    }

    pub fn causes(&mut self, onset: usize) -> Vec<Cause> {
        let onset = self.setups.len().checked_sub(self.len - onset);
        onset
            .map(|onset| causes::near(self.setups.make_contiguous(), onset, onset..=onset))
            .unwrap_or_default()
    }

    pub fn drop_before(&mut self, needed: usize) {
        self.seen.drain(..self.offset(needed.min(self.len.saturating_sub(KEPT))));
    }
}

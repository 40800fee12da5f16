//! Remembers the recent sessions that a finding may still have to name or compare, by their index
//! in the history.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use driftgate_model::finding::Cause;
use driftgate_model::{Session, Time};
use serde::{Deserialize, Serialize};

use crate::causes::{self, Setup};
use crate::circumstances::Circumstances;
use crate::switches::{Switch, Switches};
use crate::tool_use::ToolUse;

/// How many of the newest sessions are always kept, with how they were set up.
pub(crate) const KEPT_SESSIONS: usize = 64;

/// The recent sessions of a history.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct SessionWindow {
    /// How many sessions the history has had, and so the index of the next.
    pub len: usize,
    seen: VecDeque<Seen>,
    setups: Vec<Setup>,
    /// Each session's circumstances, by index. Pinned and borrowed sessions are included while a baseline holds them.
    circumstances: BTreeMap<usize, Circumstances>,
    pub switches: Switches,
    pub tools: ToolUse,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub id: String,
    pub started_at: Time,
    pub ended_at: Time,
    /// Whether the session has too few tool calls for any metric but the 0-or-1 ones.
    pub is_small: bool,
}

impl SessionWindow {
    /// Adds a session, and returns its index.
    pub fn push(&mut self, session: &Session, is_small: bool) -> usize {
        let index = self.len;
        let setup = Setup::of(session);
        self.seen.push_back(Seen {
            id: session.key.id.clone(),
            started_at: session.started_at,
            ended_at: session.ended_at,
            is_small,
        });
        self.switches.push(index, &setup, &self.setups);
        self.setups.drain(..self.setups.len().saturating_sub(KEPT_SESSIONS - 1));
        self.setups.push(setup);
        self.note(index, session);
        if !is_small {
            self.tools.push(index, session, KEPT_SESSIONS);
        }
        self.len += 1;
        index
    }

    /// Keeps the circumstances of a session that is in a baseline.
    pub fn note(&mut self, index: usize, session: &Session) {
        self.circumstances.insert(index, Circumstances::of(session));
    }

    /// If no setup is recorded yet, records those of these sessions, as if they had run just before the history.
    pub fn begin_after<'a>(&mut self, sessions: impl Iterator<Item = &'a Session>) {
        if self.setups.is_empty() {
            self.setups.extend(sessions.map(Setup::of));
        }
    }

    /// The session at an index, or the oldest one kept if that one is gone.
    pub fn at(&self, index: usize) -> &Seen {
        &self.seen[self.offset(index)]
    }

    pub fn range(&self, first: usize, last: usize) -> impl Iterator<Item = &Seen> {
        self.seen.range(self.offset(first)..=self.offset(last))
    }

    /// The place of the first of the last `count` sessions that are not small.
    pub fn start_of_last(&self, count: usize) -> Option<usize> {
        let newest_first = self.seen.iter().rev().zip((0..self.len).rev());
        newest_first.filter(|(seen, _)| !seen.is_small).nth(count - 1).map(|(_, index)| index)
    }

    fn offset(&self, index: usize) -> usize {
        self.seen.len().saturating_sub(self.len - index)
    }

    pub fn circumstances(&self, index: usize) -> Circumstances {
        self.circumstances.get(&index).cloned().unwrap_or_default()
    }

    /// The model and effort of each of these sessions that names them.
    pub fn models(&self, places: impl Iterator<Item = usize>) -> Vec<[String; 2]> {
        places.filter_map(|index| self.circumstances.get(&index)?.model.clone()).collect()
    }

    /// The settings and labels that changed at or near the session `onset`. A change counts only if
    /// most of the `tested` sessions no longer have the old value.
    pub fn causes(&self, onset: usize, tested: &[usize]) -> Vec<Cause> {
        let place = |index: usize| self.setups.len().checked_sub(self.len - index);
        let switches = self.switches.held().filter(|switch| switch.first() == onset);
        let mut causes: Vec<Cause> = switches.map(Switch::cause).collect();
        causes.extend(
            place(onset).into_iter().flat_map(|at| causes::near(&self.setups, at, at..=at)),
        );
        let setups = || tested.iter().filter_map(|index| self.setups.get(place(*index)?));
        causes.retain(|cause| {
            2 * setups().filter(|it| it.has_left(cause)).count() > setups().count()
        });
        causes
    }

    pub fn drop_before(&mut self, needed: usize) {
        self.seen.drain(..self.offset(needed.min(self.len.saturating_sub(KEPT_SESSIONS))));
    }

    /// Drops the circumstances of all sessions but these.
    pub fn keep_circumstances(&mut self, needed: &BTreeSet<usize>) {
        self.circumstances.retain(|index, _| needed.contains(index));
    }
}

//! Judges a group's cohorts, from a checkpoint where there is one, so that the cost does not grow with the history.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use driftgate_detectors::{History, Rules, Terms};
use driftgate_model::finding::Cohort;
use driftgate_model::{Digest, Session, SessionKey, Time};
use driftgate_store::{Backlog, Group, Selection, Slice, Store};

use crate::{Engine, Filter, Result};

/// The newest sessions stay out of a checkpoint, since they are the ones that are taken up again.
const UNSETTLED: usize = 10;
/// A checkpoint is moved on only by this many sessions or more.
const LEAST_ADVANCE: usize = 25;
/// A new project borrows up to this many sessions, from this many days before its first.
const BORROWED: usize = 30;
const BORROWED_DAYS: i64 = 60;
/// With fewer sessions than this to go through, a group takes `check` no time to speak of.
pub(crate) const WORTH_JUDGING: usize = 500;

impl Engine {
    /// Saves a checkpoint for each of these groups, from which the next `check` goes on.
    pub(crate) fn judge_ahead(&mut self, groups: &[&Group], now: Time) -> Result<()> {
        if groups.is_empty() || self.remote.is_some() {
            return Ok(());
        }
        let judge = Judge::new(&self.config.detection, self.terms()?, now);
        for group in groups {
            judge.histories(&mut *self.store, group, &Filter::default(), None)?;
        }
        Ok(())
    }
}

pub(crate) struct Judge<'a> {
    pub rules: Rules<'a>,
    pub terms: Terms,
    pub now: Time,
    /// Names the rules and terms.
    digest: Digest,
}

impl<'a> Judge<'a> {
    pub fn new(settings: &'a driftgate_detectors::Settings, terms: Terms, now: Time) -> Self {
        let digest = Digest::of(format!("{settings:?}{terms:?}"))
            .and_number(driftgate_detectors::VERSION)
            .and(env!("CARGO_PKG_VERSION"));
        Self { rules: Rules::new(settings), terms, now, digest }
    }

    /// A filter on anything but agent and project makes another history, which is judged from its start.
    pub fn histories(
        &self,
        store: &mut dyn Store,
        group: &Group,
        filter: &Filter,
        without: Option<&SessionKey>,
    ) -> Result<Vec<History>> {
        let is_whole = filter.model.is_none() && filter.labels.is_empty() && filter.until.is_none();
        let mut backlog = store.backlog(group, is_whole.then_some(self.digest))?;
        Filter { since: None, ..filter.clone() }.narrow(&mut backlog.sessions);
        let mut histories = match self.resume(&backlog) {
            Some(histories) => histories,
            None => {
                backlog = store.backlog(group, None)?;
                BTreeMap::new()
            }
        };
        let settings = &self.rules.settings.cohort;
        for (cohort, sessions) in settings.split(&backlog.sessions) {
            if let Entry::Vacant(slot) = histories.entry(cohort.clone()) {
                slot.insert(self.begin(store, cohort, &sessions)?);
            }
        }

        let sessions = &backlog.sessions;
        let is_open = |session: &Session| {
            !settings.is_over(session, self.now) || Some(&session.key) == without
        };
        let mut settled = sessions
            .iter()
            .position(is_open)
            .unwrap_or(sessions.len())
            .min(sessions.len().saturating_sub(UNSETTLED));
        // Sessions of one millisecond stay together, as a checkpoint ends at a time.
        settled = sessions[..settled]
            .partition_point(|session| session.started_at < sessions[settled].started_at);
        self.extend(&mut histories, &sessions[..settled], None);
        if is_whole && settled >= LEAST_ADVANCE {
            let state =
                rmp_serde::to_vec(&histories.values().collect::<Vec<_>>()).unwrap_or_default();
            // It only saves time, so a store that is read-only or busy is no reason to fail.
            let _ = store.save_checkpoint(group, self.digest, &backlog, settled, &state);
        }
        self.extend(&mut histories, &sessions[settled..], without);
        Ok(histories.into_values().filter(|history| history.latest.is_some()).collect())
    }

    /// A history that has been given none of its `sessions` yet.
    pub fn begin(
        &self,
        store: &dyn Store,
        cohort: Cohort,
        sessions: &[&Session],
    ) -> Result<History> {
        let borrowed = match sessions.first() {
            Some(first) => self.borrowed(store, &cohort, first)?,
            None => Vec::new(),
        };
        Ok(History::begin(cohort, sessions, &borrowed, &self.rules, &self.terms, self.now))
    }

    /// What the user of a cohort's first session had last run in the same way in other projects, oldest first.
    fn borrowed(
        &self,
        store: &dyn Store,
        cohort: &Cohort,
        first: &Session,
    ) -> Result<Vec<Session>> {
        let Some(user) = first.labels.get("user") else { return Ok(Vec::new()) };
        let settings = &self.rules.settings.cohort;
        let selection = Selection {
            agent: Some(cohort.agent.clone()),
            labels: cohort
                .labels
                .clone()
                .into_iter()
                .chain([("user".into(), user.clone())])
                .collect(),
            since: Some(Time(first.started_at.0.saturating_sub(BORROWED_DAYS * 86_400_000))),
            until: Some(first.started_at),
            min_tool_calls: settings.min_tool_calls.into(),
            ..Selection::default()
        };
        let mut sessions =
            store.select(&selection, Slice { take: BORROWED, ..Slice::default() })?;
        sessions.retain(|session| {
            settings.cohort_of(session).labels == cohort.labels
                && session.is_attended() == first.is_attended()
                && settings.has_been_over(session, self.now)
        });
        sessions.reverse();
        Ok(sessions)
    }

    /// `None` if the checkpoint is of no use for these sessions.
    fn resume(&self, backlog: &Backlog) -> Option<BTreeMap<Cohort, History>> {
        let Some((_, state)) = &backlog.checkpoint else { return Some(BTreeMap::new()) };
        let histories: Vec<History> = rmp_serde::from_slice(state).ok()?;
        let later = self.rules.settings.cohort.split(&backlog.sessions);
        let can_go_on = |history: &History| {
            history.can_take(
                later.get(&history.cohort).map_or(&[], Vec::as_slice),
                &self.rules,
                self.now,
            )
        };
        histories.iter().all(can_go_on).then(|| {
            histories.into_iter().map(|history| (history.cohort.clone(), history)).collect()
        })
    }

    fn extend(
        &self,
        histories: &mut BTreeMap<Cohort, History>,
        sessions: &[Session],
        without: Option<&SessionKey>,
    ) {
        for (cohort, mut sessions) in self.rules.settings.cohort.split(sessions) {
            sessions.retain(|session| Some(&session.key) != without);
            histories.entry(cohort).and_modify(|history| {
                history.extend(&sessions, &self.rules, &self.terms, self.now)
            });
        }
    }
}

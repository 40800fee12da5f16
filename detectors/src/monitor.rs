//! Runs the detectors over a cohort's sessions, one at a time.
//!
//! A monitor's size does not grow with a healthy history, so it can be saved.

use driftgate_model::finding::{Cohort, Finding, Severity, State};
use driftgate_model::{Basis, Gap, Session};
use serde::{Deserialize, Serialize};

use crate::drift::{Alarm, DETECTORS, Snapshot};
use crate::episode::{Episode, OpenEpisode};
use crate::judgement::Judgement;
use crate::rules::Rules;
use crate::series::{MAX_RECENT_POINTS, Series};
use crate::session_window::{KEPT_SESSIONS, SessionWindow};
use crate::terms::Pin;
use crate::tracking::MAX_ONSET_LOOKBACK;
use crate::watch::Watch;
use crate::{incident, likeness, standing};

/// When a metric has had no value for this many sessions, the ids of its last sessions are no
/// longer kept.
const MAX_SILENT_SESSIONS: usize = 500;

/// After this many sessions, the baseline is taken to have absorbed a change of tools, or the
/// change of work that explained a warning, and the episode ends.
const SESSIONS_TO_LEARN: usize = 20;
/// After this many sessions in a row with incomplete logs, the logs are taken to have changed for good.
const LASTING_SHORTFALL: usize = 12;

/// The index of a pinned baseline's first session. It is far above any index in a history, so the two never collide.
const FIRST_PINNED: usize = usize::MAX / 2;

/// The detectors' state for one cohort: each metric's series, and the episodes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Monitor {
    cohort: Cohort,
    is_pinned: bool,
    /// Whether small sessions are judged. False under a pin that has no list of small sessions to compare them with.
    takes_small_sessions: bool,
    pub(crate) session_window: SessionWindow,
    pub(crate) series: Vec<Series>,
    /// For each watch, how many of the newest sessions in a row had no value, and why the last had
    /// none.
    gaps: Vec<Option<(usize, Gap)>>,
    pub(crate) open: Vec<OpenEpisode>,
    /// Closed episodes that may still be merged into one finding with an open episode.
    closed: Vec<Episode>,
    past: Vec<Finding>,
    /// The first session after the last blocking incident that has ended.
    calm_since: usize,
}

impl Monitor {
    pub fn new(cohort: Cohort, rules: &Rules<'_>) -> Self {
        Self {
            cohort,
            is_pinned: false,
            takes_small_sessions: true,
            session_window: SessionWindow::default(),
            gaps: vec![None; rules.watches.len()],
            series: Vec::new(),
            open: Vec::new(),
            closed: Vec::new(),
            past: Vec::new(),
            calm_since: 0,
        }
    }

    /// Makes a pin's sessions the baseline from here on. That ends the open episodes, which had
    /// another baseline.
    pub fn pin(&mut self, pin: &Pin, rules: &Rules<'_>) {
        self.close_all(State::Superseded, rules);
        self.is_pinned = true;
        self.takes_small_sessions = pin.small.is_some();
        let sessions = pin.as_sessions();
        let placed = || sessions.iter().zip(FIRST_PINNED..);
        self.session_window.begin_after(sessions.iter().map(|(session, _)| session));
        for ((session, _), index) in placed() {
            self.session_window.note(index, session);
        }
        for (at, watch) in rules.watches.iter().enumerate() {
            let points = || {
                placed()
                    .filter(|((_, is_small), _)| !is_small || watch.takes_small_sessions())
                    .filter_map(|((session, _), index)| watch.point(index, session))
            };
            // Create a series for each basis in the pin, even one that the history has not used.
            for (_, basis) in points() {
                self.series_of(at, basis);
            }
            for series in self.series.iter_mut().filter(|series| series.watch == at) {
                let own = points()
                    .filter(|(_, basis)| *basis == series.basis.as_ref())
                    .map(|(point, _)| point)
                    .collect();
                series.pin(own, self.session_window.len, watch);
            }
        }
    }

    /// Starts the baselines off with sessions of other projects, oldest first. Call it before any
    /// session is pushed.
    pub fn borrow(&mut self, sessions: &[Session], rules: &Rules<'_>) {
        for (index, session) in sessions.iter().enumerate() {
            self.session_window.note(index, session);
            // Skip the metrics that count small sessions: those were not borrowed, and outcomes
            // there are of other tasks.
            let watches = rules.watches.iter().enumerate();
            for (at, watch) in watches.filter(|(_, watch)| !watch.takes_small_sessions()) {
                if let Some((point, basis)) = watch.point(index, session) {
                    self.series_of(at, basis).borrow(point);
                }
            }
        }
        self.session_window.len = sessions.len();
        for series in &mut self.series {
            series.unhandled_from = sessions.len();
        }
    }

    /// Judges the next session.
    pub fn push(&mut self, session: &Session, rules: &Rules<'_>) {
        self.judge(session, false, rules);
    }

    /// Judges a session that has too few tool calls for rates and ratios, on the signs of trouble only.
    pub fn push_small(&mut self, session: &Session, rules: &Rules<'_>) {
        let gives =
            |watch: &Watch| watch.takes_small_sessions() && watch.point(0, session).is_some();
        if self.takes_small_sessions && rules.watches.iter().any(gives) {
            self.judge(session, true, rules);
        }
    }

    fn judge(&mut self, session: &Session, is_small: bool, rules: &Rules<'_>) {
        let now = self.session_window.push(session, is_small);
        let is_admitted = !self.is_blocked();
        let watches = rules.watches.iter().enumerate();
        for (at, watch) in watches.filter(|(_, watch)| !is_small || watch.takes_small_sessions()) {
            let gap =
                session.readings.get(watch.metric.name).and_then(|reading| reading.as_ref().err());
            self.gaps[at] = gap.map(|gap| {
                (self.gaps[at].as_ref().map_or(0, |(count, _)| *count) + 1, gap.clone())
            });
            let Some((point, basis)) = watch.point(now, session) else { continue };
            for series in self.series.iter_mut().filter(|series| series.watch == at) {
                series.on_other_basis += 1;
            }
            self.series_of(at, basis).push(point, is_admitted, watch);
        }
        self.close_what_is_over(rules);
        for (at, detector) in DETECTORS.iter().enumerate() {
            for alarm in (detector.test)(&self.snapshot(rules)) {
                self.raise(at, alarm, rules);
            }
        }
        let mut open = std::mem::take(&mut self.open);
        for episode in &mut open {
            episode.revise_onset(&self.snapshot(rules));
        }
        self.open = open;
        self.drop_old_state();
    }

    /// Takes the level that the open episodes are at as the new normal.
    pub fn accept(&mut self, rules: &Rules<'_>) {
        // An episode's first sessions may still be at the old level, so take the new level from the
        // latest likely start.
        let severity = self.open.iter().map(|open| open.severity).max();
        let starts = self
            .open
            .iter()
            .filter(|open| Some(open.severity) == severity)
            .map(OpenEpisode::latest_onset);
        let Some(first) = starts.max() else { return };
        self.close_all(State::Accepted, rules);
        for series in &mut self.series {
            series.recentre(first, &rules.watches[series.watch]);
            series.unhandled_from = self.session_window.len;
        }
        self.drop_old_state();
    }

    fn close_all(&mut self, state: State, rules: &Rules<'_>) {
        let episodes = self.open_episodes(state, rules);
        self.closed.extend(episodes);
        self.open.clear();
    }

    fn open_episodes(&self, state: State, rules: &Rules<'_>) -> Vec<Episode> {
        let snapshot = self.snapshot(rules);
        self.open.iter().map(|open| open.episode(state, snapshot.now, &snapshot)).collect()
    }

    pub fn is_blocked(&self) -> bool {
        self.open.iter().any(|open| open.severity == Severity::Block)
    }

    pub fn judgement(&self, rules: &Rules<'_>) -> Judgement {
        let snapshot = self.snapshot(rules);
        let episodes = [self.closed.clone(), self.open_episodes(State::Active, rules)].concat();
        let mut findings = self.past.clone();
        findings.extend(incident::findings(episodes, &self.cohort, &self.session_window));
        findings.sort_by_key(|finding| finding.started_at);
        Judgement {
            findings,
            standings: standing::standings(&snapshot, &self.open, &self.gaps, self.is_pinned),
            breaches: standing::breaches(&snapshot, &self.open),
        }
    }

    fn series_of(&mut self, watch: usize, basis: Option<&Basis>) -> &mut Series {
        let known = self
            .series
            .iter()
            .position(|series| series.watch == watch && series.basis.as_ref() == basis);
        let at = known.unwrap_or_else(|| {
            self.series.push(Series::new(watch, basis.cloned(), self.is_pinned));
            self.series.len() - 1
        });
        &mut self.series[at]
    }

    /// Opens an episode for the alarm, unless an open one already covers it.
    fn raise(&mut self, detector: usize, alarm: Alarm, rules: &Rules<'_>) {
        let is_reported = |severity: Severity| {
            self.open.iter().any(|open| open.severity >= severity && open.covers(detector, &alarm))
        };
        if is_reported(alarm.severity) {
            return;
        }
        let snapshot = self.snapshot(rules);
        let explained_by = likeness::explanation(&alarm, &snapshot);
        if explained_by.is_some() && is_reported(Severity::Warn) {
            return;
        }
        let open = OpenEpisode::new(detector, alarm, explained_by, &snapshot);
        if open.severity == Severity::Block {
            for series in &mut self.series {
                series.forget_from(open.first, &rules.watches[series.watch]);
            }
        }
        self.open.push(open);
    }

    /// If the episode has ended, returns its final state and the index of its last session.
    fn ending(&self, open: &OpenEpisode, snapshot: &Snapshot<'_>) -> Option<(State, usize)> {
        let is_superseded = |at: usize| {
            let old = &self.series[at];
            let mut bases = self.series.iter().filter(|series| series.watch == old.watch);
            // Logs are incomplete now and then, so a partial or lower-bound basis must last longer to end a finding.
            let is_short = bases.any(|series| {
                series.on_other_basis == 0
                    && matches!(series.basis, Some(Basis::Partial | Basis::LowerBound))
            });
            old.on_other_basis
                >= if is_short { LASTING_SHORTFALL } else { snapshot.watch_of(at).run_length }
        };
        if open.tool.is_none() && open.members.iter().all(|member| is_superseded(member.series)) {
            let points = open.members.iter().flat_map(|member| self.series[member.series].since(0));
            return points.map(|point| point.index).max().map(|last| (State::Superseded, last));
        }
        let is_learnt = (open.tool.is_some() || (open.explained_by.is_some() && !self.is_pinned))
            && snapshot.now >= open.flagged + SESSIONS_TO_LEARN;
        match (DETECTORS[open.detector].recovery)(snapshot, open) {
            Some(back) => Some((State::Recovered, back - 1)),
            None if is_learnt => Some((State::Superseded, snapshot.now)),
            None => None,
        }
    }

    fn close_what_is_over(&mut self, rules: &Rules<'_>) {
        let was_blocked = self.is_blocked();
        for open in std::mem::take(&mut self.open) {
            let snapshot = self.snapshot(rules);
            let Some((state, last)) = self.ending(&open, &snapshot) else {
                self.open.push(open);
                continue;
            };
            self.closed.push(open.episode(state, last, &snapshot));
            // Mark the episode's sessions as handled, unless it was a warning whose sessions a
            // blocking finding may yet need.
            let is_dealt_with = open.severity == Severity::Block
                || (state == State::Superseded && open.explained_by.is_none());
            if is_dealt_with {
                for member in &open.members {
                    let series = &mut self.series[member.series];
                    series.unhandled_from = series.unhandled_from.max(last + 1);
                }
            }
        }
        if was_blocked && !self.is_blocked() {
            let blocking =
                self.closed.iter().filter(|episode| episode.open.severity == Severity::Block);
            self.calm_since = blocking.map(|episode| episode.last + 1).max().unwrap_or(0);
            for series in &mut self.series {
                series.admit_from(self.calm_since, &rules.watches[series.watch]);
            }
        }
    }

    /// Turns closed episodes that nothing can join any more into findings, and forgets sessions
    /// that are no longer needed.
    fn drop_old_state(&mut self) {
        // A detector looks back at most `MAX_RECENT_POINTS` sessions, so no new episode can start before this index.
        let horizon = self.session_window.len.saturating_sub(MAX_RECENT_POINTS);
        let earliest_open = self.open.iter().map(|open| open.first).fold(horizon, usize::min);
        if !self.closed.is_empty() && self.closed.iter().all(|episode| episode.last < earliest_open)
        {
            self.past.extend(incident::findings(
                std::mem::take(&mut self.closed),
                &self.cohort,
                &self.session_window,
            ));
        }
        let oldest_point =
            self.series.iter().filter_map(|series| Some(series.recent.front()?.point.index)).min();
        let oldest_point = oldest_point
            .unwrap_or(horizon)
            .max(self.session_window.len.saturating_sub(MAX_SILENT_SESSIONS));
        let episodes = self.closed.iter().map(|episode| episode.open.first);
        let needed = episodes.fold(earliest_open.min(oldest_point), usize::min);
        self.session_window.drop_before(needed.saturating_sub(MAX_ONSET_LOOKBACK));
        if self.session_window.len.is_multiple_of(KEPT_SESSIONS) {
            let points = self.series.iter().flat_map(|it| it.admitted().iter().chain(it.since(0)));
            self.session_window.keep_circumstances(&points.map(|point| point.index).collect());
        }
    }

    fn snapshot<'a>(&'a self, rules: &'a Rules<'_>) -> Snapshot<'a> {
        let blocking = self.open.iter().filter(|open| open.severity == Severity::Block);
        Snapshot {
            series: &self.series,
            watches: &rules.watches,
            settings: rules.settings,
            session_window: &self.session_window,
            now: self.session_window.len.saturating_sub(1),
            blocked_since: blocking.map(|open| open.first).min(),
            calm_since: self.calm_since,
        }
    }
}

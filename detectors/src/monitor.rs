//! Takes a cohort's judged sessions one at a time. Its size does not grow with a healthy history, so it can be saved.

use driftgate_model::finding::{Cohort, Finding, Severity, State};
use driftgate_model::{Gap, Session};
use serde::{Deserialize, Serialize};

use crate::drift::{Alarm, DETECTORS, Scene};
use crate::incident::{self, Episode, Open};
use crate::series::Series;
use crate::trail::Trail;
use crate::{Judgement, Settings, Watch, standing};

/// A metric that no session has had for this long no longer needs its sessions' names kept.
const LONGEST_SILENCE: usize = 500;

/// The sessions of a pinned baseline are numbered apart from any history.
const FIRST_PINNED: usize = usize::MAX / 2;

/// What a monitor is always used with.
pub struct Rules<'a> {
    pub settings: &'a Settings,
    pub(crate) watches: Vec<Watch>,
}

impl<'a> Rules<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, watches: Watch::all(settings) }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Monitor {
    cohort: Cohort,
    is_pinned: bool,
    pub(crate) trail: Trail,
    pub(crate) series: Vec<Series>,
    /// For each watch, how many of the newest sessions in a row could not give it, and why the last could not.
    pub(crate) gaps: Vec<Option<(usize, Gap)>>,
    pub(crate) open: Vec<Open>,
    /// Episodes that may yet be joined by one that is still open.
    closed: Vec<Episode>,
    past: Vec<Finding>,
}

impl Monitor {
    pub fn new(cohort: Cohort, rules: &Rules<'_>) -> Self {
        Self {
            cohort,
            is_pinned: false,
            trail: Trail::default(),
            gaps: vec![None; rules.watches.len()],
            series: Vec::new(),
            open: Vec::new(),
            closed: Vec::new(),
            past: Vec::new(),
        }
    }

    /// Makes these sessions the baseline from here on, which ends the episodes that were held against another.
    pub fn pin(&mut self, sessions: &[Session], rules: &Rules<'_>) {
        self.close_all(State::Superseded, rules);
        self.is_pinned = true;
        for (at, watch) in rules.watches.iter().enumerate() {
            let points = || {
                sessions
                    .iter()
                    .zip(FIRST_PINNED..)
                    .filter_map(|(session, index)| watch.point(index, index, session))
            };
            points().for_each(|(_, basis)| _ = self.series_of(at, basis));
            for series in self.series.iter_mut().filter(|series| series.watch == at) {
                let own = points()
                    .filter(|(_, basis)| *basis == series.basis.as_ref())
                    .map(|(point, _)| point)
                    .collect();
                series.pin(own, self.trail.len, watch);
            }
        }
    }

    pub fn push(&mut self, session: &Session, rules: &Rules<'_>) {
        let (now, burst) = self.trail.push(session);
        let is_admitted = !self.is_blocked();
        for (at, watch) in rules.watches.iter().enumerate() {
            let gap =
                session.readings.get(watch.metric.name).and_then(|reading| reading.as_ref().err());
            self.gaps[at] = gap.map(|gap| {
                (self.gaps[at].as_ref().map_or(0, |(count, _)| *count) + 1, gap.clone())
            });
            let Some((point, basis)) = watch.point(now, burst, session) else { continue };
            self.series
                .iter_mut()
                .filter(|series| series.watch == at)
                .for_each(|series| series.passed_over += 1);
            self.series_of(at, basis).push(point, is_admitted, watch);
        }
        self.close_what_is_over(rules);
        for (at, detector) in DETECTORS.iter().enumerate() {
            let alarms = (detector.test)(&scene(&self.series, now, rules));
            alarms.into_iter().for_each(|alarm| self.raise(at, alarm, rules));
        }
        for at in 0..self.open.len() {
            let (earlier, rest) = self.open.split_at_mut(at);
            rest[0].place_onset(earlier, &scene(&self.series, now, rules), &mut self.trail);
        }
        self.tidy();
    }

    /// Takes the level that the open episodes are at as the new normal.
    pub fn accept(&mut self, rules: &Rules<'_>) {
        // An episode may begin with an ordinary session, so the latest start is the safest.
        let severity = self.open.iter().map(|open| open.severity).max();
        let starts =
            self.open.iter().filter(|open| Some(open.severity) == severity).map(Open::surely_since);
        let Some(first) = starts.max() else { return };
        self.close_all(State::Accepted, rules);
        for series in &mut self.series {
            series.recentre(first, &rules.watches[series.watch]);
            series.fresh_from = self.trail.len;
        }
        self.tidy();
    }

    fn close_all(&mut self, state: State, rules: &Rules<'_>) {
        let scene = scene(&self.series, self.trail.len.saturating_sub(1), rules);
        self.closed.extend(
            self.open.drain(..).map(|open| open.episode(state, scene.now, &scene, &self.trail)),
        );
    }

    pub fn is_blocked(&self) -> bool {
        self.open.iter().any(|open| open.severity == Severity::Block)
    }

    pub fn judgement(&self, rules: &Rules<'_>) -> Judgement {
        let scene = scene(&self.series, self.trail.len.saturating_sub(1), rules);
        let open = self
            .open
            .iter()
            .map(|open| open.episode(State::Active, scene.now, &scene, &self.trail));
        let mut findings = self.past.clone();
        findings.extend(incident::findings(
            self.closed.iter().cloned().chain(open).collect(),
            &self.cohort,
            &self.trail,
        ));
        findings.sort_by_key(|finding| finding.started_at);
        Judgement {
            findings,
            standings: standing::standings(self, &scene),
            breaches: standing::breaches(self, &scene),
        }
    }

    fn series_of(&mut self, watch: usize, basis: Option<&driftgate_model::Basis>) -> &mut Series {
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

    fn raise(&mut self, detector: usize, alarm: Alarm, rules: &Rules<'_>) {
        let covers = |open: &Open| {
            let shares = open
                .members
                .iter()
                .any(|member| alarm.suspects.iter().any(|suspect| suspect.series == member.series));
            if open.detector == detector {
                shares || alarm.suspects.len() > 1
            } else {
                shares
                    && DETECTORS[detector].defers
                    && open.severity >= alarm.severity
                    && open.detector < detector
            }
        };
        if self.open.iter().any(covers) {
            return;
        }
        let open = Open::new(
            detector,
            alarm,
            &scene(&self.series, self.trail.len - 1, rules),
            &self.trail,
        );
        if open.severity == Severity::Block {
            self.series
                .iter_mut()
                .for_each(|series| series.forget_from(open.first, &rules.watches[series.watch]));
        }
        self.open.push(open);
    }

    fn close_what_is_over(&mut self, rules: &Rules<'_>) {
        let (was_blocked, now) = (self.is_blocked(), self.trail.len - 1);
        for open in std::mem::take(&mut self.open) {
            let scene = scene(&self.series, now, rules);
            let is_superseded =
                |at: usize| self.series[at].passed_over >= scene.watch_of(at).run_length;
            let ending = if open.members.iter().all(|member| is_superseded(member.series)) {
                let points =
                    open.members.iter().flat_map(|member| self.series[member.series].since(0));
                points.map(|point| (State::Superseded, point.index)).max_by_key(|(_, last)| *last)
            } else {
                (DETECTORS[open.detector].recovery)(&scene, &open)
                    .map(|back| (State::Recovered, back - 1))
            };
            let Some((state, last)) = ending else {
                self.open.push(open);
                continue;
            };
            self.closed.push(open.episode(state, last, &scene, &self.trail));
            // What a warning has seen may still be needed for a finding that blocks.
            for member in open
                .members
                .iter()
                .filter(|_| open.severity == Severity::Block || state == State::Superseded)
            {
                let series = &mut self.series[member.series];
                series.fresh_from = series.fresh_from.max(last + 1);
            }
        }
        if was_blocked && !self.is_blocked() {
            let blocking =
                self.closed.iter().filter(|episode| episode.open.severity == Severity::Block);
            let after = blocking.map(|episode| episode.last + 1).max().unwrap_or(0);
            self.series
                .iter_mut()
                .for_each(|series| series.admit_from(after, &rules.watches[series.watch]));
        }
    }

    fn tidy(&mut self) {
        // An episode is found up to a shift's length after it began.
        let horizon = self.trail.len.saturating_sub(crate::drift::LONGEST_SHIFT);
        let earliest_open =
            self.open.iter().map(|open| open.first).min().unwrap_or(horizon).min(horizon);
        if !self.closed.is_empty() && self.closed.iter().all(|episode| episode.last < earliest_open)
        {
            self.past.extend(incident::findings(
                std::mem::take(&mut self.closed),
                &self.cohort,
                &self.trail,
            ));
        }
        let oldest_point =
            self.series.iter().filter_map(|series| Some(series.recent.front()?.point.index)).min();
        let oldest_point =
            oldest_point.unwrap_or(horizon).max(self.trail.len.saturating_sub(LONGEST_SILENCE));
        let episodes = self.closed.iter().map(|episode| episode.open.first);
        self.trail.drop_before(episodes.fold(earliest_open.min(oldest_point), usize::min));
    }
}

fn scene<'a>(series: &'a [Series], now: usize, rules: &'a Rules<'_>) -> Scene<'a> {
    Scene { series, watches: &rules.watches, settings: rules.settings, now }
}

//! Follows one metric on one basis through a history, opening and closing its episodes.

use std::collections::VecDeque;

use driftgate_model::Basis;
use driftgate_model::finding::{Direction, Evidence, Observation, Severity, State};

use crate::baseline::{self, Baseline};
use crate::incident::Episode;
use crate::watch::Point;
use crate::{BaselineSettings, Breach, History, Standing, Watch};

/// How many values a standing shows.
const RECENT: usize = 24;

pub(super) struct Track {
    watch: Watch,
    least: usize,
    most: usize,
    /// The points that baselines are drawn from.
    admitted: Vec<Point>,
    /// The points under test.
    window: VecDeque<Point>,
    recent: VecDeque<f64>,
    open: Option<Open>,
}

/// An episode in progress, with the baseline frozen as it was when it fired.
struct Open {
    baseline: Baseline,
    centre: f64,
    side: Direction,
    breaches: Vec<Point>,
    /// How many sessions in a row have measured the metric on another basis.
    passed_over: usize,
}

pub(super) enum Change {
    Opened { first: usize },
    Closed(Box<Episode>),
}

impl Track {
    pub fn new(watch: Watch, settings: &BaselineSettings) -> Self {
        let (least, most) = (settings.least(), settings.most());
        Self {
            watch,
            least,
            most,
            admitted: Vec::new(),
            window: VecDeque::new(),
            recent: VecDeque::new(),
            open: None,
        }
    }

    pub fn push(
        &mut self,
        point: Point,
        quarantine: &[usize],
        history: &History<'_>,
    ) -> Option<Change> {
        self.recent.push_back(point.value);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
        self.window.push_back(point);
        if self.window.len() > self.watch.run_length {
            self.admitted
                .extend(self.window.pop_front().filter(|tested| quarantine[tested.index] == 0));
        }
        let Some(open) = &mut self.open else { return self.test() };
        open.passed_over = 0;
        // Merely being inside the threshold is not enough: a noisy incident is, every few sessions.
        let sigmas =
            || self.window.iter().map(|point| open.baseline.sigmas(point, open.side, &self.watch));
        let is_back = sigmas().all(|sigmas| sigmas <= self.watch.threshold)
            && sigmas().sum::<f64>() / self.window.len() as f64 <= self.watch.threshold / 2.0;
        is_back.then(|| self.close(State::Recovered, self.window[0].index - 1, history))?
    }

    /// Notes a session that measured the metric on another basis.
    pub fn pass_over(&mut self, history: &History<'_>) -> Option<Change> {
        let open = self.open.as_mut()?;
        open.passed_over += 1;
        if open.passed_over < self.watch.run_length {
            return None;
        }
        let closed = self.close(State::Superseded, self.window.back()?.index, history);
        self.window.clear();
        closed
    }

    /// Takes sessions back out of the baseline that have turned out to be part of an incident.
    pub fn forget_from(&mut self, first: usize) {
        self.admitted.truncate(self.admitted.partition_point(|point| point.index < first));
    }

    pub fn open_episode(&self, history: &History<'_>) -> Option<Episode> {
        Some(self.episode(self.open.as_ref()?, State::Active, history.judged.len() - 1, history))
    }

    pub fn standing(&self, basis: Option<&Basis>, history: &History<'_>) -> Standing {
        let judged = match &self.open {
            Some(open) => Some((open.baseline, open.centre, open.side)),
            None => self.reference().map(|points| {
                let baseline = Baseline::of(points, &self.watch);
                (baseline, baseline::centre(points, &self.watch), self.side(&baseline))
            }),
        };
        let latest = judged.map_or(Vec::new(), |(baseline, _, side)| {
            self.observe(&self.window, &baseline, side, history)
        });
        let missing = self.least.saturating_sub(self.admitted.len()) + self.watch.run_length
            - self.window.len();
        Standing {
            metric: self.watch.metric.name,
            direction: self.watch.direction,
            per_tool_call: self.watch.per_tool_call(),
            basis: basis.map(Basis::to_string),
            sessions_needed: if judged.is_some() { 0 } else { missing },
            baseline: judged.map(|(_, centre, _)| centre),
            limit: judged.and_then(|(baseline, _, side)| baseline.limit(side, &self.watch)),
            streak: latest
                .iter()
                .rev()
                .take_while(|seen| seen.sigmas > self.watch.threshold)
                .count(),
            latest,
            recent: self.recent.iter().copied().collect(),
            relearning: false,
            unknown: self.watch.unknown_lately(history),
        }
    }

    /// Set while a blocking episode is open, or one more session in breach would open it.
    pub fn breach(&self, basis: Option<&Basis>) -> Option<Breach> {
        if self.watch.severity != Severity::Block {
            return None;
        }
        let breach = |baseline, centre, side| Breach {
            metric: self.watch.metric.name.to_owned(),
            basis: basis.cloned(),
            baseline,
            centre,
            side,
        };
        if let Some(open) = &self.open {
            return Some(breach(open.baseline, open.centre, open.side));
        }
        // The next session pushes the oldest one under test into the baseline.
        let newest = &self.admitted[self.admitted.len().saturating_sub(self.most - 1)..];
        let points: Vec<Point> = newest.iter().chain(self.window.front()).copied().collect();
        if points.len() < self.least || self.window.len() < self.watch.run_length {
            return None;
        }
        let baseline = Baseline::of(&points, &self.watch);
        let side = self.side(&baseline);
        let is_past = |point| baseline.sigmas(point, side, &self.watch) > self.watch.threshold;
        self.window
            .iter()
            .skip(1)
            .all(is_past)
            .then(|| breach(baseline, baseline::centre(&points, &self.watch), side))
    }

    pub fn has_learnt(&self) -> bool {
        self.admitted.len() >= self.least
    }

    /// The points that the window is held against, once there are enough of both.
    fn reference(&self) -> Option<&[Point]> {
        let is_ready = self.has_learnt() && self.window.len() == self.watch.run_length;
        is_ready.then(|| &self.admitted[self.admitted.len().saturating_sub(self.most)..])
    }

    /// The bad side. Where both are, it is the one that the newest session is on.
    fn side(&self, baseline: &Baseline) -> Direction {
        let rose = |point: &Point| {
            baseline.sigmas(point, Direction::Rise, &self.watch)
                >= baseline.sigmas(point, Direction::Fall, &self.watch)
        };
        match self.watch.direction {
            Direction::Both if self.window.back().is_some_and(rose) => Direction::Rise,
            Direction::Both => Direction::Fall,
            side => side,
        }
    }

    fn test(&mut self) -> Option<Change> {
        let points = self.reference()?;
        let baseline = Baseline::of(points, &self.watch);
        let side = self.side(&baseline);
        if !self
            .window
            .iter()
            .all(|point| baseline.sigmas(point, side, &self.watch) > self.watch.threshold)
        {
            return None;
        }
        let (centre, breaches) =
            (baseline::centre(points, &self.watch), self.window.iter().copied().collect());
        self.open = Some(Open { baseline, centre, side, breaches, passed_over: 0 });
        Some(Change::Opened { first: self.window[0].index })
    }

    fn close(&mut self, state: State, last: usize, history: &History<'_>) -> Option<Change> {
        let open = self.open.take()?;
        Some(Change::Closed(Box::new(self.episode(&open, state, last, history))))
    }

    fn episode(&self, open: &Open, state: State, last: usize, history: &History<'_>) -> Episode {
        let (first, flagged) =
            (open.breaches[0].index, open.breaches[open.breaches.len() - 1].index);
        let since = self.window.iter().filter(|point| point.index > flagged);
        let evidence = Evidence {
            metric: self.watch.metric.name.to_owned(),
            direction: open.side,
            state,
            per_tool_call: self.watch.per_tool_call(),
            baseline: open.centre,
            limit: open.baseline.limit(open.side, &self.watch),
            baseline_sessions: open.baseline.sessions,
            observed: baseline::centre(&open.breaches, &self.watch),
            breaches: self.observe(&open.breaches, &open.baseline, open.side, history),
            latest: self.observe(since, &open.baseline, open.side, history),
        };
        Episode { severity: self.watch.severity, first, flagged, last, evidence }
    }

    fn observe<'a>(
        &self,
        points: impl IntoIterator<Item = &'a Point>,
        baseline: &Baseline,
        side: Direction,
        history: &History<'_>,
    ) -> Vec<Observation> {
        let observe = |point: &Point| Observation {
            session: history.judged[point.index].key.id.clone(),
            value: point.value,
            sigmas: baseline.sigmas(point, side, &self.watch),
        };
        points.into_iter().map(observe).collect()
    }
}

//! One metric on one basis: the points that its baselines are drawn from, and the newest ones.

use std::collections::VecDeque;

use driftgate_model::Basis;
use driftgate_model::finding::Direction;
use serde::{Deserialize, Serialize};

use crate::baseline::Baseline;
use crate::watch::{Point, Watch};

/// How many of the newest points are kept, and so how far back a detector can look.
pub(crate) const RECENT: usize = 24;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Series {
    /// Its place among the watches.
    pub watch: usize,
    pub basis: Option<Basis>,
    admitted: Vec<Point>,
    /// The admitted points were given, and no others join them.
    is_pinned: bool,
    pub recent: VecDeque<Entry>,
    /// Earlier points have been dealt with, and start no new finding.
    pub fresh_from: usize,
    /// How many sessions in a row have measured the metric on another basis.
    pub passed_over: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub point: Point,
    /// Of the sessions before it. `None` while there are too few, and once it is too old to start a finding.
    pub baseline: Option<Baseline>,
}

impl Series {
    pub fn new(watch: usize, basis: Option<Basis>, is_pinned: bool) -> Self {
        Self {
            watch,
            basis,
            admitted: Vec::new(),
            is_pinned,
            recent: VecDeque::new(),
            fresh_from: 0,
            passed_over: 0,
        }
    }

    pub fn seed(&mut self, point: Point) {
        self.admitted.push(point);
    }

    /// A point that has no like in the baseline is learnt from, and not judged.
    pub fn push(&mut self, point: Point, is_admitted: bool, watch: &Watch) {
        let baseline = self.baseline_before(point.index, watch);
        let has_like = baseline.as_ref().is_none_or(|baseline| baseline.has_like(&point));
        let kept = RECENT.max(watch.run_length);
        if is_admitted && !self.is_pinned {
            self.admitted.drain(..self.admitted.len().saturating_sub(watch.most + kept));
            self.admitted.push(point);
        }
        if has_like {
            self.recent.drain(..self.recent.len().saturating_sub(kept - 1));
            self.recent.push_back(Entry { point, baseline });
            let expired = self.recent.len().checked_sub(watch.lookback() + 1);
            expired.into_iter().for_each(|at| self.recent[at].baseline = None);
        }
        self.passed_over = 0;
    }

    /// The points that a session at this place is held against, however few.
    pub fn reference(&self, index: usize, watch: &Watch) -> &[Point] {
        if self.is_pinned {
            return &self.admitted;
        }
        let end = self.admitted.partition_point(|point| point.index < index);
        &self.admitted[end.saturating_sub(watch.most)..end]
    }

    fn baseline_before(&self, index: usize, watch: &Watch) -> Option<Baseline> {
        let points = self.reference(index, watch);
        (points.len() >= watch.least).then(|| Baseline::of(points, watch))
    }

    /// The newest `count` entries, if there are that many that could start a finding.
    pub fn last(&self, count: usize) -> Option<impl Iterator<Item = &Entry> + Clone> {
        let start = self.recent.len().checked_sub(count)?;
        (self.recent.get(start)?.point.index >= self.fresh_from).then(|| self.recent.range(start..))
    }

    /// If the newest `count` are all past the threshold, the first of them and what they are held against.
    pub fn streak(&self, count: usize, watch: &Watch) -> Option<(usize, Direction, &Baseline)> {
        let mut entries = self.last(count)?;
        let first = entries.clone().next()?;
        let baseline = first.baseline.as_ref()?;
        let side = watch.side(baseline.excess(&self.recent.back()?.point));
        let is_past = entries.all(|entry| {
            baseline.has_like(&entry.point)
                && baseline.sigmas(&entry.point, side, watch) > watch.threshold
        });
        is_past.then_some((first.point.index, side, baseline))
    }

    /// By more than 1σ on average.
    pub fn has_moved_since(&self, first: usize, watch: &Watch) -> bool {
        self.baseline_before(first, watch).is_some_and(|baseline| {
            crate::stats::mean(self.since(first).map(|point| baseline.score(point).z)).abs() > 1.0
        })
    }

    pub fn since(&self, index: usize) -> impl DoubleEndedIterator<Item = &Point> + Clone {
        self.recent.iter().map(|entry| &entry.point).filter(move |point| point.index >= index)
    }

    /// Takes sessions back out of the baseline that have turned out to be part of an incident.
    pub fn forget_from(&mut self, first: usize, watch: &Watch) {
        if !self.is_pinned {
            self.admitted.retain(|point| point.index < first);
            self.refit(watch);
        }
    }

    /// Lets in the sessions that have shown an incident to be over.
    pub fn admit_from(&mut self, first: usize, watch: &Watch) {
        let first = first.max(self.admitted.last().map_or(0, |last| last.index + 1));
        if !self.is_pinned {
            let points: Vec<Point> = self.since(first).copied().collect();
            self.admitted.extend(points);
            self.refit(watch);
        }
    }

    /// Moves the centre of the baseline to that of the sessions from `first` on, and keeps its spread.
    pub fn recentre(&mut self, first: usize, watch: &Watch) {
        let Some(baseline) = self.baseline_before(first, watch) else { return };
        let change = crate::stats::mean(self.since(first).map(|point| baseline.excess(point)));
        if change.is_finite() {
            self.forget_from(first, watch);
            for point in &mut self.admitted {
                point.scaled += change;
                point.value = watch.unscale(point.scaled);
            }
            self.refit(watch);
        }
    }

    fn refit(&mut self, watch: &Watch) {
        for at in self.recent.len().saturating_sub(watch.lookback())..self.recent.len() {
            self.recent[at].baseline = self.baseline_before(self.recent[at].point.index, watch);
        }
    }
}

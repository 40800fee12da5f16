//! One metric on one basis: the points that its baselines are drawn from, and the newest ones.

use std::collections::VecDeque;
use std::ops::Range;

use driftgate_model::finding::Direction;
use driftgate_model::{Basis, Digest};
use serde::{Deserialize, Serialize};

use crate::baseline::{Baseline, SETTLED_SESSIONS};
use crate::tasks;
use crate::watch::{Point, Watch};

/// How many of the newest points are kept, and so how far back a detector can look.
pub(crate) const MAX_RECENT_POINTS: usize = 48;

/// The values of one metric on one basis.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Series {
    /// The index of the metric's watch in `Rules::watches`.
    pub watch: usize,
    pub basis: Option<Basis>,
    /// The points that baselines are drawn from. Those of a blocking incident are kept out.
    admitted: Vec<Point>,
    /// Whether the admitted points come from a pin, so that no others join them.
    is_pinned: bool,
    /// Sessions with a lower index than this were borrowed from other projects.
    own_from: usize,
    /// How many admitted points a baseline takes, once that is known.
    size: usize,
    accepted: Option<Accepted>,
    pub recent: VecDeque<RecentPoint>,
    /// Points before this session index are already handled, and cannot start a new finding.
    pub unhandled_from: usize,
    /// How many sessions in a row have measured the metric on another basis.
    pub on_other_basis: usize,
    /// How many sessions in a row were of a task that the baseline does not hold.
    pub unmatched: usize,
}

/// An accepted level that is still being estimated: the session at which it began, and how many have shown it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Accepted {
    from: usize,
    sessions: usize,
}

/// One of the newest points, with what it is judged against.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RecentPoint {
    pub point: Point,
    /// The baseline of the sessions before it. It is `None` while there are too few, and once the
    /// point is too old to start a finding.
    pub baseline: Option<Baseline>,
}

impl Series {
    pub fn new(watch: usize, basis: Option<Basis>, is_pinned: bool) -> Self {
        Self {
            watch,
            basis,
            admitted: Vec::new(),
            is_pinned,
            own_from: 0,
            size: 0,
            accepted: None,
            recent: VecDeque::new(),
            unhandled_from: 0,
            on_other_basis: 0,
            unmatched: 0,
        }
    }

    /// Fixes the baseline to these points. Sessions before the index `next` cannot start a finding against it.
    pub fn pin(&mut self, points: Vec<Point>, next: usize, watch: &Watch) {
        self.admitted = points;
        self.is_pinned = true;
        self.accepted = None;
        self.unhandled_from = next;
        self.refit(watch);
    }

    /// Adds a session of another project, to stand in until the cohort has enough of its own.
    pub fn borrow(&mut self, point: Point) {
        self.admitted.push(point);
        self.own_from = point.index + 1;
    }

    /// Adds a point. If it is not comparable with the baseline (a new task), it can join the
    /// baseline but is not judged.
    pub fn push(&mut self, point: Point, is_admitted: bool, watch: &Watch) {
        let baseline = self.baseline_before(point.index, watch);
        let is_comparable = baseline.as_ref().is_none_or(|baseline| baseline.is_comparable(&point));
        let kept = MAX_RECENT_POINTS.max(watch.run_length);
        if is_admitted && !self.is_pinned {
            let most = if point.task == Digest::default() {
                self.size.max(watch.max_sessions)
            } else {
                tasks::MAX_SIZE_FACTOR * watch.max_sessions
            };
            self.admitted.drain(..self.admitted.len().saturating_sub(most + kept));
            self.admitted.push(point);
            self.size = tasks::baseline_size(
                &self.admitted.iter().map(|point| point.task).collect::<Vec<_>>(),
                watch.max_sessions,
            );
            self.learn_level(&point, baseline.as_ref(), watch);
        }
        if is_comparable {
            self.recent.drain(..self.recent.len().saturating_sub(kept - 1));
            self.recent.push_back(RecentPoint { point, baseline });
            if let Some(expired) = self.recent.len().checked_sub(watch.lookback() + 1) {
                self.recent[expired].baseline = None;
            }
        }
        self.unmatched = if is_comparable { 0 } else { self.unmatched + 1 };
        self.on_other_basis = 0;
    }

    /// The baseline points for the session at `index`. There may be fewer than a baseline needs.
    pub fn reference(&self, index: usize, watch: &Watch) -> &[Point] {
        &self.admitted[self.span(&self.admitted, |point| point.index, index, watch)]
    }

    /// The range of the `admitted` items, which are in order, that the session at `index` is
    /// compared with.
    pub fn span<T>(
        &self,
        admitted: &[T],
        place: impl Fn(&T) -> usize,
        index: usize,
        watch: &Watch,
    ) -> Range<usize> {
        if self.is_pinned {
            return 0..admitted.len();
        }
        let end = admitted.partition_point(|it| place(it) < index);
        let own = admitted.partition_point(|it| place(it) < self.own_from);
        let oldest = if end >= own + watch.min_sessions { own } else { 0 };
        end.saturating_sub(self.size.max(watch.max_sessions)).max(oldest)..end
    }

    /// How many of the baseline points for the session at `index` are borrowed from other projects.
    pub fn borrowed(&self, index: usize, watch: &Watch) -> usize {
        self.reference(index, watch).partition_point(|point| point.index < self.own_from)
    }

    /// Whether the values cover only part of each session, and so may not represent the whole.
    pub fn is_partial(&self) -> bool {
        self.basis == Some(Basis::Partial)
    }

    pub fn admitted(&self) -> &[Point] {
        &self.admitted
    }

    /// The points just before `index` that were kept out of the baseline because of an incident.
    pub fn kept_out_before(&self, index: usize) -> Vec<Point> {
        let after = match self.admitted.last() {
            Some(last) if !self.is_pinned => last.index + 1,
            _ => 0,
        };
        let points = self.since(after.max(self.unhandled_from));
        points.take_while(|point| point.index < index).copied().collect()
    }

    pub fn baseline_before(&self, index: usize, watch: &Watch) -> Option<Baseline> {
        let points = self.reference(index, watch);
        let mut baseline =
            (points.len() >= watch.min_sessions).then(|| Baseline::of(points, watch))?;
        if let Some(accepted) = self.accepted {
            baseline.anchors = accepted.sessions;
        }
        Some(baseline)
    }

    /// The newest `count` entries, if there are that many that could start a finding.
    pub fn last(&self, count: usize) -> Option<impl Iterator<Item = &RecentPoint> + Clone> {
        let start = self.recent.len().checked_sub(count)?;
        (self.recent.get(start)?.point.index >= self.unhandled_from)
            .then(|| self.recent.range(start..))
    }

    /// If the newest `count` points are all past the threshold: the first of their sessions, the
    /// direction and their baseline.
    pub fn streak(&self, count: usize, watch: &Watch) -> Option<(usize, Direction, &Baseline)> {
        let mut entries = self.last(count)?;
        let first = entries.clone().next()?;
        let baseline = first.baseline.as_ref()?;
        let side = watch.side(baseline.excess(&self.recent.back()?.point));
        let is_past = entries.all(|entry| {
            baseline.is_comparable(&entry.point)
                && baseline.sigmas(&entry.point, side, watch) > watch.threshold
        });
        is_past.then_some((first.point.index, side, baseline))
    }

    pub fn since(&self, index: usize) -> impl DoubleEndedIterator<Item = &Point> + Clone {
        self.recent.iter().map(|entry| &entry.point).filter(move |point| point.index >= index)
    }

    /// Removes the sessions from `first` on from the baseline, once they turn out to be part of an incident.
    pub fn forget_from(&mut self, first: usize, watch: &Watch) {
        if !self.is_pinned {
            self.admitted.retain(|point| point.index < first);
            self.refit(watch);
        }
    }

    /// Adds the sessions from `first` on to the baseline, once they have shown that an incident is over.
    pub fn admit_from(&mut self, first: usize, watch: &Watch) {
        let first = first.max(self.admitted.last().map_or(0, |last| last.index + 1));
        if !self.is_pinned {
            let points: Vec<Point> = self.since(first).copied().collect();
            self.admitted.extend(points);
            self.refit(watch);
        }
    }

    /// Moves the centre of the baseline to that of the sessions from `first` on, if they are worse, and keeps its spread.
    pub fn recentre(&mut self, first: usize, watch: &Watch) {
        let Some(baseline) = self.baseline_before(first, watch) else { return };
        let change = crate::stats::mean(self.since(first).map(|point| baseline.excess(point)));
        if crate::baseline::sign(watch.side(change)) * change > 0.0 {
            self.forget_from(first, watch);
            self.accepted = Some(Accepted { from: first, sessions: self.since(first).count() });
            self.shift(usize::MAX, change, watch);
            self.admit_from(first, watch);
            self.refit(watch);
        }
    }

    /// Refines an accepted level with one more point. The first few sessions give only a rough estimate, so the points
    /// from before the change keep being shifted toward the mean of those after it.
    fn learn_level(&mut self, point: &Point, baseline: Option<&Baseline>, watch: &Watch) {
        let Some(Accepted { from, sessions }) = self.accepted else { return };
        let Some(baseline) = baseline.filter(|baseline| baseline.is_comparable(point)) else {
            return;
        };
        self.shift(from, baseline.excess(point) / (sessions + 1) as f64, watch);
        self.accepted =
            (sessions + 1 < SETTLED_SESSIONS).then_some(Accepted { from, sessions: sessions + 1 });
    }

    fn shift(&mut self, before: usize, change: f64, watch: &Watch) {
        for point in self.admitted.iter_mut().filter(|point| point.index < before) {
            point.scaled += change;
            point.value = watch.unscale(point.scaled);
        }
    }

    fn refit(&mut self, watch: &Watch) {
        for at in self.recent.len().saturating_sub(watch.lookback())..self.recent.len() {
            self.recent[at].baseline = self.baseline_before(self.recent[at].point.index, watch);
        }
    }
}

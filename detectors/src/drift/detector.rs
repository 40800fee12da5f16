//! The drift detector type, its input (`Snapshot`) and its output (`Alarm`).

use driftgate_model::finding::{Direction, Severity};

use crate::baseline::Baseline;
use crate::episode::OpenEpisode;
use crate::series::Series;
use crate::session_window::SessionWindow;
use crate::settings::Settings;
use crate::tool_use::ToolShift;
use crate::watch::{Point, Watch};

/// An alarm needs at least this many sessions that are worse than usual.
pub(super) const MIN_BAD_SESSIONS: usize = 3;

/// A test for one kind of drift.
pub struct Detector {
    /// The name in findings and in the config.
    pub name: &'static str,
    /// What it detects, in one line.
    pub summary: &'static str,
    /// How it decides, for `driftgate explain`.
    pub explanation: &'static str,
    /// Returns the alarms that the newest session sets off.
    pub(crate) test: fn(&Snapshot<'_>) -> Vec<Alarm>,
    /// If the newest session ends this episode, returns the first session that was back to normal.
    pub(crate) recovery: fn(&Snapshot<'_>, &OpenEpisode) -> Option<usize>,
    /// Whether an alarm's first session is already the onset, so that no search for the onset is needed.
    pub(crate) finds_onset: bool,
    /// Whether this detector raises no alarm on a metric that an earlier detector in the registry
    /// has an open episode on.
    pub(crate) defers: bool,
}

/// A cohort's history up to its newest session, as a detector sees it.
pub(crate) struct Snapshot<'a> {
    pub series: &'a [Series],
    pub watches: &'a [Watch],
    pub settings: &'a Settings,
    pub session_window: &'a SessionWindow,
    /// The index of the newest session.
    pub now: usize,
    /// The first session of the open blocking incident, if there is one.
    pub blocked_since: Option<usize>,
    /// The first session after the last blocking incident that has ended.
    pub calm_since: usize,
}

/// A detector's report that the newest sessions deviate from the baseline.
pub(crate) struct Alarm {
    pub severity: Severity,
    /// The index of the first deviating session.
    pub first: usize,
    /// The detector's statistic divided by its threshold: 1.2 is 20% past the threshold.
    pub margin: f64,
    pub suspects: Vec<Suspect>,
    /// Whether the alarm is a further decline during an incident, and so gets a finding of its own.
    pub is_separate: bool,
    /// The change in tool use, for a `tool-mix` alarm. Such an alarm has no suspects.
    pub tool: Option<ToolShift>,
}

impl Alarm {
    pub(super) fn new(
        severity: Severity,
        first: usize,
        margin: f64,
        suspects: Vec<Suspect>,
    ) -> Self {
        Self { severity, first, margin, suspects, is_separate: false, tool: None }
    }
}

/// One metric in an alarm.
pub(crate) struct Suspect {
    pub series: usize,
    pub side: Direction,
    pub baseline: Baseline,
    /// The points that the baseline was fitted to.
    pub reference: Vec<Point>,
    /// The points that were compared with the baseline.
    pub tested: Vec<Point>,
}

impl Snapshot<'_> {
    /// The watched series that the newest session added a point to, with their indices.
    pub fn moved(&self) -> impl Iterator<Item = (usize, &Series, &Watch)> {
        self.moved_or_supporting().filter(|(.., watch)| !watch.is_supporting)
    }

    pub(super) fn moved_or_supporting(&self) -> impl Iterator<Item = (usize, &Series, &Watch)> {
        let all = self
            .series
            .iter()
            .enumerate()
            .map(|(at, series)| (at, series, &self.watches[series.watch]));
        all.filter(|(_, series, _)| {
            series.recent.back().is_some_and(|newest| newest.point.index == self.now)
        })
    }

    /// Builds the `Suspect` for a series that deviates from the session `first` on.
    pub(super) fn suspect(
        &self,
        series: usize,
        first: usize,
        side: Direction,
        baseline: &Baseline,
    ) -> Suspect {
        Suspect {
            series,
            side,
            baseline: baseline.clone(),
            reference: self.series[series].reference(first, self.watch_of(series)).to_vec(),
            tested: self.series[series].since(first).copied().collect(),
        }
    }

    pub fn watch_of(&self, series: usize) -> &Watch {
        &self.watches[self.series[series].watch]
    }
}

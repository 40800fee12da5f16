//! The drift detectors. Each looks at the newest sessions and keeps no state: the monitor does that.

mod joint;
mod shift;
mod sigma;
mod switch;
mod tool_mix;
mod trend;
mod trouble;

use driftgate_analysis::metrics::Shape;
use driftgate_model::finding::{Direction, Severity};

pub(crate) use self::joint::weight_in_joint;
pub(crate) use self::shift::LONGEST as LONGEST_SHIFT;
pub(crate) use self::switch::SWITCH;
pub(crate) use self::tool_mix::ToolShift;
pub(crate) use self::trouble::SIGNS;
use crate::baseline::Baseline;
use crate::episode::{Member, Open};
use crate::series::Series;
use crate::trail::Trail;
use crate::watch::Point;
use crate::{Settings, Watch};

/// The registry of drift detectors, in the order in which they are asked.
pub static DETECTORS: &[Detector] = &[
    sigma::SIGMA,
    joint::JOINT,
    SWITCH,
    trouble::TROUBLE,
    shift::SHIFT,
    trend::TREND,
    tool_mix::TOOL_MIX,
];

/// No alarm rests on fewer sessions than this that are worse than usual.
const FEWEST_BAD: usize = 3;

pub struct Detector {
    pub name: &'static str,
    pub summary: &'static str,
    pub explanation: &'static str,
    /// What the newest session sets off.
    pub(crate) test: fn(&Scene<'_>) -> Vec<Alarm>,
    /// If the newest session ends this episode, the first of the sessions that show it.
    pub(crate) recovery: fn(&Scene<'_>, &Open) -> Option<usize>,
    /// An alarm's first session is where the change began, and no earlier one is looked for.
    pub(crate) finds_onset: bool,
    /// It says nothing of a metric that is in any open episode already, and not only in one of its own.
    pub(crate) defers: bool,
}

pub(crate) struct Scene<'a> {
    pub series: &'a [Series],
    pub watches: &'a [Watch],
    pub settings: &'a Settings,
    pub trail: &'a Trail,
    /// The newest session's place.
    pub now: usize,
    /// The first session of the blocking incident that is going on.
    pub blocked_since: Option<usize>,
    /// The first session after the last one that has ended.
    pub calm_since: usize,
}

pub(crate) struct Alarm {
    pub severity: Severity,
    /// The first session that is off.
    pub first: usize,
    /// Its detector's statistic as a multiple of that detector's threshold.
    pub margin: f64,
    pub suspects: Vec<Suspect>,
    /// It is a further decline during an incident, and makes a finding of its own.
    pub is_apart: bool,
    /// For an alarm on a tool, which has no suspects.
    pub tool: Option<ToolShift>,
}

impl Alarm {
    fn new(severity: Severity, first: usize, margin: f64, suspects: Vec<Suspect>) -> Self {
        Self { severity, first, margin, suspects, is_apart: false, tool: None }
    }
}

/// One metric in an alarm.
pub(crate) struct Suspect {
    pub series: usize,
    pub side: Direction,
    pub baseline: Baseline,
    /// The points that the baseline was drawn from, and those that are held against it.
    pub reference: Vec<Point>,
    pub tested: Vec<Point>,
}

impl Scene<'_> {
    /// The watched series that the newest session added to, with their places.
    pub fn moved(&self) -> impl Iterator<Item = (usize, &Series, &Watch)> {
        self.moved_or_supporting().filter(|(.., watch)| !watch.is_supporting)
    }

    fn moved_or_supporting(&self) -> impl Iterator<Item = (usize, &Series, &Watch)> {
        let all = self
            .series
            .iter()
            .enumerate()
            .map(|(at, series)| (at, series, &self.watches[series.watch]));
        all.filter(|(_, series, _)| {
            series.recent.back().is_some_and(|newest| newest.point.index == self.now)
        })
    }

    /// A series whose sessions from `first` on are off.
    fn suspect(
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

/// For a change that is small beside the noise, three calm sessions prove nothing. This waits until the
/// newest sessions, three or more, are e⁴ times likelier at the baseline than at the episode's level.
fn is_likelier_back(scene: &Scene<'_>, open: &Open) -> Option<usize> {
    is_back_by(4.0, |member| member.level, scene, open)
}

/// The same for any log odds. `level` gives a member's mean score during the episode.
fn is_back_by(
    log_odds: f64,
    level: impl Fn(&Member) -> f64,
    scene: &Scene<'_>,
    open: &Open,
) -> Option<usize> {
    const FURTHEST: f64 = 3.0;
    let mut sessions = std::collections::BTreeMap::<usize, f64>::new();
    for member in &open.members {
        let level = level(member).clamp(1.0, FURTHEST);
        for point in scene.series[member.series].since(open.flagged + 1) {
            let z = crate::baseline::sign(member.side) * member.baseline.score(point).z;
            let chance = |proportion: f64| 1.0 - (point.value - proportion.clamp(0.05, 0.95)).abs();
            *sessions.entry(point.index).or_default() +=
                match scene.watch_of(member.series).metric.shape {
                    // The sessions that made it fire were the worst, so its true level is nearer the baseline.
                    Shape::Flag => (chance(member.centre)
                        / chance(0.3 * member.centre + 0.7 * member.observed))
                    .ln(),
                    _ => level * (level / 2.0 - z.clamp(-1.0, FURTHEST)),
                };
        }
    }
    // Each of the last three must speak for it, or one good session would outweigh two bad ones.
    let mut newest_first = sessions.iter().rev();
    if sessions.len() < 3 || newest_first.clone().take(3).any(|(_, odds)| *odds <= 0.0) {
        return None;
    }
    let mut total = 0.0;
    let sums = newest_first.by_ref().map(|(index, odds)| (*index, (total += odds, total).1));
    sums.skip(2)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .filter(|(_, odds)| *odds > log_odds)
        .map(|(index, _)| index)
}

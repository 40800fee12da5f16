//! An episode: a stretch of sessions in which one detector sees some metrics off.

use driftgate_analysis::metrics::{Shape, TOOL_USE};
use driftgate_model::finding::{Cause, Direction, Evidence, Factor, Observation, Severity, State};
use serde::{Deserialize, Serialize};

use crate::baseline::{self, Baseline};
use crate::drift::{Alarm, DETECTORS, SWITCH, Scene, Suspect, ToolShift};
use crate::trail::Trail;
use crate::watch::{Point, Watch};
use crate::{causes, changes, stats};

/// For how many sessions after it fired an episode goes on learning where it began.
const YOUNG: usize = 8;
/// A metric has stayed off if it is this many σ off on average.
const LASTING: f64 = 0.5;
/// How many sessions before its first one an episode may be found to have begun.
pub(crate) const EARLIEST_ONSET: usize = 24;

/// An episode in progress, with its baselines frozen as they were when it fired. The numbers are places in the history.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Open {
    /// Its place in the registry.
    pub detector: usize,
    pub severity: Severity,
    pub explained_by: Option<Factor>,
    /// It is a further decline during an incident.
    pub is_apart: bool,
    pub first: usize,
    pub flagged: usize,
    /// Where the change most likely began, which may be before it was plain to see.
    likely_start: usize,
    pub causes: Vec<Cause>,
    /// The model and effort of the session at which it fired.
    pub model: Option<[String; 2]>,
    pub members: Vec<Member>,
    pub tool: Option<ToolShift>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Member {
    pub series: usize,
    pub side: Direction,
    pub baseline: Baseline,
    pub centre: f64,
    /// The mean score of the sessions that made it fire.
    pub level: f64,
    pub observed: f64,
    /// The places of those sessions.
    tested: Vec<usize>,
    /// The model or effort that they have, and the baseline's sessions had not.
    new_model: Vec<Cause>,
    breaches: Vec<Observation>,
}

/// An episode as it stands, or as it ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Episode {
    pub open: Open,
    pub last: usize,
    /// The session at which it was seen to be over, or else the newest.
    pub seen_until: usize,
    pub state: State,
    pub evidence: Vec<Evidence>,
}

impl Open {
    /// An alarm that the work explains only warns.
    pub fn new(
        detector: usize,
        alarm: Alarm,
        explained_by: Option<Factor>,
        scene: &Scene<'_>,
    ) -> Self {
        let member = |Suspect { series, side, baseline, reference, tested }: Suspect| {
            let watch = scene.watch_of(series);
            let scores = tested.iter().map(|point| baseline::sign(side) * baseline.score(point).z);
            let [usual, models] = [&reference, &tested]
                .map(|it| scene.trail.models(it.iter().map(|point| point.index)));
            Member {
                new_model: causes::by_share(&usual, &models),
                centre: baseline::centre(&reference, watch),
                level: stats::mean(scores),
                observed: baseline::centre(&tested, watch),
                breaches: observe(tested.iter(), &baseline, side, watch, scene.trail),
                tested: tested.iter().map(|point| point.index).collect(),
                series,
                side,
                baseline,
            }
        };
        Self {
            detector,
            severity: explained_by.map_or(alarm.severity, |_| Severity::Warn),
            explained_by,
            is_apart: alarm.is_apart,
            first: alarm.first,
            flagged: scene.now,
            likely_start: alarm.first,
            causes: Vec::new(),
            model: scene.trail.circumstances(scene.now).model,
            members: alarm.suspects.into_iter().map(member).collect(),
            tool: alarm.tool,
        }
    }

    /// Whether it already tells what this detector's alarm would.
    pub fn covers(&self, detector: usize, alarm: &Alarm) -> bool {
        let is_suspect =
            |member: &Member| alarm.suspects.iter().any(|it| it.series == member.series);
        let shares = self.members.iter().any(is_suspect);
        if let Some(shift) = &alarm.tool {
            self.tool.as_ref().is_some_and(|own| own.tool == shift.tool)
        } else if alarm.is_apart {
            shares && self.is_apart && self.first.abs_diff(alarm.first) <= changes::TOGETHER
        } else if self.detector == detector {
            shares || alarm.suspects.len() > 1
        } else {
            shares && DETECTORS[detector].defers && self.detector < detector
        }
    }

    /// The session that it began with. That is never after the first one that it rests on.
    pub fn onset(&self) -> usize {
        self.first.min(self.likely_start)
    }

    /// The first session that is at the new level, as far as one can be sure.
    pub fn surely_since(&self) -> usize {
        self.first.max(self.likely_start)
    }

    /// Finds anew where and with what it began, while the episode is young.
    pub fn revise_onset(&mut self, scene: &Scene<'_>) {
        if scene.now - self.flagged > YOUNG {
            return;
        }
        if let Some(shift) = &self.tool {
            self.causes = scene.trail.causes(self.first, &shift.tested);
        } else if let Some(lead) = self.members.iter().max_by(|a, b| a.level.total_cmp(&b.level)) {
            if !DETECTORS[self.detector].finds_onset {
                self.likely_start = self.best_start(lead, scene).unwrap_or(self.first);
            }
            self.causes = scene.trail.causes(self.onset(), &lead.tested);
            self.causes.extend(lead.new_model.iter().cloned());
        }
        causes::rank(&mut self.causes);
    }

    fn best_start(&self, lead: &Member, scene: &Scene<'_>) -> Option<usize> {
        let (series, watch) = (&scene.series[lead.series], scene.watch_of(lead.series));
        let usual = series.reference(self.first, watch).iter();
        let points: Vec<Point> = usual.chain(series.since(self.first)).copied().collect();
        let oldest =
            self.first.saturating_sub(EARLIEST_ONSET).max(series.fresh_from).max(scene.calm_since);
        // A session that is in breach by itself is not before the change.
        let is_in_breach = lead.breaches.first()?.sigmas > watch.threshold;
        let latest = if is_in_breach { self.first } else { self.flagged };
        changes::onset(&points, &lead.baseline, oldest..=latest)
    }

    /// A member's points after it fired and up to `last`. After a switch, only those on the new model count.
    fn later<'a>(&self, member: &Member, last: usize, scene: &Scene<'a>) -> Vec<&'a Point> {
        let is_of_switch = DETECTORS[self.detector].name == SWITCH.name;
        let counts = |point: &&Point| {
            point.index <= last
                && (!is_of_switch || scene.trail.circumstances(point.index).model == self.model)
        };
        scene.series[member.series].since(self.flagged + 1).filter(counts).collect()
    }

    /// A member's mean score since it fired, once three sessions give one.
    fn lasting_score(&self, member: &Member, last: usize, scene: &Scene<'_>) -> Option<f64> {
        let later = self.later(member, last, scene);
        let score = |point: &&Point| baseline::sign(member.side) * member.baseline.score(point).z;
        let is_flag = scene.watch_of(member.series).metric.shape == Shape::Flag;
        (later.len() >= 3 && !is_flag).then(|| stats::mean(later.iter().map(score)))
    }

    /// A member's usual value in the episode, or in as much of it as its series still holds.
    fn level(&self, member: &Member, last: usize, scene: &Scene<'_>) -> f64 {
        let kept = scene.series[member.series].since(self.first);
        let mut points: Vec<&Point> = kept.filter(|it| member.tested.contains(&it.index)).collect();
        points.extend(self.later(member, last, scene));
        if points.is_empty() {
            return member.observed;
        }
        baseline::centre(points, scene.watch_of(member.series))
    }

    pub fn episode(&self, state: State, last: usize, scene: &Scene<'_>) -> Episode {
        let lasting = |member: &Member| self.lasting_score(member, last, scene);
        let strongest = self.members.iter().filter_map(lasting).fold(f64::MIN, f64::max);
        let evidence = |member: &Member| {
            // One of several metrics may have been off only by chance when they fired together.
            let is_passing = lasting(member).is_some_and(|z| z < LASTING && z < strongest);
            let watch = scene.watch_of(member.series);
            let since: Vec<&Point> = scene.series[member.series].since(self.flagged + 1).collect();
            let latest = since[since.len().saturating_sub(watch.run_length)..].iter().copied();
            Evidence {
                metric: watch.metric.name.to_owned(),
                direction: member.side,
                state: if is_passing { State::Recovered } else { state },
                per_tool_call: watch.per_tool_call(),
                baseline: member.centre,
                limit: member.baseline.limit(member.side, watch),
                baseline_sessions: member.baseline.sessions,
                observed: if is_passing {
                    member.observed
                } else {
                    self.level(member, last, scene)
                },
                breaches: member.breaches.clone(),
                latest: observe(latest, &member.baseline, member.side, watch, scene.trail),
                explained_by: self.explained_by,
            }
        };
        let of_tool = |shift: &ToolShift| {
            let observed = f64::from(shift.is_called);
            let observe = |index: &usize| Observation {
                session: scene.trail.at(*index).id.clone(),
                value: observed,
                sigmas: 0.0,
            };
            Evidence {
                metric: format!("{TOOL_USE}{}", shift.tool),
                direction: if shift.is_called { Direction::Rise } else { Direction::Fall },
                state,
                per_tool_call: false,
                baseline: shift.usual,
                limit: None,
                baseline_sessions: shift.usual_sessions,
                observed,
                breaches: shift.tested.iter().map(observe).collect(),
                latest: Vec::new(),
                explained_by: None,
            }
        };
        Episode {
            open: self.clone(),
            last: last.max(self.flagged),
            seen_until: scene.now,
            state,
            evidence: self
                .members
                .iter()
                .map(evidence)
                .chain(self.tool.iter().map(of_tool))
                .collect(),
        }
    }
}

pub(crate) fn observe<'a>(
    points: impl Iterator<Item = &'a Point>,
    baseline: &Baseline,
    side: Direction,
    watch: &Watch,
    trail: &Trail,
) -> Vec<Observation> {
    let observe = |point: &Point| Observation {
        session: trail.at(point.index).id.clone(),
        value: point.value,
        sigmas: baseline.sigmas(point, side, watch),
    };
    points.map(observe).collect()
}

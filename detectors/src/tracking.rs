//! Opens an episode from an alarm, revises its onset, and gathers its evidence.

use driftgate_analysis::metrics::{Shape, TOOL_USE};
use driftgate_model::finding::{Direction, Evidence, Factor, Observation, Severity, State};

use crate::baseline::{self, Baseline};
use crate::drift::{Alarm, DETECTORS, SWITCH, Snapshot, Suspect};
use crate::episode::{Episode, Member, OpenEpisode};
use crate::session_window::SessionWindow;
use crate::tool_use::ToolShift;
use crate::watch::{Point, Watch};
use crate::{causes, changes, stats};

/// For how many sessions after an episode fired its onset and causes are still revised.
const ONSET_REVISION_SESSIONS: usize = 8;

/// A metric's deviation has lasted if its mean since the episode fired is at least this many σ.
const MIN_LASTING_SIGMAS: f64 = 0.5;

/// An episode's onset may be placed at most this many sessions before the first session of its alarm.
pub(crate) const MAX_ONSET_LOOKBACK: usize = 24;

impl OpenEpisode {
    /// Opens an episode. If the work explains the alarm, the episode only warns.
    pub fn new(
        detector: usize,
        alarm: Alarm,
        explained_by: Option<Factor>,
        snapshot: &Snapshot<'_>,
    ) -> Self {
        let member = |Suspect { series, side, baseline, reference, tested }: Suspect| {
            let watch = snapshot.watch_of(series);
            let scores = tested.iter().map(|point| baseline::sign(side) * baseline.score(point).z);
            let [usual, models] = [&reference, &tested]
                .map(|it| snapshot.session_window.models(it.iter().map(|point| point.index)));
            Member {
                new_model: causes::by_share(&usual, &models),
                centre: baseline::centre(&reference, watch),
                level: stats::mean(scores),
                observed: baseline::centre(&tested, watch),
                breaches: observe(tested.iter(), &baseline, side, watch, snapshot.session_window),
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
            is_separate: alarm.is_separate,
            first: alarm.first,
            flagged: snapshot.now,
            likely_start: alarm.first,
            causes: Vec::new(),
            model: snapshot.session_window.circumstances(snapshot.now).model,
            members: alarm.suspects.into_iter().map(member).collect(),
            tool: alarm.tool,
        }
    }

    /// Whether this episode already reports what the detector's alarm would.
    pub fn covers(&self, detector: usize, alarm: &Alarm) -> bool {
        let is_suspect =
            |member: &Member| alarm.suspects.iter().any(|it| it.series == member.series);
        let shares = self.members.iter().any(is_suspect);
        if let Some(shift) = &alarm.tool {
            self.tool.as_ref().is_some_and(|own| own.tool == shift.tool)
        } else if alarm.is_separate {
            shares
                && self.is_separate
                && self.first.abs_diff(alarm.first) <= changes::SAME_CHANGE_DISTANCE
        } else if self.detector == detector {
            shares || alarm.suspects.len() > 1
        } else {
            shares && DETECTORS[detector].defers && self.detector < detector
        }
    }

    /// Estimates the onset and its causes again, during the first sessions after the episode fired.
    pub fn revise_onset(&mut self, snapshot: &Snapshot<'_>) {
        if snapshot.now - self.flagged > ONSET_REVISION_SESSIONS {
            return;
        }
        if let Some(shift) = &self.tool {
            self.causes = snapshot.session_window.causes(self.first, &shift.tested);
        } else if let Some(lead) = self.members.iter().max_by(|a, b| a.level.total_cmp(&b.level)) {
            if !DETECTORS[self.detector].finds_onset {
                self.likely_start = self.best_start(lead, snapshot).unwrap_or(self.first);
            }
            self.causes = snapshot.session_window.causes(self.onset(), &lead.tested);
            self.causes.extend(lead.new_model.iter().cloned());
        }
        causes::rank(&mut self.causes);
    }

    fn best_start(&self, lead: &Member, snapshot: &Snapshot<'_>) -> Option<usize> {
        let series = &snapshot.series[lead.series];
        let watch = snapshot.watch_of(lead.series);
        let usual = series.reference(self.first, watch).iter();
        let points: Vec<Point> = usual.chain(series.since(self.first)).copied().collect();
        let oldest = self
            .first
            .saturating_sub(MAX_ONSET_LOOKBACK)
            .max(series.unhandled_from)
            .max(snapshot.calm_since);
        // If the first tested session is itself in breach, the change cannot have begun after it.
        let is_in_breach = lead.breaches.first()?.sigmas > watch.threshold;
        let latest = if is_in_breach { self.first } else { self.flagged };
        changes::onset(&points, &lead.baseline, oldest..=latest)
    }

    /// A metric's points after the episode fired, up to `last`. In a `switch` episode, only those
    /// on the new model count.
    fn later<'a>(&self, member: &Member, last: usize, snapshot: &Snapshot<'a>) -> Vec<&'a Point> {
        let is_of_switch = DETECTORS[self.detector].name == SWITCH.name;
        let counts = |point: &&Point| {
            point.index <= last
                && (!is_of_switch
                    || snapshot.session_window.circumstances(point.index).model == self.model)
        };
        snapshot.series[member.series].since(self.flagged + 1).filter(counts).collect()
    }

    /// A metric's mean z-score since the episode fired. It is `None` for a 0-or-1 metric, or with under three sessions.
    fn lasting_score(&self, member: &Member, last: usize, snapshot: &Snapshot<'_>) -> Option<f64> {
        let later = self.later(member, last, snapshot);
        let score = |point: &&Point| baseline::sign(member.side) * member.baseline.score(point).z;
        let is_flag = snapshot.watch_of(member.series).metric.shape == Shape::Flag;
        (later.len() >= 3 && !is_flag).then(|| stats::mean(later.iter().map(score)))
    }

    /// A metric's typical value during the episode, from those points that its series still holds.
    fn level(&self, member: &Member, last: usize, snapshot: &Snapshot<'_>) -> f64 {
        let kept = snapshot.series[member.series].since(self.first);
        let mut points: Vec<&Point> = kept.filter(|it| member.tested.contains(&it.index)).collect();
        points.extend(self.later(member, last, snapshot));
        if points.is_empty() {
            return member.observed;
        }
        baseline::centre(points, snapshot.watch_of(member.series))
    }

    /// The episode with its evidence, as of the session `last`.
    pub fn episode(&self, state: State, last: usize, snapshot: &Snapshot<'_>) -> Episode {
        let lasting = |member: &Member| self.lasting_score(member, last, snapshot);
        let strongest = self.members.iter().filter_map(lasting).fold(f64::MIN, f64::max);
        let evidence = |member: &Member| {
            // When several metrics fired together, one may have been off only by chance. Report that one as recovered.
            let was_transient =
                lasting(member).is_some_and(|z| z < MIN_LASTING_SIGMAS && z < strongest);
            let watch = snapshot.watch_of(member.series);
            let since: Vec<&Point> =
                snapshot.series[member.series].since(self.flagged + 1).collect();
            let latest = since[since.len().saturating_sub(watch.run_length)..].iter().copied();
            Evidence {
                metric: watch.metric.name.to_owned(),
                direction: member.side,
                state: if was_transient { State::Recovered } else { state },
                per_tool_call: watch.per_tool_call(),
                baseline: member.centre,
                limit: member.baseline.limit(member.side, watch),
                baseline_sessions: member.baseline.sessions,
                observed: if was_transient {
                    member.observed
                } else {
                    self.level(member, last, snapshot)
                },
                breaches: member.breaches.clone(),
                latest: observe(
                    latest,
                    &member.baseline,
                    member.side,
                    watch,
                    snapshot.session_window,
                ),
                explained_by: self.explained_by,
            }
        };
        let of_tool = |shift: &ToolShift| {
            let observed = f64::from(shift.is_called);
            let observe = |index: &usize| Observation {
                session: snapshot.session_window.at(*index).id.clone(),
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
            seen_until: snapshot.now,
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

/// Each point with its session's id and its distance from the baseline.
pub(crate) fn observe<'a>(
    points: impl Iterator<Item = &'a Point>,
    baseline: &Baseline,
    side: Direction,
    watch: &Watch,
    session_window: &SessionWindow,
) -> Vec<Observation> {
    let observe = |point: &Point| Observation {
        session: session_window.at(point.index).id.clone(),
        value: point.value,
        sigmas: baseline.sigmas(point, side, watch),
    };
    points.map(observe).collect()
}

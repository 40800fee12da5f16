//! Episodes, in which metrics are off, and how those that overlap become one finding.

use driftgate_analysis::metrics;
use driftgate_model::Digest;
use driftgate_model::finding::{
    Cause, Cohort, Direction, Evidence, Finding, Observation, Severity, State,
};
use serde::{Deserialize, Serialize};

use crate::baseline::{self, Baseline};
use crate::drift::{Alarm, DETECTORS, Scene, Suspect};
use crate::trail::Trail;
use crate::watch::{Point, Watch};
use crate::{changes, stats};

/// For how many sessions after it fired an episode goes on learning where it began.
const YOUNG: usize = 8;

/// An episode in progress, with its baselines frozen as they were when it fired. The numbers are places in the history.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Open {
    /// Its place in the registry.
    pub detector: usize,
    pub severity: Severity,
    pub first: usize,
    pub flagged: usize,
    /// Where the change most likely began, which may be before it was plain to see.
    onset: (usize, String),
    causes: Vec<Cause>,
    pub members: Vec<Member>,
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
    breaches: Vec<Observation>,
}

/// An episode as it stands, or as it ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Episode {
    pub open: Open,
    pub last: usize,
    state: State,
    evidence: Vec<Evidence>,
}

impl Open {
    pub fn new(
        detector: usize,
        Alarm { severity, first, suspects }: Alarm,
        scene: &Scene<'_>,
        trail: &Trail,
    ) -> Self {
        let member = |Suspect { series: at, side, baseline }| {
            let (series, watch) = (&scene.series[at], scene.watch_of(at));
            Member {
                centre: baseline::centre(series.reference(first, watch), watch),
                level: stats::mean(
                    series.since(first).map(|point| baseline::sign(side) * baseline.score(point).z),
                ),
                observed: baseline::centre(series.since(first), watch),
                breaches: observe(series.since(first), &baseline, side, watch, trail),
                series: at,
                side,
                baseline,
            }
        };
        let members = suspects.into_iter().map(member).collect();
        Self {
            detector,
            severity,
            first,
            flagged: scene.now,
            onset: (first, String::new()),
            causes: Vec::new(),
            members,
        }
    }

    /// Places the onset anew while the episode is young. An `earlier` one that began close by, or blocks on the same metric, gives its own.
    pub fn place_onset(&mut self, earlier: &[Self], scene: &Scene<'_>, trail: &mut Trail) {
        let lead = self.members.iter().max_by(|a, b| a.level.total_cmp(&b.level));
        let Some(lead) = lead.filter(|_| scene.now - self.flagged <= YOUNG) else { return };
        let (series, watch) = (&scene.series[lead.series], scene.watch_of(lead.series));
        let points: Vec<Point> = series
            .reference(self.first, watch)
            .iter()
            .chain(series.since(self.first))
            .copied()
            .collect();
        let oldest = series.fresh_from.max(self.first.saturating_sub(crate::series::RECENT));
        // A session that is in breach by itself is not before the change.
        let latest =
            if lead.breaches[0].sigmas > watch.threshold { self.first } else { self.flagged };
        let own = changes::onset(&points, &lead.baseline, oldest..=latest).unwrap_or(self.first);
        let same = earlier.iter().find(|other| {
            let shares = other
                .members
                .iter()
                .any(|theirs| self.members.iter().any(|ours| ours.series == theirs.series));
            other.severity >= self.severity
                && (other.onset.0.abs_diff(own) <= changes::TOGETHER
                    || (shares && other.severity == Severity::Block))
        });
        (self.onset, self.causes) = match same {
            Some(other) => (other.onset.clone(), other.causes.clone()),
            None => ((own, trail.at(own).id.clone()), trail.causes(own)),
        };
    }

    /// The first session that is at the new level, as far as one can be sure.
    pub fn surely_since(&self) -> usize {
        self.first.max(self.onset.0)
    }

    pub fn episode(&self, state: State, last: usize, scene: &Scene<'_>, trail: &Trail) -> Episode {
        let evidence = |member: &Member| {
            let watch = scene.watch_of(member.series);
            let since: Vec<&Point> = scene.series[member.series].since(self.flagged + 1).collect();
            let latest = since[since.len().saturating_sub(watch.run_length)..].iter().copied();
            Evidence {
                metric: watch.metric.name.to_owned(),
                direction: member.side,
                state,
                per_tool_call: watch.per_tool_call(),
                baseline: member.centre,
                limit: member.baseline.limit(member.side, watch),
                baseline_sessions: member.baseline.sessions,
                observed: member.observed,
                breaches: member.breaches.clone(),
                latest: observe(latest, &member.baseline, member.side, watch, trail),
            }
        };
        Episode {
            open: self.clone(),
            last: last.max(self.flagged),
            state,
            evidence: self.members.iter().map(evidence).collect(),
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

/// One incident is one finding for each detector.
pub(crate) fn findings(mut episodes: Vec<Episode>, cohort: &Cohort, trail: &Trail) -> Vec<Finding> {
    // Those that block come first, so that a warning can join them but never prolong them.
    episodes.sort_by_key(|Episode { open, .. }| {
        (open.detector, open.severity == Severity::Warn, open.first, open.flagged)
    });
    let mut incidents: Vec<Vec<Episode>> = Vec::new();
    for episode in episodes {
        match incidents.iter_mut().rfind(|incident| belongs(&episode, incident)) {
            Some(incident) => incident.push(episode),
            None => incidents.push(vec![episode]),
        }
    }
    incidents.iter().map(|incident| finding(incident, cohort, trail)).collect()
}

fn belongs(episode: &Episode, incident: &[Episode]) -> bool {
    let (lead, last) =
        (&incident[0].open, incident.iter().map(|other| other.last).max().unwrap_or_default());
    let outlives = episode.state == State::Active && state(incident) != State::Active;
    episode.open.detector == lead.detector
        && if episode.open.severity == lead.severity {
            episode.open.first <= last
        } else {
            (lead.first..=last).contains(&episode.open.flagged) && !outlives
        }
}

fn state(incident: &[Episode]) -> State {
    leading(incident).map(|episode| episode.state).min().unwrap_or(State::Recovered)
}

/// The episodes that give the incident its severity.
fn leading(incident: &[Episode]) -> impl Iterator<Item = &Episode> {
    incident.iter().filter(|episode| episode.open.severity == incident[0].open.severity)
}

fn finding(incident: &[Episode], cohort: &Cohort, trail: &Trail) -> Finding {
    let lead = &incident[0].open;
    let flagged =
        trail.at(leading(incident).map(|episode| episode.open.flagged).min().unwrap_or(lead.first));
    let sessions = || {
        trail.range(
            lead.first,
            leading(incident).map(|episode| episode.last).max().unwrap_or(lead.first),
        )
    };

    // A metric that recovers and relapses within one incident is shown as it last fired.
    let mut evidence: Vec<Evidence> = Vec::new();
    for newer in incident.iter().flat_map(|episode| episode.evidence.iter().cloned()) {
        match evidence.iter_mut().find(|known| known.metric == newer.metric) {
            Some(known) if known.state == State::Active && newer.state != State::Active => {}
            Some(known) => *known = newer,
            None => evidence.push(newer),
        }
    }
    let detector = DETECTORS[lead.detector].name;
    let id =
        Digest::of(detector).and(&cohort.agent).and(&flagged.id).and(lead.severity.to_string());
    Finding {
        id: id.to_string()[..12].to_owned(),
        detector: detector.to_owned(),
        severity: lead.severity,
        state: state(incident),
        cohort: cohort.clone(),
        metrics: evidence.iter().map(|evidence| evidence.metric.clone()).collect(),
        flagged_session: flagged.id.clone(),
        sessions: sessions().map(|session| session.id.clone()).collect(),
        started_at: trail.at(lead.first).started_at,
        last_seen_at: sessions().map(|session| session.ended_at).max().unwrap_or_default(),
        onset_session: lead.onset.1.clone(),
        causes: lead.causes.clone(),
        message: evidence.iter().map(describe).collect::<Vec<_>>().join("; "),
        evidence,
        ruling: None,
    }
}

fn describe(evidence: &Evidence) -> String {
    let verb = if evidence.direction == Direction::Fall { "fell" } else { "rose" };
    let write = |value| metrics::format_judged(&evidence.metric, value);
    format!(
        "{} {verb} from {} to {}",
        evidence.metric,
        write(evidence.baseline),
        write(evidence.observed)
    )
}

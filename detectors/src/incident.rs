//! Joins metrics that are off at the same time, so that one incident is one finding.

use driftgate_analysis::metrics;
use driftgate_model::Digest;
use driftgate_model::finding::{Direction, Evidence, Finding, Severity, State};

use crate::History;

/// A stretch of a history in which one metric was off. The numbers are places in that history.
#[derive(Debug, Clone)]
pub(crate) struct Episode {
    pub severity: Severity,
    pub first: usize,
    pub flagged: usize,
    pub last: usize,
    pub evidence: Evidence,
}

pub(crate) fn findings(
    detector: &'static str,
    mut episodes: Vec<Episode>,
    history: &History<'_>,
) -> Vec<Finding> {
    // Those that block come first, so that a warning can join them but never prolong them.
    episodes.sort_by_key(|episode| {
        (episode.severity == Severity::Warn, episode.first, episode.flagged)
    });
    let mut incidents: Vec<Vec<Episode>> = Vec::new();
    for episode in episodes {
        match incidents.iter_mut().rfind(|incident| belongs(&episode, incident)) {
            Some(incident) => incident.push(episode),
            None => incidents.push(vec![episode]),
        }
    }
    incidents.into_iter().map(|incident| finding(detector, incident, history)).collect()
}

fn belongs(episode: &Episode, incident: &[Episode]) -> bool {
    let (first, last) =
        (incident[0].first, incident.iter().map(|other| other.last).max().unwrap_or_default());
    if episode.severity == incident[0].severity {
        return episode.first <= last;
    }
    let outlives = episode.evidence.state == State::Active && state(incident) != State::Active;
    (first..=last).contains(&episode.flagged) && !outlives
}

fn state(incident: &[Episode]) -> State {
    leading(incident).map(|episode| episode.evidence.state).min().unwrap_or(State::Recovered)
}

/// The episodes that give the incident its severity.
fn leading(incident: &[Episode]) -> impl Iterator<Item = &Episode> {
    incident.iter().filter(|episode| episode.severity == incident[0].severity)
}

fn finding(detector: &'static str, incident: Vec<Episode>, history: &History<'_>) -> Finding {
    let (first, severity, state) = (incident[0].first, incident[0].severity, state(&incident));
    let flagged =
        history.judged[leading(&incident).map(|episode| episode.flagged).min().unwrap_or(first)];
    let sessions = &history.judged
        [first..=leading(&incident).map(|episode| episode.last).max().unwrap_or(first)];

    // A metric that recovers and relapses within one incident is shown as it last fired.
    let mut evidence: Vec<Evidence> = Vec::new();
    for episode in incident {
        match evidence.iter_mut().find(|known| known.metric == episode.evidence.metric) {
            Some(known)
                if known.state == State::Active && episode.evidence.state != State::Active => {}
            Some(known) => *known = episode.evidence,
            None => evidence.push(episode.evidence),
        }
    }
    let id =
        Digest::of(detector).and(&flagged.key.agent).and(&flagged.key.id).and(severity.to_string());
    Finding {
        id: id.to_string()[..12].to_owned(),
        detector: detector.to_owned(),
        severity,
        state,
        cohort: history.cohort.clone(),
        metrics: evidence.iter().map(|evidence| evidence.metric.clone()).collect(),
        flagged_session: flagged.key.id.clone(),
        sessions: sessions.iter().map(|session| session.key.id.clone()).collect(),
        started_at: sessions[0].started_at,
        last_seen_at: sessions.iter().map(|session| session.ended_at).max().unwrap_or_default(),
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

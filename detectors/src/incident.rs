//! Joins the episodes that overlap, whichever detectors saw them, into one finding.

use driftgate_analysis::metrics;
use driftgate_model::Digest;
use driftgate_model::finding::{Cause, Cohort, Direction, Evidence, Finding, Severity, State};

use crate::changes::SAME_CHANGE_DISTANCE;
use crate::drift::DETECTORS;
use crate::episode::Episode;
use crate::session_window::SessionWindow;

/// Overlapping episodes in the order in which they fired, with the blocking ones first. The first
/// one leads.
struct Incident(Vec<Episode>);

pub(crate) fn findings(
    mut episodes: Vec<Episode>,
    cohort: &Cohort,
    session_window: &SessionWindow,
) -> Vec<Finding> {
    // Sort blocking episodes first, so that a warning can join a blocking incident but never prolong it.
    episodes.sort_by_key(|Episode { open, .. }| {
        (open.severity == Severity::Warn, open.flagged, !open.is_separate, open.detector)
    });
    let mut incidents: Vec<Incident> = Vec::new();
    for episode in episodes {
        let hosts = incidents.iter_mut().filter(|incident| incident.takes(&episode));
        match hosts.max_by_key(|incident| incident.0[0].open.severity) {
            Some(incident) => incident.0.push(episode),
            None => incidents.push(Incident(vec![episode])),
        }
    }
    incidents.iter().map(|incident| incident.finding(cohort, session_window)).collect()
}

impl Incident {
    /// Whether the episode belongs to this incident.
    fn takes(&self, episode: &Episode) -> bool {
        let (lead, open) = (&self.0[0].open, &episode.open);
        let outlives = episode.state == State::Active && self.state() != State::Active;
        if open.is_separate
            && !(lead.is_separate && lead.first.abs_diff(open.first) <= SAME_CHANGE_DISTANCE)
        {
            false
        } else if open.severity == lead.severity {
            open.first <= self.last()
        } else {
            (self.onset()..=self.last()).contains(&open.flagged) && !outlives
        }
    }

    /// The episodes that have the incident's own severity, which is that of the first.
    fn leading(&self) -> impl Iterator<Item = &Episode> {
        self.0.iter().filter(|episode| episode.open.severity == self.0[0].open.severity)
    }

    fn state(&self) -> State {
        self.leading().map(|episode| episode.state).min().unwrap_or(State::Recovered)
    }

    fn onset(&self) -> usize {
        self.leading().map(|episode| episode.open.onset()).min().unwrap_or_default()
    }

    fn last(&self) -> usize {
        self.leading().map(|episode| episode.last).max().unwrap_or_default()
    }

    /// The causes of the earliest episode that has any, among those that had begun when the
    /// incident was flagged.
    fn causes(&self) -> Vec<Cause> {
        let early = self.leading().map(|episode| &episode.open);
        let early = early.filter(|open| open.onset() <= self.0[0].open.flagged);
        let named = early.filter(|open| !open.causes.is_empty()).min_by_key(|open| open.onset());
        let Some(open) = named else { return Vec::new() };
        let lag = (open.onset() - self.onset()) as i64;
        let from_onset = |cause: &Cause| Cause {
            sessions_from_onset: cause.sessions_from_onset + lag,
            ..cause.clone()
        };
        open.causes.iter().map(from_onset).collect()
    }

    /// One piece of evidence for each metric: the first, unless a later one shows a relapse or an
    /// explanation.
    fn evidence(&self) -> Vec<Evidence> {
        let mut all: Vec<(Severity, &Evidence)> = Vec::new();
        for Episode { open, evidence, .. } in &self.0 {
            for newer in evidence {
                match all.iter_mut().find(|(_, known)| known.metric == newer.metric) {
                    Some((severity, known)) => {
                        let is_relapse =
                            known.state != State::Active && newer.state == State::Active;
                        let says_why = known.explained_by.is_none() && newer.explained_by.is_some();
                        if (is_relapse || says_why) && open.severity == *severity {
                            *known = newer;
                        }
                    }
                    None => all.push((open.severity, newer)),
                }
            }
        }
        all.into_iter().map(|(_, evidence)| evidence.clone()).collect()
    }

    fn finding(&self, cohort: &Cohort, session_window: &SessionWindow) -> Finding {
        let lead = &self.0[0].open;
        let flagged = &session_window.at(lead.flagged).id;
        let onset = session_window.at(self.onset());
        let sessions = || session_window.range(self.onset(), self.last());
        let mut detectors: Vec<String> = Vec::new();
        for name in self.0.iter().map(|episode| DETECTORS[episode.open.detector].name) {
            if detectors.iter().all(|known| known != name) {
                detectors.push(name.to_owned());
            }
        }
        let detector = DETECTORS[lead.detector].name;
        let id =
            Digest::of(detector).and(&cohort.agent).and(flagged).and(lead.severity.to_string());
        let evidence = self.evidence();
        let is_current =
            |it: &&Evidence| it.state == State::Active || self.state() != State::Active;
        let seen_until = self.leading().map(|episode| episode.seen_until).max();
        let ended = if self.state() == State::Active { None } else { seen_until };
        Finding {
            id: id.to_string()[..12].to_owned(),
            detector: detector.to_owned(),
            detectors,
            severity: lead.severity,
            state: self.state(),
            cohort: cohort.clone(),
            metrics: evidence.iter().map(|evidence| evidence.metric.clone()).collect(),
            flagged_session: flagged.clone(),
            sessions: sessions().map(|session| session.id.clone()).collect(),
            started_at: onset.started_at,
            last_seen_at: sessions().map(|session| session.ended_at).max().unwrap_or_default(),
            onset_session: onset.id.clone(),
            ended_session: ended.map(|at| session_window.at(at).id.clone()),
            causes: self.causes(),
            message: evidence
                .iter()
                .filter(is_current)
                .map(describe)
                .collect::<Vec<_>>()
                .join("; "),
            evidence,
            ruling: None,
            explanation: None,
        }
    }
}

fn describe(evidence: &Evidence) -> String {
    let verb = if evidence.direction == Direction::Fall { "fell" } else { "rose" };
    let [usual, now] = [evidence.baseline, evidence.observed]
        .map(|value| metrics::format_judged(&evidence.metric, value));
    let why = evidence.explained_by.map(|factor| format!(" ({factor})")).unwrap_or_default();
    format!("{} {verb} from {usual} to {now}{why}", evidence.metric)
}

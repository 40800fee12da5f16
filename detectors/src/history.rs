//! Sorts sessions into cohorts, and picks those that are ready to be judged.

use std::collections::BTreeMap;
use std::time::Duration;

use driftgate_model::finding::Cohort;
use driftgate_model::{Session, Time};
use statrs::statistics::{Data, Median};

use crate::CohortSettings;

/// One cohort's sessions, each list in the order in which they started.
#[derive(Debug)]
pub struct History<'a> {
    pub cohort: Cohort,
    pub judged: Vec<&'a Session>,
    /// Neither finished nor idle for long enough.
    pub running: Vec<&'a Session>,
    /// With fewer than `min_tool_calls`.
    pub too_small: Vec<&'a Session>,
    pub min_tool_calls: f64,
}

impl<'a> History<'a> {
    pub fn sessions(&self) -> impl Iterator<Item = &'a Session> {
        self.judged.iter().chain(&self.running).chain(&self.too_small).copied()
    }

    pub fn last_active_at(&self) -> Time {
        self.sessions().map(|session| session.ended_at).max().unwrap_or_default()
    }
}

impl CohortSettings {
    pub fn is_over(&self, session: &Session, now: Time) -> bool {
        session.finished
            || now.since(session.ended_at) >= Duration::from_secs(60 * u64::from(self.idle_minutes))
    }

    pub fn cohort_of(&self, session: &Session) -> Cohort {
        let labels = self
            .labels
            .iter()
            .filter_map(|key| Some((key.clone(), session.labels.get(key)?.clone())));
        Cohort {
            agent: session.key.agent.clone(),
            project: session.project.clone(),
            labels: labels.collect(),
        }
    }
}

/// `sessions` must be in the order in which they started.
pub fn histories<'a>(
    sessions: &'a [Session],
    settings: &CohortSettings,
    now: Time,
) -> Vec<History<'a>> {
    let mut cohorts: BTreeMap<Cohort, Vec<&Session>> = BTreeMap::new();
    for session in sessions {
        cohorts.entry(settings.cohort_of(session)).or_default().push(session);
    }
    let history = |(cohort, sessions): (Cohort, Vec<&'a Session>)| {
        let (over, running): (Vec<_>, Vec<_>) =
            sessions.into_iter().partition(|session| settings.is_over(session, now));
        let median =
            Data::new(over.iter().map(|session| session.tool_calls()).collect::<Vec<_>>()).median();
        // With no session the median is NaN, which `min` passes over.
        let min_tool_calls = f64::from(settings.min_tool_calls).min(median / 2.0).ceil();
        let (judged, too_small) =
            over.into_iter().partition(|session| session.tool_calls() >= min_tool_calls);
        History { cohort, judged, running, too_small, min_tool_calls }
    };
    cohorts.into_iter().map(history).collect()
}

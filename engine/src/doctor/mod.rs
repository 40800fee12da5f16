//! Says which sources were seen, which metrics they leave unknown or short, and what would supply those.

mod formats;
mod remedies;

use std::collections::BTreeMap;

use driftgate_analysis::project::overlap::{self, Suggestion};
use driftgate_model::batch::{Source, SourceActivity};
use driftgate_model::{Gap, Session};
use serde::Serialize;

pub use self::formats::{FormatChange, has_unknown_logs};
use crate::gate::failures::{self, Failures};
use crate::{Engine, Filter, Result};

/// Only the newest sessions count, so that a setting which has been fixed stops being reported.
const RECENT_SESSIONS: usize = 10;

#[derive(Debug, Serialize)]
pub struct Report {
    pub agents: Vec<AgentReport>,
    pub format_changes: Vec<FormatChange>,
    pub gate_failures: Option<Failures>,
    /// Projects that are likely one, and that the config says nothing of.
    pub suggested_aliases: Vec<Suggestion>,
}

#[derive(Debug, Serialize)]
pub struct AgentReport {
    pub agent: String,
    pub routes: Vec<SourceActivity>,
    /// One for each combination of sources that its sessions came from.
    pub coverage: Vec<Coverage>,
    /// What to do, if records arrive and no session comes of them.
    pub remedy: Option<&'static str>,
}

#[derive(Debug, Serialize)]
pub struct Coverage {
    pub sources: Vec<Source>,
    pub dialect: Option<String>,
    pub sessions: usize,
    /// How many of the newest the gaps were looked for in.
    pub examined: usize,
    pub gaps: Vec<GapReport>,
}

#[derive(Debug, Serialize)]
pub struct GapReport {
    pub metrics: Vec<String>,
    pub reason: String,
    /// How many of the examined sessions have the gap.
    pub sessions: usize,
    /// `None` if no setting supplies them.
    pub remedy: Option<String>,
}

impl Engine {
    pub fn doctor(&mut self) -> Result<Report> {
        let sessions = self.sessions(&Filter::default())?;
        let mut agents: BTreeMap<String, Vec<SourceActivity>> = BTreeMap::new();
        for sighting in self.store.source_activity()? {
            agents.entry(sighting.agent.clone()).or_default().push(sighting);
        }
        let mut kinds = BTreeMap::<_, Vec<&Session>>::new();
        for session in &sessions {
            agents.entry(session.key.agent.clone()).or_default();
            kinds
                .entry((&session.key.agent, &session.sources, &session.dialect))
                .or_default()
                .push(session);
        }
        let report = |(agent, routes): (String, Vec<SourceActivity>)| {
            let own = kinds.iter().filter(|((name, ..), _)| **name == agent);
            let coverage: Vec<Coverage> = own.map(|(_, sessions)| coverage(sessions)).collect();
            let remedy =
                coverage.is_empty().then(|| remedies::for_no_sessions(&agent, &routes)).flatten();
            AgentReport { agent, routes, coverage, remedy }
        };
        let gate_failures = self.location.as_ref().and_then(failures::summary);
        let agents = agents.into_iter().map(report).collect();
        let mut suggested_aliases = overlap::suggestions(&sessions);
        suggested_aliases
            .retain(|suggestion| self.config.aliases.of(&suggestion.project).is_none());
        Ok(Report {
            agents,
            format_changes: self.format_changes()?,
            gate_failures,
            suggested_aliases,
        })
    }
}

/// `sessions` are alike in agent, sources and dialect, and there is at least one.
fn coverage(sessions: &[&Session]) -> Coverage {
    let (recent, any) = (&sessions[sessions.len().saturating_sub(RECENT_SESSIONS)..], sessions[0]);
    // These say something about the session or the user, and nothing about the source.
    let is_telling = |gap: &&Gap| {
        !matches!(gap, Gap::NoTaskLabel | Gap::NoOutcome | Gap::NoMessage | Gap::NoTimes)
    };
    let mut counts: BTreeMap<(usize, &str, &Gap), usize> = BTreeMap::new();
    for (place, (metric, reading)) in
        recent.iter().flat_map(|session| session.readings.0.iter().enumerate())
    {
        let gap = reading.as_ref().map_or_else(Some, |measure| measure.shortfall.as_ref());
        if let Some(gap) = gap.filter(is_telling) {
            *counts.entry((place, metric, gap)).or_default() += 1;
        }
    }
    let mut gaps: Vec<GapReport> = Vec::new();
    for ((_, metric, gap), count) in counts {
        let (reason, remedy) = (gap.to_string(), remedies::for_gap(any, metric, gap));
        match gaps.iter_mut().find(|known| (&known.reason, &known.remedy) == (&reason, &remedy)) {
            Some(known) => {
                known.metrics.push(metric.to_owned());
                known.sessions = known.sessions.max(count);
            }
            None => gaps.push(GapReport {
                metrics: vec![metric.to_owned()],
                reason,
                sessions: count,
                remedy,
            }),
        }
    }
    let unplaced = recent.iter().filter(|session| session.project.is_none()).count();
    gaps.extend((unplaced > 0 && any.sources.contains(&Source::Otlp)).then(|| GapReport {
        metrics: vec!["project".to_owned()],
        reason: "the source names no folder, so all of its projects share one baseline".to_owned(),
        sessions: unplaced,
        remedy: Some("set OTEL_RESOURCE_ATTRIBUTES=driftgate.project=NAME".to_owned()),
    }));
    Coverage {
        sources: any.sources.clone(),
        dialect: any.dialect.clone(),
        sessions: sessions.len(),
        examined: recent.len(),
        gaps,
    }
}

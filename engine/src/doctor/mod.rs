//! Reports which sources were seen, which metrics they leave unknown or undercounted, and how to fix that.

mod formats;
mod remedies;

use crate::query;
use driftgate_config::Config;
use driftgate_store::Store;
use std::collections::BTreeMap;

use driftgate_analysis::project::overlap;
use driftgate_api::doctor::{AgentReport, DoctorReport, GapReport, SourceCoverage};
use driftgate_model::batch::{Source, SourceActivity};
use driftgate_model::{Gap, Session};

pub use self::formats::has_unknown_logs;
use crate::error::Result;
use crate::failures;
use crate::location::Location;
use driftgate_api::Filter;

/// Only the newest sessions count, so that a setting which has been fixed stops being reported.
const RECENT_SESSIONS: usize = 10;

pub fn doctor(store: &dyn Store, config: &Config, location: &Location) -> Result<DoctorReport> {
    let sessions = query::sessions(store, config, &Filter::default())?;
    let mut agents: BTreeMap<String, Vec<SourceActivity>> = BTreeMap::new();
    for sighting in store.source_activity()? {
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
        let coverage: Vec<SourceCoverage> = own.map(|(_, sessions)| coverage(sessions)).collect();
        let remedy = coverage
            .is_empty()
            .then(|| remedies::for_no_sessions(&agent, &routes))
            .flatten()
            .map(str::to_owned);
        AgentReport { agent, routes, coverage, remedy }
    };
    let gate_failures = failures::summary(location);
    let agents = agents.into_iter().map(report).collect();
    let mut suggested_aliases = overlap::suggestions(&sessions);
    suggested_aliases.retain(|suggestion| config.aliases.of(&suggestion.project).is_none());
    Ok(DoctorReport {
        agents,
        format_changes: formats::changes(store, &location.machine())?,
        gate_failures,
        suggested_aliases,
    })
}

/// `sessions` are alike in agent, sources and dialect, and there is at least one.
fn coverage(sessions: &[&Session]) -> SourceCoverage {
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
    SourceCoverage {
        sources: any.sources.clone(),
        dialect: any.dialect.clone(),
        sessions: sessions.len(),
        examined: recent.len(),
        gaps,
    }
}

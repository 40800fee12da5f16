//! Reports which sources were seen, which metrics they leave unknown or undercounted, and how to fix that.

mod formats;
mod remedies;

use crate::query;
use driftgate_config::Config;
use driftgate_store::{Selection, Slice, Store};
use std::collections::{BTreeMap, VecDeque};

use driftgate_analysis::project::overlap;
use driftgate_api::doctor::{AgentReport, DoctorReport, GapReport, SourceCoverage};
use driftgate_model::batch::{Source, SourceActivity};
use driftgate_model::{Gap, Session};

pub use self::formats::has_unknown_logs;
use crate::error::Result;
use crate::failures;
use crate::folding::MAX_EXAMINED;
use crate::location::Location;

/// Only the newest sessions count, so that a setting which has been fixed stops being reported.
const RECENT_SESSIONS: usize = 10;

pub fn doctor(store: &dyn Store, config: &Config, location: &Location) -> Result<DoctorReport> {
    let mut agents: BTreeMap<String, Vec<SourceActivity>> = BTreeMap::new();
    for sighting in store.source_activity()? {
        agents.entry(sighting.agent.clone()).or_default().push(sighting);
    }
    // For each combination of agent, sources and dialect: the session count, and the newest sessions.
    let mut kinds = BTreeMap::<_, (usize, VecDeque<Session>)>::new();
    query::scan(store, Selection::default(), |sessions| {
        for session in sessions {
            let kind =
                (session.key.agent.clone(), session.sources.clone(), session.dialect.clone());
            let (count, recent) = kinds.entry(kind).or_default();
            *count += 1;
            recent.push_front(session);
            recent.truncate(RECENT_SESSIONS);
        }
        Ok(())
    })?;
    kinds.keys().for_each(|(agent, ..)| _ = agents.entry(agent.clone()).or_default());
    let report = |(agent, routes): (String, Vec<SourceActivity>)| {
        let own = kinds.iter().filter(|((name, ..), _)| *name == agent);
        let coverage: Vec<SourceCoverage> =
            own.map(|(_, (count, recent))| coverage(*count, recent)).collect();
        let remedy = coverage
            .is_empty()
            .then(|| remedies::for_no_sessions(&agent, &routes))
            .flatten()
            .map(str::to_owned);
        AgentReport { agent, routes, coverage, remedy }
    };
    let gate_failures = failures::summary(location);
    let agents = agents.into_iter().map(report).collect();
    let mut newest =
        store.select(&Selection::default(), Slice { take: MAX_EXAMINED, ..Slice::default() })?;
    newest.reverse();
    let mut suggested_aliases = overlap::suggestions(&newest);
    suggested_aliases.retain(|suggestion| config.aliases.of(&suggestion.project).is_none());
    Ok(DoctorReport {
        agents,
        format_changes: formats::changes(store, &location.machine())?,
        gate_failures,
        suggested_aliases,
    })
}

/// Reports the metric gaps of sessions that share an agent, sources and dialect. `recent` holds the newest of them, and
/// must not be empty.
fn coverage(sessions: usize, recent: &VecDeque<Session>) -> SourceCoverage {
    let any = &recent[0];
    // These gaps are due to the session or the user, not the source, so they are not reported.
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
        sessions,
        examined: recent.len(),
        gaps,
    }
}

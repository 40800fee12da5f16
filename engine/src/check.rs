//! Judges cohorts, and gives the verdict that a build passes or fails on.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use driftgate_collector::repository;
use driftgate_detectors::{History, Settings, Standing, histories, judge};
use driftgate_model::finding::{Cohort, Finding, Severity, State, Verdict};
use driftgate_model::{Session, SessionKey, Time, path};
use serde::Serialize;

use crate::{Engine, Filter, Result};

/// A cohort that has been quiet for this long before the newest session is no longer judged.
pub const ACTIVE_DAYS: u64 = 30;

#[derive(Debug, Clone)]
pub struct Request {
    pub scope: Scope,
    /// Its `since` chooses the cohorts to judge. Earlier sessions still form their baselines.
    pub filter: Filter,
    pub max_age: Option<Duration>,
    pub now: Time,
}

#[derive(Debug, Clone)]
pub enum Scope {
    /// The project that this folder is in, if it is a repository or the store knows it. Otherwise all.
    Around(PathBuf),
    All,
    /// The cohorts of these sessions, which are taken as finished and held against the live rules.
    Sessions(Vec<SessionKey>),
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    /// The project that the working folder chose.
    pub project: Option<String>,
    /// The worst first.
    pub cohorts: Vec<CohortReport>,
    /// The active ones, and any that the newest named session is part of.
    pub findings: Vec<Finding>,
    /// How many cohorts were left out for having gone quiet.
    pub inactive_cohorts: usize,
}

#[derive(Debug, Serialize)]
pub struct CohortReport {
    #[serde(flatten)]
    pub cohort: Cohort,
    pub verdict: Verdict,
    pub judged_sessions: usize,
    pub running_sessions: usize,
    pub small_sessions: usize,
    pub min_tool_calls: u64,
    /// How many more judged sessions it takes for a verdict.
    pub sessions_needed: usize,
    pub last_active_at: Time,
    pub age_s: u64,
    /// Older than `--max-age`.
    pub stale: bool,
    /// Sessions were named, and none of them is large enough to be judged.
    pub named_too_small: bool,
    pub past_findings: usize,
    pub metrics: Vec<Standing>,
    /// The newest judged session, or while there is none the newest of any kind.
    #[serde(skip)]
    pub latest: Option<Session>,
}

impl Engine {
    /// A report with no cohorts means that no session was found.
    pub fn check(&mut self, request: &Request) -> Result<Report> {
        let mut filter = Filter { since: None, ..request.filter.clone() };
        let mut project = None;
        match &request.scope {
            Scope::Around(folder) if filter.project.is_none() => {
                let folder = path::resolve(&folder.to_string_lossy(), None);
                let repository = repository::of_folder(&folder);
                let is_repository = repository.is_some();
                let name = repository.or_else(|| path::name(&folder).map(str::to_owned));
                let whole_project = Filter { project: name, ..Filter::default() };
                // In a repository that has no sessions, another project's pass would be no evidence.
                if is_repository
                    || (whole_project.project.is_some()
                        && !self.sessions(&whole_project)?.is_empty())
                {
                    project = whole_project.project;
                    filter.project.clone_from(&project);
                }
            }
            Scope::Sessions(keys) => {
                self.refresh()?;
                self.store.finish(keys)?;
            }
            Scope::Around(_) | Scope::All => {}
        }
        let sessions = self.sessions(&filter)?;
        let settings = &self.config.detection;
        let mut histories = histories(&sessions, &settings.cohort, request.now);
        let named: Option<HashSet<&SessionKey>> = match &request.scope {
            Scope::Sessions(keys) => Some(keys.iter().collect()),
            Scope::Around(_) | Scope::All => None,
        };
        if let Some(named) = &named {
            histories
                .retain(|history| history.sessions().any(|session| named.contains(&session.key)));
        }
        let candidates = histories.len();
        match (&request.scope, request.filter.since) {
            (_, Some(since)) => histories.retain(|history| history.last_active_at() >= since),
            (Scope::Sessions(_), None) => {}
            (_, None) => {
                // A session stamped in the future must not push every real cohort out of sight.
                let newest = histories
                    .iter()
                    .map(History::last_active_at)
                    .max()
                    .unwrap_or_default()
                    .min(request.now);
                let window = Duration::from_secs(ACTIVE_DAYS * 24 * 3600);
                histories.retain(|history| newest.since(history.last_active_at()) <= window);
            }
        }

        let mut findings = Vec::new();
        let mut cohorts: Vec<CohortReport> = Vec::new();
        for history in &histories {
            let mut cohort = report(history, settings, request, named.as_ref(), &mut findings);
            let is_named = |session: &&Session| {
                named.as_ref().is_some_and(|named| named.contains(&session.key))
            };
            for session in history.sessions().filter(is_named) {
                let Some(finding) = self.replay(session)? else { continue };
                cohort.verdict = if finding.blocks() { Verdict::Degraded } else { cohort.verdict };
                findings.push(finding);
            }
            cohorts.push(cohort);
        }
        cohorts.sort_by_key(|report| (report.verdict, report.sessions_needed));
        let verdict = cohorts.first().map_or(Verdict::Undecided, |worst| worst.verdict);
        Ok(Report {
            verdict,
            project,
            inactive_cohorts: candidates - cohorts.len(),
            cohorts,
            findings,
        })
    }

    /// Past findings too, oldest first. The filter's `since` chooses among them and leaves baselines whole.
    pub fn findings(&mut self, filter: &Filter, now: Time) -> Result<Vec<Finding>> {
        let sessions = self.sessions(&Filter { since: None, ..filter.clone() })?;
        let settings = &self.config.detection;
        let histories = histories(&sessions, &settings.cohort, now);
        let mut findings: Vec<Finding> =
            histories.iter().flat_map(|history| judge(history, settings).findings).collect();
        findings.retain(|finding| filter.since.is_none_or(|since| finding.last_seen_at >= since));
        findings.sort_by_key(|finding| finding.started_at);
        Ok(findings)
    }
}

/// Judges one cohort, and adds the findings that bear on its verdict to `relevant`.
fn report(
    history: &History<'_>,
    settings: &Settings,
    request: &Request,
    named: Option<&HashSet<&SessionKey>>,
    relevant: &mut Vec<Finding>,
) -> CohortReport {
    let judgement = judge(history, settings);
    let from_scratch = settings.baseline.least() + settings.sigma.run_length();
    let known = judgement.standings.iter().filter(|standing| standing.unknown.is_none());
    let sessions_needed =
        known.map(|standing| standing.sessions_needed).min().unwrap_or(from_scratch);
    let age = request.now.since(history.last_active_at());
    let stale = request.max_age.is_some_and(|max_age| age > max_age);

    // Named sessions are judged as of the newest of them, whatever has happened since.
    let newest_named =
        named.and_then(|named| history.judged.iter().rfind(|session| named.contains(&session.key)));
    let named_too_small = named.is_some() && newest_named.is_none();
    let bears = |finding: &Finding| {
        finding.state == State::Active
            || newest_named.is_some_and(|session| finding.sessions.contains(&session.key.id))
    };
    let (current, past): (Vec<_>, Vec<_>) = judgement.findings.into_iter().partition(bears);
    let verdict = if current.iter().any(|finding| finding.severity == Severity::Block) {
        Verdict::Degraded
    } else if stale || named_too_small || sessions_needed > 0 {
        Verdict::Undecided
    } else {
        Verdict::Pass
    };
    relevant.extend(current);
    CohortReport {
        cohort: history.cohort.clone(),
        verdict,
        judged_sessions: history.judged.len(),
        running_sessions: history.running.len(),
        small_sessions: history.too_small.len(),
        min_tool_calls: history.min_tool_calls as u64,
        sessions_needed,
        last_active_at: history.last_active_at(),
        age_s: age.as_secs(),
        stale,
        named_too_small,
        past_findings: past.len(),
        metrics: judgement.standings,
        latest: history
            .judged
            .last()
            .copied()
            .or_else(|| history.sessions().max_by_key(|session| session.started_at))
            .cloned(),
    }
}

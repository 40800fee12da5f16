//! Judges cohorts, and gives the verdict that a build passes or fails on.

use std::path::PathBuf;
use std::time::Duration;

use driftgate_collector::repository;
use driftgate_detectors::assertions::{Assertion, Status};
use driftgate_detectors::{History, Pin, Standing};
use driftgate_model::finding::{Cohort, Finding, State, Verdict};
use driftgate_model::ledger::Entry;
use driftgate_model::outcome::TASK_LABEL;
use driftgate_model::{Session, SessionKey, Time, path};
use driftgate_store::{Group, Selection, Slice};
use serde::Serialize;

use crate::assertions::Checked;
use crate::judge::Judge;
use crate::{Engine, Filter, Result};

/// A cohort that has been quiet for this long before the newest session is no longer judged.
pub const ACTIVE_DAYS: u64 = 30;

#[derive(Debug, Clone)]
pub struct Request {
    pub scope: Scope,
    /// Its `since` chooses the cohorts to judge. Earlier sessions still form their baselines.
    pub filter: Filter,
    pub max_age: Option<Duration>,
    /// Baselines from a file, which outrank the store's.
    pub pins: Vec<Pin>,
    /// Besides those of the config.
    pub assertions: Vec<Assertion>,
    /// Judges every cohort that fits, however long it has been quiet.
    pub keeps_inactive: bool,
    pub now: Time,
}

impl Request {
    pub fn new(scope: Scope, now: Time) -> Self {
        Self {
            scope,
            filter: Filter::default(),
            max_age: None,
            pins: Vec::new(),
            assertions: Vec::new(),
            keeps_inactive: false,
            now,
        }
    }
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
    pub assertions: Vec<Checked>,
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
    /// Its baseline is fixed, in the store or by a file.
    pub pinned: bool,
    pub metrics: Vec<Standing>,
    /// The newest judged session, or while there is none the newest of any kind.
    #[serde(skip)]
    pub latest: Option<Session>,
}

impl Engine {
    /// A report with no cohorts means that no session was found.
    pub fn check(&mut self, request: &Request) -> Result<Report> {
        self.refresh()?;
        let (mut filter, mut project, mut named) = (request.filter.clone(), None, None);
        match &request.scope {
            Scope::Around(folder) if filter.project.is_none() => {
                let folder = path::resolve(&folder.to_string_lossy(), None);
                let repository = repository::of_folder(&folder);
                let name = repository.clone().or_else(|| path::name(&folder).map(str::to_owned));
                // In a repository that has no sessions, another project's pass would be no evidence.
                if repository.is_some()
                    || (name.is_some() && self.store.census(name.as_deref(), false)? > 0)
                {
                    (filter.project, project) = (name.clone(), name);
                }
            }
            Scope::Sessions(keys) => {
                self.store.finish(keys)?;
                let sessions = keys.iter().filter_map(|key| self.store.summary(key).transpose());
                let mut sessions = sessions.collect::<driftgate_store::Result<Vec<Session>>>()?;
                Filter { since: None, ..filter.clone() }.narrow(&mut sessions);
                sessions.sort_by(|a, b| (a.started_at, &a.key).cmp(&(b.started_at, &b.key)));
                named = Some(sessions);
            }
            Scope::Around(_) | Scope::All => {}
        }
        let settings = &self.config.detection;
        let named = named.as_deref().map(|sessions| settings.cohort.split(sessions));
        let is_in = |cohort: &Cohort, group: &Group| {
            (&cohort.agent, &cohort.project) == (&group.agent, &group.project)
        };
        let mut groups = self.store.groups(filter.agent.as_deref(), filter.project.as_deref())?;
        groups.retain(|group| {
            named.as_ref().is_none_or(|named| named.keys().any(|cohort| is_in(cohort, group)))
        });

        let mut terms = self.terms()?;
        terms.pins.extend(request.pins.iter().cloned());
        let (judge, mut reports) = (Judge::new(settings, terms, request.now), Vec::new());
        for group in &groups {
            for history in judge.histories(&mut *self.store, group, &filter, None)? {
                let own = named
                    .as_ref()
                    .map(|named| named.get(&history.cohort).map_or(&[][..], Vec::as_slice));
                if own.is_none_or(|own| !own.is_empty()) {
                    reports.push(report(history, &judge, request, own));
                }
            }
        }
        let candidates = reports.len();
        // A session stamped in the future must not push every real cohort out of sight.
        let newest = reports
            .iter()
            .map(|(cohort, _)| cohort.last_active_at)
            .max()
            .unwrap_or_default()
            .min(request.now);
        reports.retain(|(cohort, _)| match request.filter.since {
            Some(since) => cohort.last_active_at >= since,
            None => {
                named.is_some()
                    || request.keeps_inactive
                    || newest.since(cohort.last_active_at)
                        <= Duration::from_secs(ACTIVE_DAYS * 24 * 3600)
            }
        });

        let wanted = [self.config.assertions.as_slice(), &request.assertions].concat();
        let (mut cohorts, mut findings, mut assertions) = (Vec::new(), Vec::new(), Vec::new());
        for (mut cohort, mut own) in reports {
            let named = named.as_ref().and_then(|named| named.get(&cohort.cohort));
            let recent = if named.is_none() && !wanted.is_empty() {
                self.recent(&cohort, &filter)?
            } else {
                Vec::new()
            };
            let mut checked = Vec::new();
            for session in named.into_iter().flatten().copied().chain(&recent) {
                let answers = self.hold_against(
                    &wanted,
                    session,
                    self.config.detection.cohort.is_over(session, request.now),
                )?;
                own.extend(self.faults_of(session, &answers, named.is_some())?);
                checked.extend(answers);
            }
            cohort.verdict = match checked
                .iter()
                .map(|checked| checked.answer.status)
                .max_by_key(|status| *status == Status::Undecided)
            {
                _ if cohort.verdict == Verdict::Degraded || own.iter().any(Finding::blocks) => {
                    Verdict::Degraded
                }
                Some(Status::Undecided) => Verdict::Undecided,
                // Assertions need no baseline. One that is broken here has been ruled wrong.
                Some(_) if !cohort.stale => Verdict::Pass,
                _ => cohort.verdict,
            };
            findings.extend(own);
            assertions.extend(checked);
            cohorts.push(cohort);
        }
        cohorts.sort_by_key(|report| (report.verdict, report.sessions_needed));
        let verdict = match cohorts.first().map_or(Verdict::Undecided, |worst| worst.verdict) {
            Verdict::Pass
                if assertions.iter().any(|checked| checked.answer.status == Status::Undecided) =>
            {
                Verdict::Undecided
            }
            verdict => verdict,
        };
        Ok(Report {
            verdict,
            project,
            inactive_cohorts: candidates - cohorts.len(),
            cohorts,
            findings,
            assertions,
        })
    }

    /// Its broken assertions, and for one that `is_named` what the gate and review hygiene have against it.
    fn faults_of(
        &mut self,
        session: &Session,
        answers: &[Checked],
        is_named: bool,
    ) -> Result<Vec<Finding>> {
        let mut entries: Vec<Entry> =
            answers.iter().filter_map(|answer| answer.entry.clone()).collect();
        if let Some(task) = session.labels.get(TASK_LABEL).filter(|_| is_named) {
            let faults = self
                .hygiene(Some(task))?
                .into_iter()
                .flat_map(|task| task.faults)
                .map(|fault| fault.entry);
            entries.extend(faults.filter(|fault| fault.sessions.contains(&session.key.id)));
        }
        let halt = is_named.then(|| self.replay(session)).transpose()?.flatten();
        entries
            .extend(halt.filter(|halt| entries.iter().all(|entry| entry.detector() != halt.rule)));
        // A halt by hand is no rule's finding.
        let by_hand: Vec<Entry> =
            entries.extract_if(.., |entry| entry.rule == driftgate_gate::MANUAL).collect();
        let rulings = self.raise(&entries)?.into_iter().chain([None]);
        let cohort = self.config.detection.cohort.cohort_of(session);
        Ok(entries
            .iter()
            .chain(&by_hand)
            .zip(rulings)
            .map(|(entry, ruling)| entry.finding(session, cohort.clone(), ruling))
            .collect())
    }

    /// The sessions that assertions apply to when none is named: those since `since`, or else of the cohort's last day.
    fn recent(&self, cohort: &CohortReport, filter: &Filter) -> Result<Vec<Session>> {
        let active_since =
            filter.since.is_none().then_some(Time(cohort.last_active_at.0 - 86_400_000 + 1));
        let selection =
            Selection { active_since, since: filter.since, ..self.selection_of(&cohort.cohort) };
        let mut sessions = self.store.select(
            &selection,
            Slice { is_ascending: true, take: usize::MAX, ..Slice::default() },
        )?;
        filter.narrow(&mut sessions);
        Ok(sessions)
    }

    /// Past findings too, oldest first. The filter's `since` chooses among them and leaves baselines whole.
    pub fn findings(&mut self, filter: &Filter, now: Time) -> Result<Vec<Finding>> {
        self.findings_against(&[], filter, now)
    }

    pub(crate) fn findings_against(
        &mut self,
        pins: &[Pin],
        filter: &Filter,
        now: Time,
    ) -> Result<Vec<Finding>> {
        self.refresh()?;
        let mut terms = self.terms()?;
        terms.pins.extend_from_slice(pins);
        let (judge, mut findings) = (Judge::new(&self.config.detection, terms, now), Vec::new());
        for group in self.store.groups(filter.agent.as_deref(), filter.project.as_deref())? {
            let histories = judge.histories(&mut *self.store, &group, filter, None)?;
            findings.extend(
                histories
                    .iter()
                    .flat_map(|history| history.judgement(&judge.rules, &judge.terms).findings),
            );
        }
        findings.retain(|finding| filter.since.is_none_or(|since| finding.last_seen_at >= since));
        findings.sort_by_key(|finding| finding.started_at);
        Ok(findings)
    }
}

/// Judges one cohort, and gives the findings that bear on its verdict. `named` are its sessions that were named.
fn report(
    history: History,
    judge: &Judge<'_>,
    request: &Request,
    named: Option<&[&Session]>,
) -> (CohortReport, Vec<Finding>) {
    let (judgement, settings) =
        (history.judgement(&judge.rules, &judge.terms), judge.rules.settings);
    let from_scratch = settings.baseline.least() + settings.sigma.run_length();
    let known = judgement.standings.iter().filter(|standing| standing.unknown.is_none());
    let sessions_needed =
        known.map(|standing| standing.sessions_needed).min().unwrap_or(from_scratch);
    let age = request.now.since(history.last_active_at);
    let stale = request.max_age.is_some_and(|max_age| age > max_age);

    // Named sessions are judged as of the newest of them, whatever has happened since.
    let newest_named = named.and_then(|named| {
        named.iter().rfind(|session| session.tool_calls() >= history.min_tool_calls)
    });
    let named_too_small = named.is_some() && newest_named.is_none();
    let bears = |finding: &Finding| match finding.state {
        State::Active => true,
        State::Accepted | State::Closed => false,
        State::Recovered | State::Superseded => {
            newest_named.is_some_and(|session| finding.sessions.contains(&session.key.id))
        }
    };
    let (current, past): (Vec<_>, Vec<_>) = judgement.findings.into_iter().partition(bears);
    let verdict = if current.iter().any(Finding::is_grave) {
        Verdict::Degraded
    } else if stale || named_too_small || sessions_needed > 0 {
        Verdict::Undecided
    } else {
        Verdict::Pass
    };
    let report = CohortReport {
        pinned: judge.terms.pin(&history.cohort).is_some(),
        cohort: history.cohort,
        verdict,
        judged_sessions: history.judged,
        running_sessions: history.running,
        small_sessions: history.too_small,
        min_tool_calls: history.min_tool_calls as u64,
        sessions_needed,
        last_active_at: history.last_active_at,
        age_s: age.as_secs(),
        stale,
        named_too_small,
        past_findings: past.len(),
        metrics: judgement.standings,
        latest: history.latest,
    };
    (report, current)
}

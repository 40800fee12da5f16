//! Judges cohorts, and gives the verdict that a build passes or fails on.

mod cohort;

use std::path::PathBuf;
use std::time::Duration;

use driftgate_collector::repository;
use driftgate_detectors::assertions::{Assertion, Status};
use driftgate_detectors::{Pin, Settings};
use driftgate_model::finding::{Cohort, Finding, Verdict};
use driftgate_model::ledger::Entry;
use driftgate_model::outcome::TASK_LABEL;
use driftgate_model::{Session, SessionKey, Time, path};
use driftgate_store::{Group, Selection, Slice};
use serde::Serialize;

pub use self::cohort::{CohortReport, OUTLIER};
use crate::assertions::Checked;
use crate::config::Origin;
use crate::judge::Judge;
use crate::{Engine, Filter, Result};

/// A cohort that has been quiet for this long before the newest session is no longer judged, unless there is a `max_age`.
pub const ACTIVE_DAYS: u64 = 30;
/// When every cohort has been quiet for this long, nothing says how the agent works today.
const MAX_AGE_DAYS: u64 = 14;

#[derive(Debug, Clone)]
pub struct Request {
    pub scope: Scope,
    /// Its `since` chooses the cohorts to judge. Earlier sessions still form their baselines.
    pub filter: Filter,
    /// One cohort that has been quiet for longer leaves the verdict undecided.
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
    /// The age that a stale cohort is past.
    pub max_age_s: u64,
    pub settings: Origin,
}

/// What a request is about.
struct Subject {
    filter: Filter,
    /// The project that the working folder chose.
    project: Option<String>,
    /// The sessions that were named, oldest first.
    named: Option<Vec<Session>>,
}

impl Engine {
    /// A report with no cohorts means that no session was found.
    pub fn check(&mut self, request: &Request) -> Result<Report> {
        self.refresh()?;
        let (tightened, own) = (self.config.detection.clone(), self.config.own_detection.clone());
        let report = self.check_under(&tightened, request)?;
        if tightened == own || report.verdict == Verdict::Degraded {
            return Ok(report);
        }
        // A stricter setting can still hide an incident, as by making it part of one that was ruled wrong.
        let own = self.check_under(&own, request)?;
        Ok(if own.verdict == Verdict::Pass { report } else { own })
    }

    fn check_under(&mut self, settings: &Settings, request: &Request) -> Result<Report> {
        let Subject { filter, project, named } = self.subject(request)?;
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
        let judge = Judge::new(settings, terms, request.now);
        let as_of = filter.until.map_or(request.now, |until| until.min(request.now));
        let mut judged = Vec::new();
        for group in &groups {
            for history in judge.histories(&mut *self.store, group, &filter, None)? {
                let own = named.as_ref().and_then(|named| named.get(&history.cohort));
                if named.is_none() || own.is_some() {
                    judged.push(cohort::judge(history, &judge, own.map(Vec::as_slice), as_of));
                }
            }
        }
        let candidates = judged.len();
        let newest = judged.iter().map(|(cohort, _)| cohort.last_active_at).max();
        let newest = newest.unwrap_or_default().min(request.now);
        judged.retain(|(cohort, _)| match request.filter.since {
            Some(since) => cohort.last_active_at >= since,
            None => {
                named.is_some()
                    || request.keeps_inactive
                    || request.max_age.is_some()
                    || newest.since(cohort.last_active_at) <= days(ACTIVE_DAYS)
            }
        });

        let max_age = request.max_age.unwrap_or(days(MAX_AGE_DAYS));
        let is_old = |cohort: &CohortReport| as_of.since(cohort.judged_through) > max_age;
        let (mut cohorts, mut findings, mut assertions) = (Vec::new(), Vec::new(), Vec::new());
        for (mut cohort, mut own) in judged {
            let named = named.as_ref().and_then(|named| named.get(&cohort.cohort));
            let checked =
                self.inspect(&cohort, named.map(Vec::as_slice), &filter, request, &mut own)?;
            cohort.conclude(&own, &checked);
            findings.extend(own);
            assertions.extend(checked);
            cohorts.push(cohort);
        }
        let has_fresh_verdict =
            cohorts.iter().any(|cohort| cohort.verdict != Verdict::Undecided && !is_old(cohort));
        if request.max_age.is_some() || !has_fresh_verdict {
            cohorts.iter_mut().filter(|cohort| is_old(cohort)).for_each(CohortReport::expire);
        }
        cohorts.sort_by_key(|report| (report.verdict, report.sessions_needed));
        let has_doubt = cohorts.iter().any(|cohort| cohort.stale)
            || assertions.iter().any(|checked| checked.answer.status == Status::Undecided);
        let verdict = match cohorts.first().map_or(Verdict::Undecided, |worst| worst.verdict) {
            Verdict::Pass if has_doubt => Verdict::Undecided,
            verdict => verdict,
        };
        Ok(Report {
            verdict,
            project,
            inactive_cohorts: candidates - cohorts.len(),
            cohorts,
            findings,
            assertions,
            max_age_s: max_age.as_secs(),
            settings: self.config.origin.clone(),
        })
    }

    fn subject(&mut self, request: &Request) -> Result<Subject> {
        let mut subject =
            Subject { filter: self.follow(&request.filter)?, project: None, named: None };
        match &request.scope {
            Scope::Around(folder) if request.filter.project.is_none() => {
                let folder = path::resolve(&folder.to_string_lossy(), None);
                let repository = repository::of_folder(&folder);
                let name = repository.clone().or_else(|| path::name(&folder).map(str::to_owned));
                let name = self.current_name(request.filter.agent.as_deref(), name)?;
                // In a repository that has no sessions, another project's pass would be no evidence.
                if repository.is_some()
                    || (name.is_some() && self.store.session_count(name.as_deref(), false)? > 0)
                {
                    subject.filter.project.clone_from(&name);
                    subject.project = name;
                }
            }
            Scope::Sessions(keys) => {
                self.store.finish(keys)?;
                let sessions = keys.iter().filter_map(|key| self.store.summary(key).transpose());
                let mut sessions = sessions.collect::<driftgate_store::Result<Vec<Session>>>()?;
                Filter { since: None, ..request.filter.clone() }.narrow(&mut sessions);
                sessions.sort_by(|a, b| (a.started_at, &a.key).cmp(&(b.started_at, &b.key)));
                subject.named = Some(sessions);
            }
            Scope::Around(_) | Scope::All => {}
        }
        Ok(subject)
    }

    /// Holds the named sessions, or else the cohort's recent ones, against the assertions, and adds their faults to `findings`.
    fn inspect(
        &mut self,
        cohort: &CohortReport,
        named: Option<&[&Session]>,
        filter: &Filter,
        request: &Request,
        findings: &mut Vec<Finding>,
    ) -> Result<Vec<Checked>> {
        let wanted = [self.config.assertions.as_slice(), &request.assertions].concat();
        let recent = if named.is_none() && !wanted.is_empty() {
            self.recent(cohort, filter)?
        } else {
            Vec::new()
        };
        let mut checked = Vec::new();
        for session in named.into_iter().flatten().copied().chain(&recent) {
            let is_over = self.config.detection.cohort.is_over(session, request.now);
            let answers = self.hold_against(&wanted, session, is_over)?;
            findings.extend(self.faults_of(session, &answers, named.is_some())?);
            checked.extend(answers);
        }
        Ok(checked)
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
        let filter = &self.follow(filter)?;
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

const fn days(count: u64) -> Duration {
    Duration::from_secs(count * 24 * 3600)
}

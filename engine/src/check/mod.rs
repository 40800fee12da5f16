//! Judges cohorts, and gives the verdict that a build passes or fails on.

mod cohort;
mod inspection;

use crate::projects;
use crate::terms;
use driftgate_config::Config;
use driftgate_store::Store;
use std::time::Duration;

use driftgate_api::Filter;
use driftgate_api::check::{
    ACTIVE_DAYS, CheckReport, CheckRequest, CohortReport, DIAGNOSED_SESSIONS, MAX_AGE_DAYS, Subject,
};
use driftgate_detectors::Settings;
use driftgate_detectors::assertions::{Assertion, Status};
use driftgate_model::finding::{Cohort, Finding, Verdict};
use driftgate_model::ledger::Entry;
use driftgate_model::{Session, Time};
use driftgate_store::{Group, Selection};

use self::inspection::Inspection;
use crate::drift::Judge;
use crate::error::Result;
use crate::unchanged::Results;
use crate::{diagnosis, query};

/// A report, and the findings in it that belong in the ledger.
pub(crate) type Checked = (CheckReport, Vec<Entry>);

/// The cached report and findings of each of a group's cohorts, for checks that name no session.
static COHORTS: Results<Group, Vec<(CohortReport, Vec<Finding>)>> = Results::new();

/// The sessions that a check request resolves to.
struct Target {
    filter: Filter,
    /// The project that was inferred from the working folder, if any.
    project: Option<String>,
    /// The sessions that were named, oldest first.
    named: Option<Vec<Session>>,
}

/// Runs a check. A report with no cohorts means that no session was found.
pub fn check(
    store: &mut dyn Store,
    config: &Config,
    request: &CheckRequest,
    now: Time,
) -> Result<Checked> {
    let (mut report, raised) = strictest(store, config, request, now)?;
    if request.explains {
        for finding in &mut report.findings {
            diagnosis::explain_finding(store, config, finding)?;
        }
        let project = report.project.clone().or(request.filter.project.clone());
        let filter = Filter { project, ..request.filter.clone() };
        let diagnosis = match &request.subject {
            Subject::Sessions(keys) => {
                diagnosis::of_sessions(store, config, &query::by_keys(store, keys)?)?
            }
            _ => diagnosis::diagnose(store, config, &filter, Some(DIAGNOSED_SESSIONS))?,
        };
        report.top_problem = diagnosis.top_problem().cloned();
    }
    Ok((report, raised))
}

/// Judges under a repository's settings and under the user's own, and takes the worse result.
fn strictest(
    store: &mut dyn Store,
    config: &Config,
    request: &CheckRequest,
    now: Time,
) -> Result<Checked> {
    let tightened = check_under(store, config, &config.detection, request, now)?;
    if config.detection == config.own_detection || tightened.0.verdict == Verdict::Degraded {
        return Ok(tightened);
    }
    // A stricter setting can still hide an incident, as by making it part of one that was ruled wrong.
    let own = check_under(store, config, &config.own_detection, request, now)?;
    Ok(if own.0.verdict == Verdict::Pass { tightened } else { own })
}

fn check_under(
    store: &mut dyn Store,
    config: &Config,
    settings: &Settings,
    request: &CheckRequest,
    now: Time,
) -> Result<Checked> {
    let Target { filter, project, named } = subject(store, config, request)?;
    let named = named.as_deref().map(|sessions| settings.cohort.split(sessions));
    let is_in = |cohort: &Cohort, group: &Group| {
        (&cohort.agent, &cohort.project) == (&group.agent, &group.project)
    };
    let mut groups = store.groups(filter.agent.as_deref(), filter.project.as_deref())?;
    groups.retain(|(group, _)| {
        named.as_ref().is_none_or(|named| named.keys().any(|cohort| is_in(cohort, group)))
    });

    let mut terms = terms::load(store, &config.aliases)?;
    terms.pins.extend(request.pins.iter().cloned());
    let judge = Judge::new(settings, terms, now);
    let as_of = filter.until.map_or(now, |until| until.min(now));
    let mut judged = Vec::new();
    for group in &groups {
        let Some(named) = &named else {
            let of_history = |history| cohort::judge(history, &judge, None, as_of);
            judged.extend(judge.unless_unchanged(&COHORTS, store, group, &filter, of_history)?);
            continue;
        };
        for history in judge.histories(store, &group.0, &filter, None)?.0 {
            if let Some(own) = named.get(&history.cohort) {
                judged.push(cohort::judge(history, &judge, Some(own), as_of));
            }
        }
    }
    let candidates = judged.len();
    let newest = judged.iter().map(|(cohort, _)| cohort.last_active_at).max();
    let newest = newest.unwrap_or_default().min(now);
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
    let mut raised = Vec::new();
    let further = request.assertions.iter().map(|portable| &portable.0);
    let wanted: Vec<Assertion> = config.assertions.iter().chain(further).cloned().collect();
    for (mut cohort, mut own) in judged {
        let named = named.as_ref().and_then(|named| named.get(&cohort.cohort));
        // The report may come from the cache, so its age is computed again.
        cohort.age_s = as_of.since(cohort.last_active_at).as_secs();
        let revision = groups.iter().find(|(group, _)| is_in(&cohort.cohort, group));
        let inputs = judge.digest.and_number(revision.map_or(0, |(_, revision)| *revision as u64));
        let inspection = Inspection { store, config, assertions: &wanted, now };
        let (tested, faults) = match named {
            Some(named) => inspection.of_named(named)?,
            None => inspection.of_recent(&cohort, &filter, inputs)?,
        };
        for (entry, finding) in faults {
            // A manual halt was raised by no rule, so it stays out of the ledger.
            if entry.rule != driftgate_gate::MANUAL {
                raised.push(entry);
            }
            own.push(finding);
        }
        cohort.verdict = cohort::verdict(&cohort, &own, &tested);
        findings.extend(own);
        assertions.extend(tested.into_iter().map(|tested| tested.checked));
        cohorts.push(cohort);
    }
    let has_fresh_verdict =
        cohorts.iter().any(|cohort| cohort.verdict != Verdict::Undecided && !is_old(cohort));
    if request.max_age.is_some() || !has_fresh_verdict {
        cohorts.iter_mut().filter(|cohort| is_old(cohort)).for_each(cohort::expire);
    }
    cohorts.sort_by_key(|report| (report.verdict, report.sessions_needed));
    let has_doubt = cohorts.iter().any(|cohort| cohort.stale)
        || assertions.iter().any(|checked| checked.answer.status == Status::Undecided);
    let verdict = match cohorts.first().map_or(Verdict::Undecided, |worst| worst.verdict) {
        Verdict::Pass if has_doubt => Verdict::Undecided,
        verdict => verdict,
    };
    let report = CheckReport {
        verdict,
        project,
        inactive_cohorts: candidates - cohorts.len(),
        cohorts,
        findings,
        assertions,
        max_age_s: max_age.as_secs(),
        settings: config.origin.clone(),
        top_problem: None,
    };
    Ok((report, raised))
}

fn subject(store: &dyn Store, config: &Config, request: &CheckRequest) -> Result<Target> {
    let mut subject = Target {
        filter: projects::follow(store, config, &request.filter)?,
        project: None,
        named: None,
    };
    match &request.subject {
        Subject::Repository(name) | Subject::Folder(name) if request.filter.project.is_none() => {
            let name = projects::current_name(
                store,
                config,
                request.filter.agent.as_deref(),
                Some(name.clone()),
            )?;
            // A repository is checked alone even if it has no sessions, as another project's pass says nothing about
            // it.
            if matches!(request.subject, Subject::Repository(_))
                || store.count(&Selection::of_project(name.as_deref()))? > 0
            {
                subject.filter.project.clone_from(&name);
                subject.project = name;
            }
        }
        Subject::Sessions(keys) => {
            let mut sessions = query::by_keys(store, keys)?;
            Filter { since: None, ..request.filter.clone() }.narrow(&mut sessions);
            subject.named = Some(sessions);
        }
        Subject::Repository(_) | Subject::Folder(_) | Subject::All => {}
    }
    Ok(subject)
}

const fn days(count: u64) -> Duration {
    Duration::from_secs(count * 24 * 3600)
}

//! Pins and unpins baselines, prepares them for export, and accepts a new level as normal.

use crate::drift;
use crate::projects;
use crate::projects::Renames;
use crate::query;
use crate::terms;
use driftgate_config::Config;
use driftgate_store::Store;
use std::collections::HashSet;

use driftgate_api::Filter;
use driftgate_api::history::Baselines;
use driftgate_detectors::{Acceptance, Outline, Pin};
use driftgate_model::finding::{Cohort, Finding, Severity, State};
use driftgate_model::{Session, Time};

use crate::drift::Judge;
use crate::error::{Error, Result};
use crate::records::{ACCEPTANCES, PINS, to_json};

/// One cohort's sessions after judging. `all` are those that were judged. `healthy` are those since the last accepted
/// level that are in no unaccepted blocking finding.
pub(crate) struct Judged<'a> {
    pub cohort: Cohort,
    pub all: Vec<&'a Session>,
    pub healthy: Vec<&'a Session>,
    /// The sessions that are over, but too small to be judged on any metric except the signs of trouble.
    pub small: Vec<&'a Session>,
    pub findings: Vec<Finding>,
}

/// The baseline that could be pinned for each matching cohort, or the cohort's session count if that is too low.
///
/// With `since` or `until`, the baseline comes from that period's last sessions. Otherwise it is the cohort's existing
/// pin if `keeps_pin`, or else comes from the last healthy sessions.
pub fn baselines(
    store: &dyn Store,
    config: &Config,
    filter: &Filter,
    keeps_pin: bool,
    now: Time,
) -> Result<Baselines> {
    let judge = Judge::new(&config.detection, terms::load(store, &config.aliases)?, now);
    let (settings, has_period) = (&config.detection, filter.since.or(filter.until).is_some());
    let baseline = |Judged { cohort, mut all, healthy, mut small, findings }: Judged<'_>| {
        if let Some(pin) = judge.terms.pin(&cohort).filter(|_| keeps_pin && !has_period) {
            return Ok(pin.clone());
        }
        all.retain(|session| Some(session.started_at) >= filter.since);
        let chosen =
            Pin::choose(if has_period { &all } else { &healthy }, settings.baseline.most());
        if chosen.len() < settings.baseline.least() {
            Err((cohort, chosen.len()))
        } else {
            let is_bad = |id: &String| {
                findings.iter().any(|it| {
                    it.is_grave() && it.state != State::Accepted && it.sessions.contains(id)
                })
            };
            small.retain(|session| has_period || !is_bad(&session.key.id));
            Ok(Pin::of(cohort, chosen, &small, settings))
        }
    };
    let mut baselines = Baselines::default();
    for_each_judged(store, config, &Filter { since: None, ..filter.clone() }, &judge, |judged| {
        match baseline(judged) {
            Ok(pin) => baselines.pins.push(pin),
            Err(short) => baselines.too_short.push(short),
        }
        Ok(())
    })?;
    Ok(baselines)
}

pub fn pin(store: &mut dyn Store, pins: &[Pin]) -> Result<()> {
    Ok(store.change_documents(
        &pins.iter().map(|pin| PINS.put(to_json(&pin.cohort), pin)).collect::<Vec<_>>(),
    )?)
}

/// Unpins the matching cohorts' baselines, and returns the cohorts that had been pinned.
pub fn unpin(store: &mut dyn Store, config: &Config, filter: &Filter) -> Result<Vec<Cohort>> {
    let filter = projects::follow(store, config, filter)?;
    let renames = Renames::load(store, &config.aliases)?;
    let (mut cohorts, mut filings) = (Vec::new(), Vec::new());
    for Pin { mut cohort, .. } in PINS.all(store)? {
        let key = to_json(&cohort);
        renames.follow(&mut cohort)?;
        if filter.fits(&cohort) {
            filings.push(PINS.delete(key));
            cohorts.extend((!cohorts.contains(&cohort)).then_some(cohort));
        }
    }
    store.change_documents(&filings)?;
    Ok(cohorts)
}

/// Accepts one cohort's active findings as the new normal. The cohort is that of the finding `id`, or else the only one
/// with active findings that passes the filter.
pub fn accept(
    store: &mut dyn Store,
    config: &Config,
    id: Option<&str>,
    filter: &Filter,
    reason: Option<String>,
    pins: &[Pin],
    now: Time,
) -> Result<Vec<Finding>> {
    let filter = projects::follow(store, config, filter)?;
    let pins = Renames::load(store, &config.aliases)?.follow_pins(pins.to_vec())?;
    let mut active = drift::findings_against(
        store,
        config,
        &pins,
        &Filter {
            agent: filter.agent.clone(),
            project: filter.project.clone(),
            ..Filter::default()
        },
        now,
    )?;
    active.retain(|finding| finding.state == State::Active && filter.fits(&finding.cohort));
    let mut cohorts: Vec<Cohort> = active
        .iter()
        .filter(|finding| id.is_none_or(|id| finding.id.starts_with(id)))
        .map(|finding| finding.cohort.clone())
        .collect();
    cohorts.sort();
    cohorts.dedup();
    let [cohort] = <[Cohort; 1]>::try_from(cohorts).map_err(|cohorts| {
        let cause = match cohorts.len() {
            0 => "no active finding fits",
            _ => "several cohorts have active findings, so name one",
        };
        Error::invalid(format!("{cause}; `driftgate findings --active` lists them"))
    })?;
    active.retain(|finding| finding.cohort == cohort);
    let last = active
        .iter()
        .filter_map(|finding| finding.sessions.last())
        .map(|id| driftgate_model::SessionKey::new(&cohort.agent, id));
    let starts = last
        .map(|key| Ok(store.summary(&key)?.map(|session| session.started_at)))
        .collect::<Result<Vec<_>>>()?;
    let acceptance = Acceptance {
        cohort,
        through: starts.into_iter().flatten().max().unwrap_or(now),
        accepted_at: now,
        reason,
    };
    store.change_documents(&[
        ACCEPTANCES.put(to_json(&(&acceptance.cohort, acceptance.through)), &acceptance)
    ])?;
    Ok(active)
}

/// Judges the whole history of each matching cohort, and holds only one project's sessions at a time.
pub(crate) fn for_each_judged(
    store: &dyn Store,
    config: &Config,
    filter: &Filter,
    judge: &Judge<'_>,
    mut take: impl FnMut(Judged<'_>) -> Result<()>,
) -> Result<()> {
    query::by_group(store, config, filter, |sessions| {
        let mut cohorts = config.detection.cohort.split(sessions).into_iter();
        cohorts.try_for_each(|(cohort, sessions)| take(judged(store, judge, cohort, sessions)?))
    })
}

fn judged<'a>(
    store: &dyn Store,
    judge: &Judge<'_>,
    cohort: Cohort,
    sessions: Vec<&'a Session>,
) -> Result<Judged<'a>> {
    let (rules, terms, now) = (&judge.rules, &judge.terms, judge.now);
    let outline = Outline::of(&sessions, rules, terms.pin(&cohort), now);
    let mut history = judge.begin(store, cohort.clone(), sessions[0], &outline)?;
    history.extend(&sessions, rules, terms, now);
    let findings = history.judgement(rules, terms).findings;
    let blocking = || findings.iter().filter(|finding| finding.severity == Severity::Block);
    let (accepted, bad): (Vec<_>, Vec<_>) =
        blocking().partition(|finding| finding.state == State::Accepted);
    let (since, bad): (_, HashSet<&String>) = (
        accepted.iter().map(|finding| finding.started_at).max(),
        bad.iter().flat_map(|finding| &finding.sessions).collect(),
    );
    let all = rules.settings.cohort.judged(&sessions, now);
    let healthy = all
        .iter()
        .copied()
        .filter(|session| Some(session.started_at) >= since && !bad.contains(&session.key.id))
        .collect();
    let mut small = sessions;
    small.retain(|it| rules.settings.cohort.has_been_over(it, now) && !history.can_judge(it));
    Ok(Judged { cohort, all, healthy, small, findings })
}

//! Gathers the overview: each cohort's verdict, the runs in progress, the last halts and the spend.

use std::cmp::Reverse;

use driftgate_api::Filter;
use driftgate_api::check::{CheckReport, CohortReport};
use driftgate_api::pages::{Overview, Spend};
use driftgate_config::Config;
use driftgate_model::gate::{self, Action};
use driftgate_model::ledger::Entry;
use driftgate_model::{Session, Time};
use driftgate_store::{Selection, Slice, Store};
use jiff::tz::TimeZone;

use super::session::{MAX_QUIET_MS, is_quiet};
use crate::error::Result;
use crate::{projects, query};

const MAX_RUNNING: usize = 200;
/// How many idle sessions are searched for a tool call with no result yet. Each search reads the session's events.
const MAX_QUIET: usize = 12;
const MAX_HALTS: usize = 6;
/// How many of the newest decisions are looked through for halts.
const MAX_DECISIONS: usize = 2000;

/// The overview page's data, and the findings that belong in the ledger.
pub fn overview(
    store: &mut dyn Store,
    config: &Config,
    filter: &Filter,
    zone: &TimeZone,
    now: Time,
) -> Result<(Overview, Vec<Entry>)> {
    let filter = &projects::follow(store, config, filter)?;
    let (report, raised) = verdicts(store, config, filter, now)?;
    // The filter's `since` is ignored: a run in progress is listed however long ago it started.
    let active = |since: Time| {
        let selection =
            Selection { active_since: Some(since), since: None, ..query::selection(filter) };
        store.select(&selection, Slice { take: MAX_RUNNING, ..Slice::default() })
    };
    let with_halt = |session: Session| -> Result<_> {
        let is_halted = is_halted(store, &session)?;
        Ok((session, is_halted))
    };
    let settings = &config.detection.cohort;
    let mut running = active(Time(now.0 - 60_000 * i64::from(settings.idle_minutes)))?;
    running.retain(|session| !settings.is_over(session, now));
    let mut quiet = active(Time(now.0 - MAX_QUIET_MS))?;
    quiet.retain(|session| is_quiet(session, config, now) && !session.is_dated_by_file());
    quiet.sort_by_key(|session| Reverse(session.ended_at));
    let mut waiting = Vec::new();
    for session in quiet.into_iter().take(MAX_QUIET) {
        let (trajectory, _) = query::timeline(store, config, &session.key, now)?;
        if trajectory.open_call().is_some() {
            waiting.push(with_halt(session)?);
        }
    }
    let overview = Overview {
        report,
        running: running.into_iter().map(with_halt).collect::<Result<_>>()?,
        waiting,
        halts: halts(store, filter)?,
        spend: spend(store, filter, zone)?,
        is_store_empty: store.groups(None, None)?.is_empty(),
    };
    Ok((overview, raised))
}

/// Each cohort's verdict. The filter's `since`, model and labels choose which cohorts are shown, and change no verdict.
fn verdicts(
    store: &mut dyn Store,
    config: &Config,
    filter: &Filter,
    now: Time,
) -> Result<(CheckReport, Vec<Entry>)> {
    let whole = Filter { since: None, model: None, labels: Default::default(), ..filter.clone() };
    let (mut report, raised) = super::check_each(store, config, &whole, now)?;
    for cohort in std::mem::take(&mut report.cohorts) {
        if !has_session(store, config, &cohort, &Filter { since: None, ..filter.clone() })? {
            continue;
        }
        if Some(cohort.last_active_at) >= filter.since
            && has_session(store, config, &cohort, filter)?
        {
            report.cohorts.push(cohort);
        } else {
            report.inactive_cohorts += 1;
        }
    }
    Ok((report, raised))
}

/// Whether a session of the cohort has the filter's model and labels, and was active in its range.
fn has_session(
    store: &dyn Store,
    config: &Config,
    report: &CohortReport,
    filter: &Filter,
) -> Result<bool> {
    if filter.model.is_none() && filter.labels.is_empty() {
        return Ok(true);
    }
    let mut selection = Selection {
        model: filter.model.clone(),
        active_since: filter.since,
        until: filter.until,
        ..query::selection_of(config, &report.cohort)
    };
    for (key, value) in &filter.labels {
        if selection.labels.insert(key.clone(), value.clone()).is_some_and(|own| own != *value) {
            return Ok(false);
        }
    }
    Ok(store.count(&selection)? > 0)
}

fn is_halted(store: &dyn Store, session: &Session) -> Result<bool> {
    Ok(store.gate_state(&session.key)?.1.halt.is_some())
}

/// The newest halts, each with whether it is still in force. The filter's times apply to the halts, and its other
/// fields to their sessions.
fn halts(store: &dyn Store, filter: &Filter) -> Result<Vec<(Session, gate::Entry, bool)>> {
    let of_sessions = Filter { since: None, until: None, ..filter.clone() };
    let mut halts: Vec<(Session, _, _)> = Vec::new();
    let mut halted_later = Vec::new();
    for (_, (key, entry)) in store.decisions(None, None, MAX_DECISIONS)?.into_iter().rev() {
        if entry.action != Action::Halt || halts.len() == MAX_HALTS {
            continue;
        }
        // Only a session's latest halt can still be in force.
        let is_latest = !halted_later.contains(&key);
        halted_later.push(key.clone());
        if Some(entry.time) < filter.since || filter.until.is_some_and(|until| entry.time >= until)
        {
            continue;
        }
        let mut sessions = Vec::from_iter(store.summary(&key)?);
        of_sessions.narrow(&mut sessions);
        if let Some(session) = sessions.pop()
            && filter.agent.as_ref().is_none_or(|agent| *agent == key.agent)
            && (filter.project.is_none() || filter.project == session.project)
        {
            let is_halted = is_latest && is_halted(store, &session)?;
            halts.push((session, entry, is_halted));
        }
    }
    Ok(halts)
}

fn spend(store: &dyn Store, filter: &Filter, zone: &TimeZone) -> Result<Spend> {
    let mut spend = Spend::default();
    for costs in store.costs(&query::selection(filter))? {
        let cost = crate::spend::cost_of(costs);
        spend.total += cost;
        if costs.start != Time::UNKNOWN {
            let day = zone.to_datetime(costs.start.timestamp()).date();
            *spend.by_day.entry(day).or_default() += cost;
        }
    }
    spend.days = spend.by_day.iter().map(|(day, cost)| (*day, cost.usd)).collect();
    Ok(spend)
}

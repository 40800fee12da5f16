//! Gathers what the dashboard's pages show, at a cost that grows little with the store.

mod cohort;
mod session;

use crate::check;
use crate::projects;
use driftgate_config::Config;
use driftgate_store::Store;
use std::collections::BTreeSet;

use driftgate_api::Filter;
use driftgate_api::check::{ACTIVE_DAYS, CheckRequest};
use driftgate_api::pages::{Choices, ListRequest, Listing, Overview, Spend};
use driftgate_model::gate::Action;
use driftgate_model::ledger::Entry;
use driftgate_model::{Session, Time};
use driftgate_store::{Selection, Slice};
use jiff::tz::TimeZone;

use self::cohort::ANY_AGE;
pub use self::cohort::{charts, cohort_page};
pub use self::session::session_page;
use crate::error::Result;
use crate::query;

const MAX_RUNNING: usize = 200;
const MAX_HALTS: usize = 6;
/// How many of the newest decisions are looked through for halts.
const MAX_DECISIONS: usize = 2000;

/// Of the filter it takes the agent, the project and `since`. With no `since`, spend is that of the last active month.
/// It also returns the findings that belong in the ledger.
pub fn overview(
    store: &mut dyn Store,
    config: &Config,
    filter: &Filter,
    zone: &TimeZone,
    now: Time,
) -> Result<(Overview, Vec<Entry>)> {
    let filter = Filter {
        agent: filter.agent.clone(),
        project: projects::follow(store, config, filter)?.project,
        since: filter.since,
        ..Filter::default()
    };
    // A longer range brings in quiet cohorts, and must not change what any cohort's verdict is.
    let request = CheckRequest {
        filter: Filter { since: None, ..filter.clone() },
        keeps_inactive: filter.since.is_some(),
        max_age: ANY_AGE,
        ..CheckRequest::default()
    };
    let (mut report, raised) = check::check(store, config, &request, now)?;
    report.inactive_cohorts +=
        report.cohorts.extract_if(.., |cohort| Some(cohort.last_active_at) < filter.since).count();
    let (selection, settings) = (query::selection(&filter), &config.detection.cohort);
    let is_halted = |session: &Session| {
        Ok::<_, crate::error::Error>(store.gate_state(&session.key)?.1.halt.is_some())
    };

    let idle_since = Time(now.0 - 60_000 * i64::from(settings.idle_minutes));
    let recent = Selection { active_since: Some(idle_since), since: None, ..selection.clone() };
    let mut running = Vec::new();
    for session in store.select(&recent, Slice { take: MAX_RUNNING, ..Slice::default() })? {
        if !settings.is_over(&session, now) {
            let is_halted = is_halted(&session)?;
            running.push((session, is_halted));
        }
    }
    let mut halts = Vec::new();
    for (key, entry) in store.latest_decisions(MAX_DECISIONS)? {
        if entry.action == Action::Halt
            && halts.len() < MAX_HALTS
            && Some(entry.time) >= filter.since
            && let Some(session) =
                store.summary(&key)?.filter(|session| filter.fits(&settings.cohort_of(session)))
        {
            // An earlier halt of the same session has been lifted.
            let is_halted = is_halted(&session)?
                && halts.iter().all(|(later, ..): &(Session, _, _)| later.key != session.key);
            halts.push((session, entry, is_halted));
        }
    }
    let newest =
        report.cohorts.iter().map(|cohort| cohort.last_active_at).max().unwrap_or(now).min(now);
    let first_day =
        zone.to_datetime(Time(newest.0 - (ACTIVE_DAYS as i64 - 1) * 86_400_000).timestamp()).date();
    let since = filter.since.or(zone.to_timestamp(first_day.into()).ok().map(Time::from));
    let mut spend = Spend::default();
    for costs in store.costs(&Selection { since, ..selection })? {
        *spend.days.entry(zone.to_datetime(costs.start.timestamp()).date()).or_default() +=
            costs.usd;
        spend.is_lower_bound |= costs.is_lower_bound;
        spend.sessions += costs.sessions;
        spend.unpriced += costs.unpriced;
    }
    let is_store_empty = store.groups(None, None)?.is_empty();
    Ok((Overview { report, running, halts, spend, is_store_empty }, raised))
}

pub fn listing(
    store: &dyn Store,
    config: &Config,
    ListRequest { filter, cohort, slice }: &ListRequest,
) -> Result<Listing> {
    let selection = match cohort {
        Some(cohort) => Selection {
            since: filter.since,
            until: filter.until,
            ..query::selection_of(config, cohort)
        },
        None => query::selection(filter),
    };
    Ok(Listing { sessions: store.select(&selection, *slice)?, total: store.count(&selection)? })
}

pub fn choices(store: &dyn Store) -> Result<Choices> {
    let groups = store.groups(None, None)?;
    let agents: BTreeSet<String> = groups.iter().map(|group| group.agent.clone()).collect();
    let projects: BTreeSet<String> = groups.into_iter().filter_map(|it| it.project).collect();
    Ok(Choices { agents: Vec::from_iter(agents), projects: Vec::from_iter(projects) })
}

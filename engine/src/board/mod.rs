//! Gathers what the dashboard's pages show, at a cost that grows little with the store.

mod anonymous;
mod cohort;
mod session;

use std::collections::BTreeMap;
use std::time::Duration;

use driftgate_model::gate::{Action, Entry};
use driftgate_model::{Session, Time};
pub use driftgate_store::{Order, Selection, Slice};
use jiff::civil::Date;
use jiff::tz::TimeZone;

pub use self::anonymous::Anonymizer;
pub use self::cohort::{Charts, CohortBoard};
pub use self::session::SessionBoard;
use crate::check::{self, ACTIVE_DAYS, Request, Scope};
use crate::{Engine, Filter, Result};

/// A page shows how each cohort last stood, with its age beside that.
const ANY_AGE: Option<Duration> = Some(Duration::MAX);
const MAX_RUNNING: usize = 200;
const MAX_HALTS: usize = 6;
/// How many of the newest decisions are looked through for halts.
const MAX_DECISIONS: usize = 2000;

#[derive(Debug)]
pub struct Overview {
    pub report: check::Report,
    /// The newest first, each with whether it is halted.
    pub running: Vec<(Session, bool)>,
    /// The newest first, each with whether its session is halted now.
    pub halts: Vec<(Session, Entry, bool)>,
    pub spend: Spend,
    pub is_store_empty: bool,
}

#[derive(Debug, Default)]
pub struct Spend {
    /// The cost of the sessions that started on each day, where that is known.
    pub days: BTreeMap<Date, f64>,
    pub sessions: usize,
    pub unpriced: usize,
    /// Some logs undercount.
    pub is_lower_bound: bool,
}

/// One page of sessions, and how many there are in all.
#[derive(Debug, Default)]
pub struct Listing {
    pub sessions: Vec<Session>,
    pub total: usize,
}

impl From<&Filter> for Selection {
    fn from(filter: &Filter) -> Self {
        let Filter { agent, project, model, labels, since, until } = filter.clone();
        Self { agent, project: project.map(Some), model, labels, since, until, ..Self::default() }
    }
}

impl Engine {
    /// Of the filter it takes the agent, the project and `since`. With no `since`, spend is that of the last active month.
    pub fn overview(&mut self, filter: &Filter, zone: &TimeZone, now: Time) -> Result<Overview> {
        let filter = Filter {
            agent: filter.agent.clone(),
            project: self.follow(filter)?.project,
            since: filter.since,
            ..Filter::default()
        };
        // A longer range brings in quiet cohorts, and must not change what any cohort's verdict is.
        let request = Request {
            filter: Filter { since: None, ..filter.clone() },
            keeps_inactive: filter.since.is_some(),
            max_age: ANY_AGE,
            ..Request::new(Scope::All, now)
        };
        let mut report = self.check(&request)?;
        report.inactive_cohorts += report
            .cohorts
            .extract_if(.., |cohort| Some(cohort.last_active_at) < filter.since)
            .count();
        let (selection, settings) = (Selection::from(&filter), &self.config.detection.cohort);
        let is_halted = |session: &Session| {
            Ok::<_, crate::Error>(self.store.gate_state(&session.key)?.1.halt.is_some())
        };

        let idle_since = Time(now.0 - 60_000 * i64::from(settings.idle_minutes));
        let recent = Selection { active_since: Some(idle_since), since: None, ..selection.clone() };
        let mut running = Vec::new();
        for session in
            self.store.select(&recent, Slice { take: MAX_RUNNING, ..Slice::default() })?
        {
            if !settings.is_over(&session, now) {
                let is_halted = is_halted(&session)?;
                running.push((session, is_halted));
            }
        }
        let mut halts = Vec::new();
        for (key, entry) in self.store.latest_decisions(MAX_DECISIONS)? {
            if entry.action == Action::Halt
                && halts.len() < MAX_HALTS
                && Some(entry.time) >= filter.since
                && let Some(session) = self
                    .store
                    .summary(&key)?
                    .filter(|session| filter.fits(&settings.cohort_of(session)))
            {
                // An earlier halt of the same session has been lifted.
                let is_halted = is_halted(&session)?
                    && halts.iter().all(|(later, ..): &(Session, _, _)| later.key != session.key);
                halts.push((session, entry, is_halted));
            }
        }
        let newest =
            report.cohorts.iter().map(|cohort| cohort.last_active_at).max().unwrap_or(now).min(now);
        let first_day = zone
            .to_datetime(Time(newest.0 - (ACTIVE_DAYS as i64 - 1) * 86_400_000).timestamp())
            .date();
        let since = filter.since.or(zone.to_timestamp(first_day.into()).ok().map(Time::from));
        let mut spend = Spend::default();
        for costs in self.store.costs(&Selection { since, ..selection })? {
            *spend.days.entry(zone.to_datetime(costs.start.timestamp()).date()).or_default() +=
                costs.usd;
            spend.is_lower_bound |= costs.is_lower_bound;
            spend.sessions += costs.sessions;
            spend.unpriced += costs.unpriced;
        }
        Ok(Overview {
            report,
            running,
            halts,
            spend,
            is_store_empty: self.store.groups(None, None)?.is_empty(),
        })
    }

    pub fn listing(&mut self, selection: &Selection, slice: Slice) -> Result<Listing> {
        self.refresh()?;
        Ok(Listing {
            sessions: self.store.select(selection, slice)?,
            total: self.store.count(selection)?,
        })
    }

    /// The agents and the projects that there are sessions of.
    pub fn choices(&self) -> Result<[Vec<String>; 2]> {
        let groups = self.store.groups(None, None)?;
        let sorted = |names: std::collections::BTreeSet<String>| Vec::from_iter(names);
        Ok([
            sorted(groups.iter().map(|group| group.agent.clone()).collect()),
            sorted(groups.into_iter().filter_map(|group| group.project).collect()),
        ])
    }
}

//! Gathers what the dashboard's pages show, at a cost that grows little with the store.

mod cohort;
mod overview;
mod session;

use std::collections::BTreeSet;
use std::time::Duration;

use driftgate_api::Filter;
use driftgate_api::check::{CheckRequest, MAX_AGE_DAYS};
use driftgate_api::pages::{Choices, Cost, ListRequest, Listing};
use driftgate_config::Config;
use driftgate_model::Time;
use driftgate_store::{Selection, Store};

pub use self::cohort::{charts, cohort_page};
pub use self::overview::overview;
pub use self::session::session_page;
use crate::error::Result;
use crate::{check, projects, query};

/// Gives every cohort, however old, the verdict that `check` gives it when it is checked alone.
fn check_each(
    store: &mut dyn Store,
    config: &Config,
    filter: &Filter,
    now: Time,
) -> Result<check::Checked> {
    let request = CheckRequest {
        filter: filter.clone(),
        keeps_inactive: true,
        max_age: Some(Duration::from_secs(MAX_AGE_DAYS * 86_400)),
        ..CheckRequest::default()
    };
    check::check(store, config, &request, now)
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
        None => query::selection(&projects::follow(store, config, filter)?),
    };
    let mut cost = Cost::default();
    for costs in store.costs(&selection)? {
        cost += crate::spend::cost_of(costs);
    }
    Ok(Listing { sessions: store.select(&selection, *slice)?, total: cost.sessions, cost })
}

pub fn choices(store: &dyn Store) -> Result<Choices> {
    let groups = store.groups(None, None)?;
    let agents: BTreeSet<String> = groups.iter().map(|(group, _)| group.agent.clone()).collect();
    let projects: BTreeSet<String> =
        groups.into_iter().filter_map(|(group, _)| group.project).collect();
    Ok(Choices {
        agents: Vec::from_iter(agents),
        projects: Vec::from_iter(projects),
        models: store.models()?,
    })
}

//! Adds up what has been spent today, for `status` and the daily budgets.

use std::ops::Range;

use driftgate_analysis::trajectory::{StepKind, Trajectory};
use driftgate_api::pages::Cost;
use driftgate_config::Config;
use driftgate_model::{Session, SessionKey, Time};
use driftgate_store::{Costs, Selection, Slice, Store};
use jiff::tz::TimeZone;

use crate::diagnosis::for_each_trajectory;
use crate::error::{Error, Result};

/// From the last midnight to the next.
pub(crate) fn day_of(now: Time, zone: &TimeZone) -> Result<Range<Time>> {
    let midnights = || {
        let start = now.timestamp().to_zoned_datetime(zone.clone()).start_of_day()?;
        let end = start.tomorrow()?.start_of_day()?;
        Ok(start.timestamp().into()..end.timestamp().into())
    };
    midnights().map_err(|error: jiff::Error| Error::invalid(error.to_string()))
}

/// What the selected sessions have cost since `midnight`, without the session `except`. One that
/// began earlier counts with its later responses only.
pub(crate) fn since(
    store: &dyn Store,
    config: &Config,
    selection: &Selection,
    midnight: Time,
    except: Option<&SessionKey>,
) -> Result<Cost> {
    let mut cost = Cost::default();
    for costs in store.costs(&Selection { since: Some(midnight), ..selection.clone() })? {
        cost += cost_of(costs);
    }
    if let Some(own) = except.map(|key| store.summary(key)).transpose()?.flatten()
        && own.started_at >= midnight
        && is_selected(&own, selection)
    {
        cost.usd -= own.readings.value("cost_usd").unwrap_or(0.0);
    }
    let overnight =
        Selection { until: Some(midnight), active_since: Some(midnight), ..selection.clone() };
    let sessions = store.select(&overnight, Slice { take: usize::MAX, ..Slice::default() })?;
    let keys = sessions.into_iter().map(|session| session.key).filter(|key| Some(key) != except);
    for_each_trajectory(store, config, &Vec::from_iter(keys), |_, trajectory| {
        cost += of_trajectory(trajectory, midnight);
    })?;
    Ok(cost)
}

/// What one session's responses have cost since `midnight`.
pub(crate) fn of_trajectory(trajectory: &Trajectory, midnight: Time) -> Cost {
    let mut cost = Cost { sessions: 1, ..Cost::default() };
    for step in trajectory.steps.iter().filter(|step| step.time >= midnight) {
        if let StepKind::ModelCall(call) = &step.kind {
            cost.usd += call.cost_usd.unwrap_or(0.0);
            cost.is_lower_bound |= call.cost_usd.is_none();
        }
    }
    cost.unpriced = usize::from(cost.is_lower_bound && cost.usd == 0.0);
    cost
}

pub(crate) fn cost_of(Costs { usd, sessions, unpriced, is_lower_bound, .. }: Costs) -> Cost {
    Cost { usd, sessions, unpriced, is_lower_bound }
}

/// Whether a session matches the selection's project and labels, the only fields that the daily budgets select by.
fn is_selected(session: &Session, selection: &Selection) -> bool {
    selection.project.as_ref().is_none_or(|project| *project == session.project)
        && selection.labels.iter().all(|(key, value)| session.labels.get(key) == Some(value))
}

//! Rolls metrics up by time, model, version, project or label.

use crate::projects;
use driftgate_store::Store;
use driftgate_config::Config;
use std::collections::{BTreeSet, HashMap, HashSet};

use driftgate_analysis::metrics::{self, Metric, Shape};
use driftgate_api::rollup::{By, Group, Pooled, Rollup};
use driftgate_model::{Measure, Session, Time};
use driftgate_store::{Grain, Tally};
use jiff::tz::TimeZone;

use crate::error::{Result};
use driftgate_api::Filter;
use crate::{query};

/// The metrics, which are all unless some are named, and the groups. A store that can does the adding.
pub fn roll_up(store: &dyn Store, config: &Config,
    filter: &Filter,
    by: &By,
    named: Vec<&'static Metric>,
    zone: &TimeZone,
) -> Result<(Vec<&'static Metric>, Vec<Group>)> {
    let filter = &projects::follow(store, config, filter)?;
    let tallies = by.grain().map(|grain| store.tally(&filter.into(), &grain));
    let Some(tallies) = tallies.transpose()?.flatten() else {
        let sessions = query::sessions(store, config, filter)?;
        let metrics = if named.is_empty() { metrics::of_sessions(&sessions) } else { named };
        return roll_up(&sessions, by, &metrics, zone).map(|groups| (metrics, groups));
    };
    let names: BTreeSet<&str> = tallies.iter().map(|tally| tally.metric.as_str()).collect();
    let metrics = if named.is_empty() { metrics::with_scores(names) } else { named };
    let groups = merge(&tallies, by, &metrics, zone);
    Ok((metrics, groups))
}

/// Gives what [`roll_up`] would for the sessions that were tallied.
fn merge(tallies: &[Tally], by: &By, metrics: &[&Metric], zone: &TimeZone) -> Vec<Group> {
    let (mut members, mut dates) = (HashMap::<_, Vec<&Tally>>::new(), HashMap::new());
    for tally in tallies {
        let date = || by.key(&Session { started_at: tally.first, ..Session::default() }, zone);
        let key = if by.is_timeline() {
            &*dates.entry(tally.first).or_insert_with(date)
        } else {
            &tally.key
        };
        members.entry(key.clone()).or_default().push(tally);
    }
    let group = |(key, tallies): (Option<String>, Vec<&Tally>)| {
        let of = |name: &'static str| tallies.iter().filter(move |tally| tally.metric == name);
        // Every session has this metric, if only as unknown.
        let sessions: usize = of("tool_calls").map(|tally| tally.sessions).sum();
        let pool = |metric: &&Metric| {
            let add = |sums: [f64; 6], tally: &&Tally| {
                std::array::from_fn(|at| sums[at] + tally.terms[at])
            };
            let mut terms = of(metric.name).fold([0.0; 6], add);
            if metric.shape == Shape::TotalPerTask {
                let known = of(metric.name).filter(|tally| tally.terms[2] > 0.0);
                (terms[1], terms[3]) =
                    (known.map(|it| &it.task).collect::<HashSet<_>>().len() as f64, terms[2]);
            }
            driftgate_frames::pool(&terms, sessions as f64)
        };
        let first: Option<Time> = tallies.iter().map(|tally| tally.first).min();
        (first, Group { key, sessions, values: metrics.iter().map(pool).collect() })
    };
    let mut groups: Vec<_> = members.into_iter().map(group).collect();
    groups.sort_by(|(a, one), (b, other)| (a, &one.key).cmp(&(b, &other.key)));
    groups.into_iter().map(|(_, group)| group).collect()
}

/// The groups, in the order in which their first sessions started.
pub fn roll_up(
    sessions: &[Session],
    by: &By,
    metrics: &[&Metric],
    zone: &TimeZone,
) -> Result<Vec<Group>> {
    let keys: Vec<Option<String>> = sessions.iter().map(|session| by.key(session, zone)).collect();
    let column = |metric: &&Metric| {
        let mut tasks_seen = HashSet::new();
        let measure = |(session, group): (&Session, &Option<String>)| {
            let measure = session.readings.measure(metric.name)?.clone();
            if metric.shape != Shape::TotalPerTask {
                return Some(measure);
            }
            let is_new_task =
                tasks_seen.insert((group.clone(), session.labels.get("task").cloned()));
            Some(Measure { per: Some(f64::from(is_new_task)), ..measure })
        };
        sessions.iter().zip(&keys).map(measure).collect()
    };
    Ok(driftgate_frames::roll_up(&keys, &metrics.iter().map(column).collect::<Vec<_>>())?)
}

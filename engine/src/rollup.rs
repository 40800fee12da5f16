//! Adds metrics up by group. Sessions, and the partial sums that a store makes, go through the same roll-up.

use std::collections::{BTreeSet, HashMap, HashSet};

use driftgate_analysis::metrics::{self, Metric, Shape};
use driftgate_api::rollup::{By, Group, Pooled, Rollup};
use driftgate_api::{self as api, Filter};
use driftgate_config::Config;
use driftgate_frames::Row;
use driftgate_model::outcome::TASK_LABEL;
use driftgate_model::{Measure, Session};
use driftgate_store::{Grain, Store, Tally};
use jiff::tz::TimeZone;

use crate::error::{Result, unavailable};
use crate::{projects, query};

/// Adds up the named metrics, or all if none is named. The store does most of the adding if it can.
pub(crate) fn of_store(
    store: &dyn Store,
    config: &Config,
    filter: &Filter,
    by: &By,
    names: &[String],
    zone: &TimeZone,
) -> Result<Rollup> {
    let named = names.iter().map(|name| metrics::named(name).map_err(api::Error::Invalid));
    let named = named.collect::<api::Result<Vec<_>>>()?;
    let selection = query::selection(&projects::follow(store, config, filter)?);
    let tallies = grain(by).map(|grain| store.tally(&selection, &grain)).transpose()?.flatten();
    let Some(mut tallies) = tallies else {
        let sessions = query::sessions(store, config, filter)?;
        let metrics = if named.is_empty() { metrics::of_sessions(&sessions) } else { named };
        return Ok(of_sessions(&sessions, by, &metrics, zone)?);
    };
    let known: BTreeSet<&str> = tallies.iter().map(|tally| tally.metric.as_str()).collect();
    let metrics = if named.is_empty() { metrics::with_scores(known) } else { named };
    tallies.sort_by(|a, b| (a.first, &a.key).cmp(&(b.first, &b.key)));
    Ok(add_up(rows_of_tallies(&tallies, by, &metrics, zone), &metrics)?)
}

/// Adds up sessions that are in the order in which they started.
pub fn of_sessions(
    sessions: &[Session],
    by: &By,
    metrics: &[&Metric],
    zone: &TimeZone,
) -> api::Result<Rollup> {
    let row = |session: &'_ Session| {
        let terms = |metric: &&Metric| session.readings.measure(metric.name).map(Measure::terms);
        let terms = metrics.iter().map(|metric| terms(metric).unwrap_or_default()).collect();
        (
            Row { key: by.key(session, zone), sessions: 1, terms },
            session.labels.get(TASK_LABEL).cloned(),
        )
    };
    add_up(sessions.iter().map(row).collect(), metrics)
}

/// One row for each key and task, with that task.
fn rows_of_tallies(
    tallies: &[Tally],
    by: &By,
    metrics: &[&Metric],
    zone: &TimeZone,
) -> Vec<(Row, Option<String>)> {
    let mut rows: Vec<(Row, Option<String>)> = Vec::new();
    let mut places = HashMap::new();
    for Tally { key, task, metric, first, sessions, terms } in tallies {
        let place = *places.entry((first, key, task)).or_insert_with(|| {
            let dated = || by.key(&Session { started_at: *first, ..Session::default() }, zone);
            let key = if by.is_timeline() { dated() } else { key.clone() };
            rows.push((
                Row { key, sessions: 0, terms: vec![Default::default(); metrics.len()] },
                task.clone(),
            ));
            rows.len() - 1
        });
        let row = &mut rows[place].0;
        // Every session has this metric, if only as unknown.
        if metric == "tool_calls" {
            row.sessions += sessions;
        }
        for (sums, _) in row.terms.iter_mut().zip(metrics).filter(|(_, own)| own.name == metric) {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
    rows
}

fn add_up(rows: Vec<(Row, Option<String>)>, metrics: &[&Metric]) -> api::Result<Rollup> {
    let (mut rows, tasks): (Vec<Row>, Vec<_>) = rows.into_iter().unzip();
    // A total per task is a ratio, in which each task of a group counts once.
    for (at, _) in metrics.iter().enumerate().filter(|(_, it)| it.shape == Shape::TotalPerTask) {
        let mut seen = HashSet::new();
        for (row, task) in rows.iter_mut().zip(&tasks) {
            let [_, per, known, ratios, ..] = &mut row.terms[at];
            *per = f64::from(*known > 0.0 && seen.insert((row.key.clone(), task)));
            *ratios = *known;
        }
    }
    let group = |Row { key, sessions, terms }| Group {
        key,
        sessions,
        values: terms.iter().map(|sums| pool(sums, sessions)).collect(),
    };
    Ok(Rollup {
        metrics: metrics.iter().map(|metric| metric.name.to_owned()).collect(),
        groups: driftgate_frames::sum_by_key(&rows)
            .map_err(unavailable)?
            .into_iter()
            .map(group)
            .collect(),
    })
}

/// A metric's value over a group, from the sums of its measures' [terms](Measure::terms).
fn pool(
    &[amount, per, known, ratios, estimates, undercounts]: &[f64; 6],
    sessions: usize,
) -> Pooled {
    let is_ratio = ratios > 0.0;
    let is_partial_total = !is_ratio && known < sessions as f64;
    let measure = Measure { per: is_ratio.then_some(per), ..Measure::total(amount) };
    Pooled {
        // "At least nothing" says no more than "unknown".
        value: measure.value().filter(|value| known > 0.0 && !(is_partial_total && *value == 0.0)),
        known: known as usize,
        is_estimate: estimates > 0.0,
        is_lower_bound: undercounts > 0.0 || is_partial_total,
    }
}

/// The grouping for the store's partial sums. `None` if the store cannot group in this way.
fn grain(by: &By) -> Option<Grain> {
    Some(match by {
        By::Day | By::Week | By::Month => Grain::Time,
        By::Agent => Grain::Agent,
        By::Model => Grain::Model,
        By::Version => Grain::Version,
        By::Project => Grain::Project,
        By::Label(key) => Grain::Label(key.clone()?),
        By::Session => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pooled(measures: &[Option<Measure>]) -> Pooled {
        let row = |measure: &Option<Measure>| {
            let terms = vec![measure.as_ref().map(Measure::terms).unwrap_or_default()];
            (Row { key: None, sessions: 1, terms }, None)
        };
        add_up(measures.iter().map(row).collect(), &[&metrics::ALL[0]]).unwrap().groups[0].values[0]
    }

    #[test]
    fn a_ratio_is_pooled_and_not_averaged() {
        let measures = [(1.0, 1.0), (0.0, 9.0), (5.0, 0.0)]
            .map(|(amount, per)| Some(Measure::ratio(amount, per)));
        assert_eq!(pooled(&measures).value, Some(0.6));
    }

    #[test]
    fn unknown_is_not_zero() {
        assert_eq!(pooled(&[None, None]).value, None);
        assert_eq!(pooled(&[None, Some(Measure::total(0.0))]).value, None);
        let partial = pooled(&[None, Some(Measure::total(3.0))]);
        assert_eq!((partial.value, partial.known, partial.is_lower_bound), (Some(3.0), 1, true));
    }
}

//! Adds metrics up by group. Sessions, and the partial sums that a store makes, go through the same roll-up.

use std::collections::{BTreeSet, HashMap, HashSet};

use driftgate_analysis::metrics::{self, Metric, Shape};
use driftgate_api::rollup::{By, Group, Pooled, Rollup};
use driftgate_api::{self as api, Filter};
use driftgate_config::Config;
use driftgate_frames::Row;
use driftgate_model::outcome::TASK_LABEL;
use driftgate_model::slice::Position;
use driftgate_model::{Measure, Session};
use driftgate_store::{Grain, Slice, Store, Tally};
use jiff::tz::TimeZone;

use crate::error::{Result, unavailable};
use crate::{projects, query};

/// Adds up the named metrics, or all if none is named, and gives the last `limit` groups. The store does most
/// of the adding if it can.
pub(crate) fn of_store(
    store: &dyn Store,
    config: &Config,
    filter: &Filter,
    by: &By,
    names: &[String],
    zone: &TimeZone,
    limit: Option<usize>,
) -> Result<Rollup> {
    let named = names.iter().map(|name| metrics::named(name).map_err(api::Error::Invalid));
    let mut sums = Sums::new(named.collect::<api::Result<_>>()?);
    let limit = limit.filter(|limit| *limit > 0);
    let mut selection = query::selection(&projects::follow(store, config, filter)?);
    if let (By::Session, Some(skip)) = (by, limit) {
        let left_out = store.select(&selection, Slice { skip, take: 1, ..Slice::default() })?;
        selection.after = left_out.first().map(Position::of);
    }
    match grain(by).map(|grain| store.tally(&selection, &grain)).transpose()?.flatten() {
        Some(mut tallies) => {
            sums.widen(tallies.iter().map(|tally| tally.metric.as_str()));
            tallies.sort_by(|a, b| (a.first, &a.key).cmp(&(b.first, &b.key)));
            sums.add(rows_of_tallies(&tallies, by, &sums.metrics, zone))?;
        }
        None => query::scan(store, selection, |page| Ok(sums.add_sessions(&page, by, zone)?))?,
    }
    let mut rollup = sums.finish()?;
    rollup.groups.drain(..rollup.groups.len().saturating_sub(limit.unwrap_or(usize::MAX)));
    Ok(rollup)
}

/// A roll-up in progress. It holds each group's running sums, and no sessions.
pub struct Sums {
    metrics: Vec<&'static Metric>,
    /// Whether each score that turns up becomes a further metric.
    takes_all: bool,
    note: Option<String>,
    rows: Vec<Row>,
    /// How many rows there were when they were last added up.
    groups: usize,
    /// The (metric, group, task) combinations counted so far, so that a per-task metric counts each task once in a
    /// group.
    tasks: HashSet<(&'static str, Option<String>, Option<String>)>,
}

impl Sums {
    /// Begins a roll-up of these metrics, or of all if there are none.
    pub fn new(named: Vec<&'static Metric>) -> Self {
        let takes_all = named.is_empty();
        let metrics = if takes_all { metrics::ALL.iter().collect() } else { named };
        Self { metrics, takes_all, note: None, rows: Vec::new(), groups: 0, tasks: HashSet::new() }
    }

    /// Adds the next sessions, in the order in which they started.
    pub fn add_sessions(
        &mut self,
        sessions: &[Session],
        by: &By,
        zone: &TimeZone,
    ) -> api::Result<()> {
        self.widen(metrics::score_names(sessions).into_iter());
        let row = |session: &Session| {
            let terms =
                |metric: &&Metric| session.readings.measure(metric.name).map(Measure::terms);
            let terms =
                self.metrics.iter().map(|metric| terms(metric).unwrap_or_default()).collect();
            let task = session.labels.get(TASK_LABEL).cloned();
            (Row { key: by.key(session, zone), sessions: 1, terms }, task)
        };
        let mut rows = Vec::from_iter(sessions.iter().map(|it| (it.started_at, row(it))));
        if *by != By::Session {
            // Groups that began together come in the order of their keys, as they do from a store's own sums.
            rows.sort_by(|(a, (one, _)), (b, (other, _))| (a, &one.key).cmp(&(b, &other.key)));
        }
        self.add(rows.into_iter().map(|(_, row)| row).collect())
    }

    /// The groups, in the order in which they first appeared.
    pub fn finish(self) -> api::Result<Rollup> {
        let group = |Row { key, sessions, terms }| Group {
            key,
            sessions,
            values: terms.iter().map(|sums| pool(sums, sessions)).collect(),
        };
        let rows = driftgate_frames::sum_by_key(&self.rows).map_err(unavailable)?;
        Ok(Rollup {
            metrics: self.metrics.iter().map(|metric| metric.name.to_owned()).collect(),
            groups: rows.into_iter().map(group).collect(),
            note: self.note,
        })
    }

    /// Adds a column for each new score among these names, unless the roll-up is of named metrics only.
    fn widen<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        if !self.takes_all {
            return;
        }
        let known: Vec<&str> = self.metrics.iter().map(|metric| metric.name).collect();
        let mut names: BTreeSet<&str> = names.collect();
        names.extend(&known);
        self.note = self.note.take().or_else(|| metrics::unlisted_scores(&names));
        self.metrics = metrics::with_scores(names);
        let places =
            self.metrics.iter().map(|metric| known.iter().position(|it| *it == metric.name));
        let places = Vec::from_iter(places);
        if places.contains(&None) {
            for Row { terms, .. } in &mut self.rows {
                *terms =
                    places.iter().map(|place| place.map_or([0.0; 6], |at| terms[at])).collect();
            }
        }
    }

    /// Adds rows to the sums. Each row is paired with its `task` label, if it has one.
    fn add(&mut self, rows: Vec<(Row, Option<String>)>) -> api::Result<()> {
        for (mut row, task) in rows {
            // A total per task is a ratio, in which each task of a group counts once.
            for (metric, [_, per, known, ratios, ..]) in self.metrics.iter().zip(&mut row.terms) {
                if metric.shape == Shape::TotalPerTask && *known > 0.0 {
                    *per =
                        f64::from(self.tasks.insert((metric.name, row.key.clone(), task.clone())));
                    *ratios = *known;
                }
            }
            self.rows.push(row);
        }
        // Rows are merged only once their number has doubled, which keeps the total work linear however many groups
        // there are.
        if self.rows.len() > 2 * self.groups {
            self.rows = driftgate_frames::sum_by_key(&self.rows).map_err(unavailable)?;
            self.groups = self.rows.len();
        }
        Ok(())
    }
}

/// Turns the store's partial sums into rows, split by group key and task. Each row is paired with its task.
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
        // Sessions are counted from `tool_calls` alone, as every session has that metric, even if its value is unknown.
        if metric == "tool_calls" {
            row.sessions += sessions;
        }
        for (sums, _) in row.terms.iter_mut().zip(metrics).filter(|(_, own)| own.name == metric) {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
    rows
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
        // A partial total of 0 means only "at least 0", so it is reported as unknown.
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
    use driftgate_model::{Gap, Readings};

    use super::*;

    fn pooled(measures: &[Option<Measure>]) -> Pooled {
        let row = |measure: &Option<Measure>| {
            let terms = vec![measure.as_ref().map(Measure::terms).unwrap_or_default()];
            (Row { key: None, sessions: 1, terms }, None)
        };
        let mut sums = Sums::new(vec![&metrics::ALL[0]]);
        measures.iter().for_each(|measure| sums.add(vec![row(measure)]).unwrap());
        sums.finish().unwrap().groups[0].values[0]
    }

    #[test]
    fn a_score_that_turns_up_late_keeps_the_earlier_sums_in_their_columns() {
        let mut sums = Sums::new(Vec::new());
        for (name, value) in [("score.b", 1.0), ("score.a", 5.0), ("score.b", 3.0)] {
            let unknown = metrics::ALL.iter().map(|it| (it.name.to_owned(), Err(Gap::NotRecorded)));
            let readings = unknown.chain([(name.to_owned(), Ok(Measure::ratio(value, 1.0)))]);
            let session = Session { readings: Readings(readings.collect()), ..Session::default() };
            sums.add_sessions(&[session], &By::Agent, &TimeZone::UTC).unwrap();
        }
        let Rollup { metrics: names, groups, .. } = sums.finish().unwrap();
        let scores = names.iter().zip(&groups[0].values).skip(metrics::ALL.len());
        let scores = Vec::from_iter(scores.map(|(name, pooled)| (name.as_str(), pooled.value)));
        assert_eq!(scores, [("score.a", Some(5.0)), ("score.b", Some(2.0))]);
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

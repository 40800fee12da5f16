//! Adds up sessions' metrics by group, and writes Parquet.
//!
//! A **measure** is one metric's value in one session. [`roll_up`] groups sessions by a key, and
//! **pools** each metric's measures into one value for each group. This is the only crate that uses
//! polars.

#![warn(missing_docs)]

mod error;
mod parquet;

use driftgate_model::Measure;
use polars::prelude::{Column, DataFrame};

pub use self::error::Error;
pub use self::parquet::ParquetWriter;

/// The sessions that have one key, and their pooled metrics.
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    /// The key, or `None` for the sessions that have none.
    pub key: Option<String>,
    /// How many sessions have the key.
    pub sessions: usize,
    /// One value for each metric, in the order in which the metrics were given.
    pub values: Vec<Pooled>,
}

/// One metric over a group. Totals are summed. A ratio is the sum of its numerators over the sum of
/// its denominators, so 1/1 and 0/9 pool to 0.1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pooled {
    /// The pooled value, or `None` if it is unknown.
    pub value: Option<f64>,
    /// How many of the group's sessions have a value for the metric.
    pub known: usize,
    /// Whether any session's value is an estimate.
    pub is_estimate: bool,
    /// Whether the true value may be higher: logs undercount it, or it is a total that some
    /// sessions lack.
    pub is_lower_bound: bool,
}

/// How many [`Measure::terms`] there are.
const TERMS: usize = 6;

/// Groups sessions by key, in the order in which the keys first appear.
///
/// `keys` has one entry for each session. So does each list in `metrics`, in the same order.
pub fn roll_up(
    keys: &[Option<String>],
    metrics: &[Vec<Option<Measure>>],
) -> Result<Vec<Group>, Error> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let mut columns = vec![
        Column::new("key".into(), keys),
        Column::new("sessions".into(), vec![1.0; keys.len()]),
    ];
    for measures in metrics {
        let terms: Vec<_> =
            measures.iter().map(|it| it.as_ref().map_or([0.0; TERMS], Measure::terms)).collect();
        for term in 0..TERMS {
            let values: Vec<f64> = terms.iter().map(|terms| terms[term]).collect();
            columns.push(Column::new(columns.len().to_string().into(), values));
        }
    }
    let frame = DataFrame::new(keys.len(), columns)?;
    // The lazy engine that the warning points to would double the build time for this one call.
    #[expect(deprecated)]
    let sums = frame.group_by_stable(["key"])?.sum()?;

    let keys = sums.column("key")?.str()?;
    let numbers = sums.columns()[1..].iter().map(Column::f64).collect::<Result<Vec<_>, _>>()?;
    let group = |row: usize| {
        let sums: Vec<f64> = numbers.iter().map(|column| column.get(row).unwrap_or(0.0)).collect();
        let values = sums[1..].as_chunks().0.iter().map(|terms| pool(terms, sums[0])).collect();
        Group { key: keys.get(row).map(str::to_owned), sessions: sums[0] as usize, values }
    };
    Ok((0..sums.height()).map(group).collect())
}

/// Pools one metric from the sums of its [`Measure::terms`] over a group of this many `sessions`.
pub fn pool(sums: &[f64; TERMS], sessions: f64) -> Pooled {
    let [amount, per, known, ratios, estimates, undercounts] = *sums;
    let is_ratio = ratios > 0.0;
    let is_partial_total = !is_ratio && known < sessions;
    let measure = Measure { per: is_ratio.then_some(per), ..Measure::total(amount) };
    Pooled {
        // A partial total of 0 would read as "at least 0", which says no more than "unknown".
        value: measure.value().filter(|value| known > 0.0 && !(is_partial_total && *value == 0.0)),
        known: known as usize,
        is_estimate: estimates > 0.0,
        is_lower_bound: undercounts > 0.0 || is_partial_total,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pooled(measures: Vec<Option<Measure>>) -> Pooled {
        roll_up(&vec![None; measures.len()], &[measures]).unwrap()[0].values[0]
    }

    #[test]
    fn groups_keep_their_order() {
        let keys = ["b", "a", "b"].map(|key| Some(key.to_owned()));
        let groups =
            roll_up(&keys, &[[1.0, 2.0, 4.0].map(|n| Some(Measure::total(n))).to_vec()]).unwrap();
        let rows: Vec<_> = groups
            .iter()
            .map(|group| (group.key.as_deref(), group.sessions, group.values[0].value))
            .collect();
        assert_eq!(rows, [(Some("b"), 2, Some(5.0)), (Some("a"), 1, Some(2.0))]);
    }

    #[test]
    fn a_ratio_is_pooled_and_not_averaged() {
        let measures = [(1.0, 1.0), (0.0, 9.0), (5.0, 0.0)]
            .map(|(amount, per)| Some(Measure::ratio(amount, per)));
        assert_eq!(pooled(measures.to_vec()).value, Some(0.6));
    }

    #[test]
    fn unknown_is_not_zero() {
        assert_eq!(pooled(vec![None, None]).value, None);
        assert_eq!(pooled(vec![None, Some(Measure::total(0.0))]).value, None);
        let partial = pooled(vec![None, Some(Measure::total(3.0))]);
        assert_eq!((partial.value, partial.known, partial.is_lower_bound), (Some(3.0), 1, true));
    }
}

//! Adds up rows by key, for every roll-up of metrics.

use polars::prelude::{Column, DataFrame};

use crate::error::Error;

/// How many [terms](driftgate_model::Measure::terms) a measure has.
const TERMS: usize = 6;

/// One session, or several that have been added up.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// The group that it belongs to.
    pub key: Option<String>,
    /// How many sessions it stands for.
    pub sessions: usize,
    /// For each metric, the sums of its measures' [terms](driftgate_model::Measure::terms).
    pub terms: Vec<[f64; TERMS]>,
}

/// Adds up the rows that have the same key, in order of first appearance. All must have the same metrics.
pub fn sum_by_key(rows: &[Row]) -> Result<Vec<Row>, Error> {
    let Some(first) = rows.first() else { return Ok(Vec::new()) };
    let keys: Vec<Option<&str>> = rows.iter().map(|row| row.key.as_deref()).collect();
    let sessions: Vec<f64> = rows.iter().map(|row| row.sessions as f64).collect();
    let mut columns =
        vec![Column::new("key".into(), keys), Column::new("sessions".into(), sessions)];
    for at in 0..first.terms.as_flattened().len() {
        let values: Vec<f64> = rows.iter().map(|row| row.terms.as_flattened()[at]).collect();
        columns.push(Column::new(at.to_string().into(), values));
    }
    let frame = DataFrame::new(rows.len(), columns)?;
    // The lazy engine that the warning points to would double the build time for this one call.
    #[expect(deprecated)]
    let sums = frame.group_by_stable(["key"])?.sum()?;

    let keys = sums.column("key")?.str()?;
    let numbers = sums.columns()[1..].iter().map(Column::f64).collect::<Result<Vec<_>, _>>()?;
    let row = |at: usize| {
        let sums: Vec<f64> = numbers.iter().map(|column| column.get(at).unwrap_or(0.0)).collect();
        let terms = sums[1..].as_chunks().0.to_vec();
        Row { key: keys.get(at).map(str::to_owned), sessions: sums[0] as usize, terms }
    };
    Ok((0..sums.height()).map(row).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_keep_their_order() {
        let row = |key: &str, sessions, term| Row {
            key: Some(key.to_owned()),
            sessions,
            terms: vec![[term; TERMS]],
        };
        let sums = sum_by_key(&[row("b", 1, 1.0), row("a", 1, 2.0), row("b", 1, 4.0)]).unwrap();
        assert_eq!(sums, [row("b", 2, 5.0), row("a", 1, 2.0)]);
    }
}

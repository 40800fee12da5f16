//! Counts how often each rule has been right, separately for each of its rubrics.

use std::collections::{BTreeMap, HashSet};

use driftgate_model::ledger::{self, Ruling};
use serde::Serialize;

use crate::ledger::Item;

/// The fewest rulings for which a precision is given. A percentage of fewer would mislead.
pub const FEWEST_RULINGS: usize = 5;

/// How the findings of one rule, under one rubric, have been ruled.
#[derive(Debug, Default, Clone, Serialize, schemars::JsonSchema)]
pub struct Calibration {
    /// The rule or detector that raised the findings.
    pub rule: String,
    /// The fingerprint of the rule as it was configured.
    pub rubric: String,
    /// How many findings the rule raised.
    pub fired: usize,
    /// How many of the findings have a ruling.
    pub judged: usize,
    /// How many of the findings were ruled confirmed.
    pub confirmed: usize,
    /// How many of the findings were ruled wrong.
    pub wrong: usize,
    /// How many of the findings have no ruling yet.
    pub open: usize,
    /// The share of the ruled findings that were confirmed, from 0 to 1. Null with fewer than five rulings.
    pub precision: Option<f64>,
    /// What the findings cost to raise, in US dollars. Null if none of them has a known cost.
    pub cost_usd: Option<f64>,
    /// The judge that raised the findings. Null if they did not come from a judge.
    pub judge: Option<String>,
}

/// Counts the findings and their rulings, with one row for each rule and rubric.
pub fn calibrate(items: &[Item]) -> Vec<Calibration> {
    let (mut rows, mut seen) = (BTreeMap::<_, Calibration>::new(), HashSet::new());
    for Item { entry, history, .. } in items.iter().filter(|item| seen.insert(&item.entry.id)) {
        let row = rows.entry((&entry.rule, &entry.rubric)).or_insert_with(|| Calibration {
            rule: entry.rule.clone(),
            rubric: entry.rubric.clone(),
            judge: entry.judge.clone(),
            ..Calibration::default()
        });
        *match ledger::ruling(history) {
            Some(Ruling::Confirmed) => &mut row.confirmed,
            Some(Ruling::Wrong) => &mut row.wrong,
            None => &mut row.open,
        } += 1;
        (row.fired, row.judged) = (row.fired + 1, row.confirmed + row.wrong);
        row.precision =
            (row.judged >= FEWEST_RULINGS).then(|| row.confirmed as f64 / row.judged as f64);
        row.cost_usd = row.cost_usd.into_iter().chain(entry.cost_usd).reduce(|a, b| a + b);
    }
    rows.into_values().collect()
}

/// The row with the lowest precision, among those that have a precision and at least one wrong finding.
pub fn noisiest(rows: &[Calibration]) -> Option<&Calibration> {
    let known =
        rows.iter().filter(|row| row.wrong > 0).filter_map(|row| Some((row.precision?, row)));
    known.min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.wrong.cmp(&a.1.wrong))).map(|(_, row)| row)
}

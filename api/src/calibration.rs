//! How often each rule has been right, under each of its rubrics apart.

use std::collections::{BTreeMap, HashSet};

use driftgate_model::ledger::{self, Ruling};
use serde::Serialize;

use crate::ledger::Item;

/// A percentage of fewer would only look like knowledge.
pub const FEWEST_RULINGS: usize = 5;

#[derive(Debug, Default, Clone, Serialize, schemars::JsonSchema)]
pub struct Calibration {
    pub rule: String,
    pub rubric: String,
    pub fired: usize,
    pub judged: usize,
    pub confirmed: usize,
    pub wrong: usize,
    pub open: usize,
    pub precision: Option<f64>,
    pub cost_usd: Option<f64>,
    pub judge: Option<String>,
}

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

/// Of those that have a precision and have been wrong, the one that is right least often.
pub fn noisiest(rows: &[Calibration]) -> Option<&Calibration> {
    let known =
        rows.iter().filter(|row| row.wrong > 0).filter_map(|row| Some((row.precision?, row)));
    known.min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.wrong.cmp(&a.1.wrong))).map(|(_, row)| row)
}

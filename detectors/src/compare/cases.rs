//! Compares two arms case by case.

use std::collections::BTreeSet;

use serde::Serialize;
use statrs::distribution::{Discrete, Hypergeometric};

use super::arms::Arm;

/// How one case went in a base and in a candidate.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CaseChange {
    /// The case's name.
    pub case: String,
    /// Its pass rate in the base. Null if it is not graded there.
    pub base: Option<f64>,
    /// Its pass rate in the candidate. Null if it is not graded there.
    pub candidate: Option<f64>,
    /// The candidate's rate less the base's.
    pub difference: Option<f64>,
    /// How many graded outcomes the base's rate rests on.
    pub base_graded: usize,
    /// How many graded outcomes the candidate's rate rests on.
    pub candidate_graded: usize,
}

/// Every case of either arm, with the largest fall first. Those that only one arm has graded come last.
pub fn by_case(base: &Arm, candidate: &Arm) -> Vec<CaseChange> {
    let names: BTreeSet<&String> = base.per_case.keys().chain(candidate.per_case.keys()).collect();
    let change = |case: &String| {
        let [(base, base_graded), (candidate, candidate_graded)] = [base, candidate].map(|arm| {
            let (passes, graded) = arm.per_case.get(case).copied().unwrap_or_default();
            ((graded > 0).then(|| passes as f64 / graded as f64), graded)
        });
        let difference = base.zip(candidate).map(|(base, candidate)| candidate - base);
        CaseChange {
            case: case.clone(),
            base,
            candidate,
            difference,
            base_graded,
            candidate_graded,
        }
    };
    let mut changes: Vec<CaseChange> = names.into_iter().map(change).collect();
    // Rounded, so that equal changes tie whatever rates they come from.
    let rank = |value: Option<f64>| value.map_or(i64::MAX, |value| (1e6 * value).round() as i64);
    changes.sort_by_key(|it| (rank(it.difference), rank(it.candidate)));
    changes
}

/// The p-value for the later arm passing this few times or fewer, if each case's results were split between the arms at
/// random. This is Fisher's exact test stratified by case, so hard and easy cases add no noise.
pub fn chance_of_fall(earlier: &Arm, later: &Arm) -> f64 {
    // The chance of each number of passes in the later arm, over the cases so far.
    let mut chances = vec![1.0];
    let mut passes = 0;
    for (case, (passed, graded)) in &later.per_case {
        let (passed_before, graded_before) =
            earlier.per_case.get(case).copied().unwrap_or_default();
        let [all, passing, drawn] =
            [graded + graded_before, passed + passed_before, *graded].map(|count| count as u64);
        let Ok(draws) = Hypergeometric::new(all, passing, drawn) else { continue };
        let mut next = vec![0.0; chances.len() + graded];
        for more in drawn.saturating_sub(all - passing)..=drawn.min(passing) {
            let chance = draws.ln_pmf(more).exp();
            for (sum, so_far) in next[more as usize..].iter_mut().zip(&chances) {
                *sum += chance * so_far;
            }
        }
        chances = next;
        passes += passed;
    }
    chances[..=passes].iter().sum()
}

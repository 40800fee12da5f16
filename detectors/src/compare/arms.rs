//! Summarises an arm's outcomes, and compares two arms.

use std::collections::{BTreeMap, BTreeSet};

use driftgate_model::outcome::Outcome;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal, StudentsT};

use super::verdict::{Interval, Verdict};
use crate::stats::mean;

const RESAMPLES: usize = 4000;
/// The fewest runs of cases for a verdict. With fewer, all could favour one arm by chance more than 5% of the time.
const MIN_RUNS: usize = 6;
/// Rates closer than this are treated as equal, to allow for rounding error.
const EPSILON: f64 = 1e-9;

/// The results of one arm, which is one variant under test, over all its repeats.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Arm {
    /// The mean of its repeats' pass rates. It is absent if nothing is graded.
    pub rate: Option<f64>,
    /// The pass rate of its best repeat, less that of its worst.
    pub band: Option<f64>,
    /// The pass rates of its worst and its best repeat.
    pub extremes: Option<[f64; 2]>,
    /// How many repeats are graded.
    pub repeats: usize,
    /// How many cases are graded.
    pub cases: usize,
    /// How many items are graded. A case without items counts as one.
    pub items: usize,
    /// How many items passed in at least one repeat.
    pub passed_once: usize,
    /// How many items passed in every repeat that graded them.
    pub passed_always: usize,
    /// The outcomes that have no grade.
    pub ungraded: Vec<String>,
    /// The cost of all its repeats together, in US dollars.
    pub cost_usd: Option<f64>,
    /// The mean of its scores.
    pub score: Option<f64>,
    /// The number of wrong outputs.
    pub wrong: Option<u64>,
    /// Its passes, as a share of passes and wrong outputs together.
    pub precision: Option<f64>,
    /// Its results at each stage.
    pub funnel: Vec<Stage>,
    /// How many sessions it has.
    pub sessions: usize,
    /// For each case and item, its passes and its graded repeats. It is not serialised, so
    /// only an arm made by [`Arm::of`] can be contrasted with another.
    #[serde(skip)]
    tallies: BTreeMap<(String, String), (usize, usize)>,
    /// The same for each case as a whole, also one that is never graded.
    #[serde(skip)]
    pub(super) per_case: BTreeMap<String, (usize, usize)>,
}

/// An arm's results at one stage of a pipeline.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FunnelStage")]
pub struct Stage {
    /// The stage's name.
    pub stage: String,
    /// The mean pass rate at this stage.
    pub rate: Option<f64>,
    /// How many items passed this stage in at least one repeat.
    pub passed_once: usize,
}

/// The candidate against the base, on the items that both have graded.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Contrast {
    /// The verdict from the interval of the difference.
    pub verdict: Verdict,
    /// The verdict from whether the difference exceeds the spread between repeats.
    pub band_verdict: Verdict,
    /// The candidate's pass rate, less the base's.
    pub difference: f64,
    /// The 95% interval of the difference.
    pub interval: Interval,
    /// How many items only the candidate ever passed.
    pub gained: usize,
    /// How many items only the base ever passed.
    pub lost: usize,
    /// The chance of gaining this many or more of the changed items by luck (sign test).
    pub p_value: f64,
    /// The items that only the candidate ever passed.
    pub gained_items: Vec<String>,
    /// The items that only the base ever passed.
    pub lost_items: Vec<String>,
    /// How many cases both arms have graded.
    pub shared_cases: usize,
    /// How many items both arms have graded.
    pub shared_items: usize,
}

/// The stages in the order of a funnel: by the number of items that pass each, and then by the
/// number that reach it.
pub fn stages<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Vec<String> {
    let mut stages: Vec<(&String, usize, usize)> = Vec::new();
    for (stage, passed) in
        outcomes.filter_map(|it| Some((it.stage.as_ref()?, usize::from(it.passed == Some(true)))))
    {
        match stages.iter_mut().find(|(known, ..)| *known == stage) {
            Some((_, passes, rows)) => {
                *passes += passed;
                *rows += 1;
            }
            None => stages.push((stage, passed, 1)),
        }
    }
    stages.sort_by_key(|(_, passes, rows)| std::cmp::Reverse((*passes, *rows)));
    stages.into_iter().map(|(stage, ..)| stage.clone()).collect()
}

/// The outcomes that count at a stage. An item that failed an earlier stage, and has no row for
/// this one, has failed it too.
fn at_stage<'a>(
    outcomes: &'a [Outcome],
    stages: &[String],
    stage: Option<&str>,
) -> Vec<&'a Outcome> {
    let place = |it: &'a Outcome| (&it.suite, &it.repeat, &it.case, &it.item);
    let own = || outcomes.iter().filter(|it| it.stage.is_none() || it.stage.as_deref() == stage);
    let earlier: Vec<&String> =
        stages.iter().take_while(|known| Some(known.as_str()) != stage).collect();
    let mut reached: BTreeSet<_> = own().map(place).collect();
    let fallen = outcomes.iter().filter(|it| {
        it.passed == Some(false) && it.stage.as_ref().is_some_and(|stage| earlier.contains(&stage))
    });
    own().chain(fallen.filter(|it| reached.insert(place(it)))).collect()
}

impl Arm {
    /// Computes an arm's results from the outcomes of `stage`, and those that have no stage.
    pub fn of(outcomes: &[Outcome], stages: &[String], stage: Option<&str>) -> Self {
        let at = |stage: Option<&str>| Self::at_one_stage(at_stage(outcomes, stages, stage));
        let step = |stage: &String| {
            let Self { rate, passed_once, .. } = at(Some(stage));
            Stage { stage: stage.clone(), rate, passed_once }
        };
        // A case's cost is often repeated on the row of each of its items, so identical costs in one run count once.
        let mut costs: BTreeMap<_, Vec<f64>> = BTreeMap::new();
        for it in outcomes {
            let run = (&it.suite, &it.repeat, &it.case, &it.session_id);
            costs.entry(run).or_default().extend(it.cost_usd);
        }
        let cost = |costs: &Vec<f64>| {
            costs.first().map(|first| {
                if costs.iter().all(|cost| cost == first) { *first } else { costs.iter().sum() }
            })
        };
        Self {
            ungraded: outcomes.iter().filter(|it| it.passed.is_none()).map(Outcome::name).collect(),
            cost_usd: costs.values().filter_map(cost).reduce(|a, b| a + b),
            funnel: stages.iter().map(step).collect(),
            ..at(stage)
        }
    }

    fn at_one_stage(outcomes: Vec<&Outcome>) -> Self {
        let mut repeats = BTreeMap::<&str, (usize, usize)>::new();
        let mut tallies = BTreeMap::<_, (usize, usize)>::new();
        for (outcome, passed) in outcomes.iter().filter_map(|it| Some((it, it.passed?))) {
            let item = (outcome.case.clone(), outcome.item.clone().unwrap_or_default());
            for (passes, graded) in
                [repeats.entry(&outcome.repeat).or_default(), tallies.entry(item).or_default()]
            {
                *passes += usize::from(passed);
                *graded += 1;
            }
        }
        let mut per_case = BTreeMap::<_, (usize, usize)>::new();
        for outcome in &outcomes {
            let (passes, graded) = per_case.entry(outcome.case.clone()).or_default();
            *passes += usize::from(outcome.passed == Some(true));
            *graded += usize::from(outcome.passed.is_some());
        }
        let rates = || repeats.values().map(|tally| share(*tally));
        let extremes = rates().reduce(f64::min).zip(rates().reduce(f64::max)).map(<[f64; 2]>::from);
        let passes: usize = repeats.values().map(|(passes, _)| passes).sum();
        let wrong = outcomes.iter().filter_map(|it| it.wrong.map(u64::from)).reduce(|a, b| a + b);
        Self {
            rate: Some(mean(rates())).filter(|rate| rate.is_finite()),
            band: extremes.map(|[worst, best]| best - worst),
            extremes,
            repeats: repeats.len(),
            cases: tallies.keys().map(|(case, _)| case).collect::<BTreeSet<_>>().len(),
            items: tallies.len(),
            passed_once: tallies.values().filter(|(passes, _)| *passes > 0).count(),
            passed_always: tallies.values().filter(|(passes, graded)| passes == graded).count(),
            score: Some(mean(outcomes.iter().filter_map(|it| it.score)))
                .filter(|score| score.is_finite()),
            wrong,
            precision: wrong
                .map(|wrong| share((passes, passes + wrong as usize)))
                .filter(|precision| precision.is_finite()),
            tallies,
            per_case,
            ..Self::default()
        }
    }

    /// Each item that both arms have graded, with its (passes, graded repeats) in each arm.
    fn beside<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a (String, String), [(usize, usize); 2])> {
        self.tallies
            .iter()
            .filter_map(|(item, own)| Some((item, [*own, *other.tallies.get(item)?])))
    }
}

fn share((passes, graded): (usize, usize)) -> f64 {
    passes as f64 / graded as f64
}

/// Compares two arms, or returns `None` if no item is graded in both.
pub fn contrast(base: &Arm, candidate: &Arm, seed: u64) -> Option<Contrast> {
    let mut cases = BTreeMap::<&String, (f64, f64, usize)>::new();
    let (mut gained, mut lost) = (Vec::new(), Vec::new());
    for ((case, item), [before, after]) in base.beside(candidate) {
        let (change, items, runs) = cases.entry(case).or_default();
        *change = *change + share(after) - share(before);
        *items += 1.0;
        *runs = before.1.min(after.1).max(*runs);
        let name = || if item.is_empty() { case.clone() } else { format!("{case} / {item}") };
        match (before.0 > 0, after.0 > 0) {
            (false, true) => gained.push(name()),
            (true, false) => lost.push(name()),
            _ => {}
        }
    }
    let runs: usize = cases.values().map(|(.., runs)| runs).sum();
    let cases: Vec<(f64, f64)> =
        cases.into_values().map(|(change, items, _)| (change, items)).collect();
    let difference =
        Some(pooled(cases.iter().copied())).filter(|difference| difference.is_finite())?;
    let interval = match bootstrap(&cases, seed) {
        Some(Interval { lower95, upper95 }) if runs >= MIN_RUNS => {
            let half_width = min_half_width(base, candidate);
            Interval {
                lower95: lower95.min(difference - half_width).max(-1.0),
                upper95: upper95.max(difference + half_width).min(1.0),
            }
        }
        _ => Interval { lower95: -1.0, upper95: 1.0 },
    };
    let side = |change: f64| if change > 0.0 { Verdict::Keep } else { Verdict::Revert };
    let change = candidate.rate? - base.rate?;
    let band = base.band?.max(candidate.band?);
    let is_within_band = change.abs() <= band + EPSILON || base.repeats.min(candidate.repeats) < 2;
    Some(Contrast {
        verdict: if interval.lower95 > 0.0 || interval.upper95 < 0.0 {
            side(interval.lower95)
        } else {
            Verdict::Indistinguishable
        },
        band_verdict: if is_within_band { Verdict::Indistinguishable } else { side(change) },
        difference,
        interval,
        gained: gained.len(),
        lost: lost.len(),
        p_value: sign_test(gained.len() as u64, lost.len() as u64),
        gained_items: gained,
        lost_items: lost,
        shared_cases: cases.len(),
        shared_items: base.beside(candidate).count(),
    })
}

/// The least half-width for the interval: the difference that equal arms exceed one time in ten, if
/// each item's results are permuted between them.
///
/// The bootstrap alone gives too narrow an interval when an arm with few repeats happens to have passed everything.
fn min_half_width(base: &Arm, candidate: &Arm) -> f64 {
    let variance = |(_, [a, b]): (_, [(usize, usize); 2])| {
        let (passes, runs) = ((a.0 + b.0) as f64, (a.1 + b.1) as f64);
        passes * (runs - passes) / (runs - 1.0) / (a.1 * b.1) as f64
    };
    Normal::standard().inverse_cdf(0.95) * base.beside(candidate).map(variance).sum::<f64>().sqrt()
        / base.beside(candidate).count() as f64
}

fn pooled(cases: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (change, items) = cases.fold((0.0, 0.0), |sum, case| (sum.0 + case.0, sum.1 + case.1));
    if change.abs() < EPSILON { 0.0 / items } else { change / items }
}

/// Hesterberg's expanded percentile bootstrap interval, as the plain one is too narrow for a few
/// dozen cases. Returns `None` for a single case.
fn bootstrap(cases: &[(f64, f64)], seed: u64) -> Option<Interval> {
    let count = cases.len() as f64;
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let t = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.025);
    let tail =
        (Normal::standard().cdf(t * (count / (count - 1.0)).sqrt()) * RESAMPLES as f64) as usize;
    let mut resample =
        |_| pooled((0..cases.len()).map(|_| cases[rng.random_range(0..cases.len())]));
    let mut differences: Vec<f64> = (0..RESAMPLES).map(&mut resample).collect();
    differences.sort_by(f64::total_cmp);
    Some(Interval { lower95: differences[tail], upper95: differences[RESAMPLES - 1 - tail] })
}

/// One-sided sign test: the chance of `gained` or more gains, if each changed item were a coin toss.
fn sign_test(gained: u64, lost: u64) -> f64 {
    match Binomial::new(0.5, gained + lost) {
        Ok(tosses) if gained > 0 => tosses.sf(gained - 1),
        _ => 1.0,
    }
}

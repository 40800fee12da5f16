//! A test of two arms that is valid whenever it is stopped, so it can be read after every pair of attempts.
//!
//! Each pair gives +1 if only the candidate passed, −1 if only the base did, and 0 otherwise. To test that
//! their mean is `m`, a gambler starts with 1 and bets a fixed share on each pair falling to one side of `m`.
//! If the mean is `m` the game is fair, and by Ville's inequality the gambler ever reaches 20 at most one
//! time in twenty. The stake is spread over sizes of bet on both sides, as the size of the change is unknown.

use std::f64::consts::PI;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::verdict::{Interval, Verdict};

/// The gambler's wealth at which a mean is ruled out: 1 / 0.05, for a 5% risk of error.
const DECISIVE: f64 = 20.0;
/// How many bet sizes the starting stake is split between.
const BETS: usize = 16;
/// The interval's ends are searched for in steps of `1 / STEPS`.
const STEPS: i32 = 1000;

/// How the pairs of attempts have gone so far. A pair is one attempt by each arm at the same task.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pairs {
    /// Pairs in which only the candidate passed.
    pub better: usize,
    /// Pairs in which only the base passed.
    pub worse: usize,
    /// Pairs in which both passed.
    pub both: usize,
    /// Pairs in which neither passed.
    pub neither: usize,
}

impl Pairs {
    /// Counts one more pair, given whether each arm passed.
    pub fn add(&mut self, base: bool, candidate: bool) {
        match (base, candidate) {
            (false, true) => self.better += 1,
            (true, false) => self.worse += 1,
            (true, true) => self.both += 1,
            (false, false) => self.neither += 1,
        }
    }

    /// How many pairs there are.
    pub fn total(&self) -> usize {
        self.better + self.worse + self.both + self.neither
    }

    /// The pass rates of the base and of the candidate, if there is a pair.
    pub fn rates(&self) -> Option<[f64; 2]> {
        let rate = |alone: usize| (alone + self.both) as f64 / self.total() as f64;
        (self.total() > 0).then(|| [rate(self.worse), rate(self.better)])
    }

    /// The verdict, or `None` if more pairs are needed. It is `Indistinguishable` if the arms
    /// differ by less than `margin`.
    pub fn answer(&self, margin: f64) -> Option<Verdict> {
        let [base, candidate] = self.rates()?;
        if self.rules_out(0.0) {
            return Some(if candidate > base { Verdict::Keep } else { Verdict::Revert });
        }
        let is_within =
            (candidate - base).abs() < margin && self.rules_out(margin) && self.rules_out(-margin);
        is_within.then_some(Verdict::Indistinguishable)
    }

    /// The differences in pass rate that are not ruled out. This is a confidence sequence: with 95%
    /// confidence, the true difference is inside the interval after every pair.
    pub fn interval(&self) -> Interval {
        let means = (-STEPS..=STEPS).map(|step| f64::from(step) / f64::from(STEPS));
        let mut left = means.filter(|mean| !self.rules_out(*mean));
        let lower95 = left.next().unwrap_or(-1.0);
        Interval { lower95, upper95: left.next_back().unwrap_or(lower95) }
    }

    fn rules_out(&self, mean: f64) -> bool {
        let counts = [(1.0, self.better), (-1.0, self.worse), (0.0, self.both + self.neither)];
        let wealth = |number: usize| {
            // These sizes follow Jeffreys' prior, which has more weight on large changes than a flat one.
            let size = (PI * (number as f64 + 0.5) / BETS as f64).cos();
            // Scale the bet so that the worst result loses the share `|size|` of the wealth, and never all of it.
            let bet = size / (1.0 + size.signum() * mean).max(f64::EPSILON);
            let growth =
                |(result, count): (f64, usize)| count as f64 * (bet * (result - mean)).ln_1p();
            counts.into_iter().map(growth).sum::<f64>().exp()
        };
        (0..BETS).map(wealth).sum::<f64>() / BETS as f64 >= DECISIVE
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// Runs pairs until there is an answer, or `most` have been run.
    fn play(rng: &mut ChaCha8Rng, [base, candidate]: [f64; 2], most: usize) -> Pairs {
        let mut pairs = Pairs::default();
        while pairs.total() < most && pairs.answer(0.0).is_none() {
            pairs.add(rng.random_bool(base), rng.random_bool(candidate));
        }
        pairs
    }

    #[test]
    fn equal_arms_get_a_verdict_at_most_one_time_in_twenty_however_long_they_run() {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        for rate in [0.5, 0.9] {
            let decided =
                (0..1000).filter(|_| play(rng, [rate; 2], 3000).answer(0.0).is_some()).count();
            assert!((5..=50).contains(&decided), "{decided} of 1000 at {rate}");
        }
    }

    #[test]
    fn a_fall_of_30_points_takes_half_the_runs_of_a_fixed_design_for_15() {
        let rng = &mut ChaCha8Rng::seed_from_u64(2);
        for base in [0.5, 0.7, 0.8, 0.9, 0.95] {
            // The sample size of a fixed-size test of two proportions, at 5% significance and 80% power.
            let spread = |rate: f64| rate * (1.0 - rate);
            let fixed = (1.96 * (2.0 * spread(base - 0.075)).sqrt()
                + 0.8416 * (spread(base) + spread(base - 0.15)).sqrt())
            .powi(2)
                / 0.15_f64.powi(2);
            let played: Vec<Pairs> = (0..500).map(|_| play(rng, [base, base - 0.3], 999)).collect();
            let mean = played.iter().map(Pairs::total).sum::<usize>() as f64 / 500.0;
            assert!(mean <= fixed / 2.0, "from {base}: {mean} pairs against {fixed}");
            assert!(played.iter().all(|pairs| pairs.answer(0.0) == Some(Verdict::Revert)));
        }
    }

    #[test]
    fn the_interval_holds_the_true_difference_where_the_test_stops() {
        let rng = &mut ChaCha8Rng::seed_from_u64(3);
        let intervals: Vec<_> = (0..200).map(|_| play(rng, [0.8, 0.6], 999).interval()).collect();
        assert!(intervals.iter().all(|it| it.upper95 < 0.0));
        let held = intervals.iter().filter(|it| (it.lower95..=it.upper95).contains(&-0.2)).count();
        assert!(held >= 190, "{held} of 200");
    }

    #[test]
    fn seven_pairs_one_way_decide_and_arms_that_agree_are_found_alike() {
        let answer = |better, both| Pairs { better, both, ..Pairs::default() }.answer(0.1);
        assert_eq!(
            [answer(6, 0), answer(7, 0), answer(0, 20), answer(0, 60)],
            [None, Some(Verdict::Keep), None, Some(Verdict::Indistinguishable)]
        );
    }
}

//! The statistical routines that the detectors share.

use statrs::distribution::{Beta, ContinuousCDF, Normal, StudentsT};
use statrs::function::beta::ln_beta;
use statrs::function::factorial::ln_binomial;

/// How alike two sessions of one burst are taken to be.
const BURST_CORRELATION: f64 = 0.5;

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// Of a sample.
pub(crate) fn variance(values: &[f64]) -> f64 {
    let mean = mean(values.iter().copied());
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)
}

pub(crate) fn median(values: &mut [f64]) -> f64 {
    let (count, half) = (values.len(), values.len() / 2);
    if count == 0 {
        return f64::NAN;
    }
    let (lower, upper, _) = values.select_nth_unstable_by(half, f64::total_cmp);
    if count % 2 == 1 {
        *upper
    } else {
        lower.iter().copied().fold(f64::MIN, f64::max).midpoint(*upper)
    }
}

/// The spread is the median absolute deviation, scaled to be σ for normal values.
pub(crate) fn median_and_spread(values: &[f64]) -> (f64, f64) {
    let mut values = values.to_vec();
    let middle = median(&mut values);
    values.iter_mut().for_each(|value| *value = (*value - middle).abs());
    (middle, 1.482_602_218_5 * median(&mut values))
}

/// At lag one. Zero for a constant.
pub(crate) fn autocorrelation(values: &[f64]) -> f64 {
    let mean = mean(values.iter().copied());
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let products: f64 = values.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean)).sum();
    if squares > 1e-18 { products / squares } else { 0.0 }
}

/// The normal score whose upper tail has this chance.
pub(crate) fn z_of_tail(chance: f64) -> f64 {
    -Normal::standard().inverse_cdf(chance.max(f64::MIN_POSITIVE))
}

/// The normal score that is as unlikely as Student's `t`, by Wallace's approximation.
pub(crate) fn z_of_t(t: f64, freedom: f64) -> f64 {
    t.signum() * (8.0 * freedom + 1.0) / (8.0 * freedom + 3.0)
        * (freedom * (t * t / freedom).ln_1p()).sqrt()
}

/// The chance that `count` or more of the `next` are bad after `bad` of `seen` were: beta-binomial, with Jeffreys' prior.
pub(crate) fn chance_of_at_least(count: usize, next: usize, bad: f64, seen: f64) -> f64 {
    let (a, b) = (bad + 0.5, seen - bad + 0.5);
    let exactly = |k: usize| {
        ln_binomial(next as u64, k as u64) + ln_beta(a + k as f64, b + (next - k) as f64)
            - ln_beta(a, b)
    };
    (count..=next).map(|k| exactly(k).exp()).sum()
}

/// Welch's 95% interval for the mean of `after` less that of `before`.
pub(crate) fn difference_interval(before: &[f64], after: &[f64]) -> (f64, f64) {
    let part = |values: &[f64]| (variance(values) / values.len() as f64, values.len() as f64 - 1.0);
    let ((a, a_freedom), (b, b_freedom)) = (part(before), part(after));
    let freedom = (a + b).powi(2) / (a * a / a_freedom + b * b / b_freedom);
    let reach =
        StudentsT::new(0.0, 1.0, freedom).map_or(0.0, |t| t.inverse_cdf(0.975) * (a + b).sqrt());
    let difference = mean(after.iter().copied()) - mean(before.iter().copied());
    (difference - reach, difference + reach)
}

/// Clopper and Pearson's 95% interval for a proportion.
pub(crate) fn proportion_interval(count: usize, of: usize) -> (f64, f64) {
    let (count, rest) = (count as f64, (of - count) as f64);
    let bound = |a, b, at| Beta::new(a, b).ok().map(|beta| beta.inverse_cdf(at));
    (bound(count, rest + 1.0, 0.025).unwrap_or(0.0), bound(count + 1.0, rest, 0.975).unwrap_or(1.0))
}

/// A weighted sum of standard scores, in order, where those of one burst are correlated.
#[derive(Debug, Default)]
pub(crate) struct Sum {
    total: f64,
    weights: f64,
    variance: f64,
    /// The current burst, and its weight so far.
    burst: (usize, f64),
}

impl Sum {
    pub fn add(&mut self, z: f64, weight: f64, burst: usize) {
        let before = if self.burst.0 == burst { self.burst.1 } else { 0.0 };
        self.total += weight * z;
        self.weights += weight;
        self.variance += weight * weight + 2.0 * BURST_CORRELATION * weight * before;
        self.burst = (burst, before + weight);
    }

    pub fn mean(&self) -> f64 {
        self.total / self.weights
    }

    /// Against a mean that was itself estimated from this many sessions.
    pub fn t(&self, baseline_sessions: usize) -> f64 {
        self.total / (self.variance + self.weights.powi(2) / baseline_sessions as f64).sqrt()
    }
}

/// The expected values are those of SciPy 1.17.1 and NumPy.
#[cfg(test)]
mod tests {
    use super::*;

    const A: [f64; 8] = [2.1, 3.4, 1.9, 5.6, 4.4, 3.8, 2.7, 9.0];
    const B: [f64; 5] = [6.2, 7.9, 5.1, 8.8, 7.0];

    #[track_caller]
    fn near(actual: f64, expected: f64, within: f64) {
        assert!((actual - expected).abs() < within, "{actual} is not {expected}");
    }

    #[test]
    fn summaries_of_a_sample() {
        near(variance(&A), 5.389821428571, 1e-9);
        near(median_and_spread(&A).0, 3.6, 1e-9);
        near(median_and_spread(&A).1, 1.779122662207, 1e-9);
        near(median_and_spread(&B).1, 1.334341996655, 1e-9);
        near(autocorrelation(&A), -0.169768578339, 1e-9);
    }

    #[test]
    fn tails() {
        near(z_of_tail(0.001), 3.090232306168, 1e-9);
        near(z_of_t(5.0, 19.0), 3.945903136664, 0.01);
        near(z_of_t(-2.5, 49.0), -2.413138949488, 0.01);
        near(chance_of_at_least(3, 3, 2.0, 50.0), 0.000280137454, 1e-12);
        near(chance_of_at_least(6, 12, 5.0, 50.0), 0.003042876913, 1e-11);
    }

    #[test]
    fn intervals() {
        let pairs = [
            (difference_interval(&A, &B), (0.590573, 5.184427)),
            (proportion_interval(3, 40), (0.015742, 0.203865)),
            (proportion_interval(0, 40), (0.0, 0.088097)),
        ];
        for (actual, expected) in pairs {
            near(actual.0, expected.0, 1e-4);
            near(actual.1, expected.1, 1e-4);
        }
    }

    #[test]
    fn three_of_one_burst_are_worth_one_and_a_half() {
        let t = |bursts: [usize; 3]| {
            let mut sum = Sum::default();
            bursts.into_iter().for_each(|burst| sum.add(1.0, 2.0, burst));
            sum.t(usize::MAX)
        };
        near(t([1, 2, 3]), 3_f64.sqrt(), 1e-9);
        near(t([1, 1, 1]), 1.5_f64.sqrt(), 1e-9);
    }
}

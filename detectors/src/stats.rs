//! The statistical routines that the detectors share.

use statrs::distribution::{Beta, ContinuousCDF, Normal, StudentsT};
use statrs::function::beta::ln_beta;
use statrs::function::factorial::ln_binomial;

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The sample variance.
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

/// The median, and the median absolute deviation scaled to be σ for normal values.
pub(crate) fn median_and_spread(values: &[f64]) -> (f64, f64) {
    let mut values = values.to_vec();
    let middle = median(&mut values);
    values.iter_mut().for_each(|value| *value = (*value - middle).abs());
    (middle, 1.482_602_218_5 * median(&mut values))
}

/// The autocorrelation at lag one, which is zero for constant values.
pub(crate) fn autocorrelation(values: &[f64]) -> f64 {
    let mean = mean(values.iter().copied());
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let products: f64 = values.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean)).sum();
    if squares > 1e-18 { products / squares } else { 0.0 }
}

/// The z-score whose upper-tail probability is `chance`.
pub(crate) fn z_of_tail(chance: f64) -> f64 {
    -Normal::standard().inverse_cdf(chance.max(f64::MIN_POSITIVE))
}

/// The z-score with the same tail probability as Student's `t`, by Wallace's approximation.
pub(crate) fn z_of_t(t: f64, freedom: f64) -> f64 {
    t.signum() * (8.0 * freedom + 1.0) / (8.0 * freedom + 3.0)
        * (freedom * (t * t / freedom).ln_1p()).sqrt()
}

/// The chance that at least `count` of the `next` sessions are bad, given that `bad` of `seen`
/// were. It is the beta-binomial tail, with Jeffreys' prior.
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

/// The likelihood ratio test for a rise in scores between 0 and 1, as a normal score. Their
/// variance is that of a proportion times a dispersion, which is measured but at least `least`.
pub(crate) fn quasi_binomial_z(before: &[f64], after: &[f64], least: f64) -> f64 {
    /// Added to both variances, to shrink the dispersion toward 1 when events are rare.
    const PRIOR: f64 = 0.005;
    let all = || before.iter().chain(after).copied();
    let pooled = mean(all()).clamp(1e-9, 1.0 - 1e-9);
    let term = |share: f64, expected: f64| share * (share.max(1e-12) / expected).ln();
    let [(usual, usual_fit), (now, now_fit)] = [before, after].map(|scores| {
        let share = mean(scores.iter().copied());
        let divergence = term(share, pooled) + term(1.0 - share, 1.0 - pooled);
        (share, 2.0 * scores.len() as f64 * divergence)
    });
    let spread = mean(all().map(|score| (score - pooled).powi(2)));
    let dispersion = ((spread + PRIOR) / (pooled * (1.0 - pooled) + PRIOR)).max(least);
    ((usual_fit + now_fit).max(0.0) / dispersion).sqrt().copysign(now - usual)
}

/// A step between two levels, fitted by generalised least squares.
pub(crate) struct StepFit {
    /// The rise, in standard errors.
    pub t: f64,
    /// The residual sum of squares.
    pub residual: f64,
}

/// Fits a step at `split`. `covariance` is the lower triangle of a positive definite matrix.
pub(crate) fn contrast(values: &[f64], split: usize, mut covariance: Vec<Vec<f64>>) -> StepFit {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    // Compute the Cholesky factor in place, row by row, and use it to whiten (decorrelate) the three columns.
    let [mut level, mut step, mut data] = [const { Vec::new() }; 3];
    for (at, value) in values.iter().enumerate() {
        let (done, rest) = covariance.split_at_mut(at);
        let row = &mut rest[0];
        for (column, earlier) in done.iter().enumerate() {
            row[column] = (row[column] - dot(&row[..column], earlier)) / earlier[column];
        }
        row[at] = (row[at] - dot(&row[..at], row)).sqrt();
        for (column, own) in
            [(&mut level, 1.0), (&mut step, f64::from(at >= split)), (&mut data, *value)]
        {
            column.push((own - dot(column, row)) / row[at]);
        }
    }
    let overlap = dot(&level, &step) / dot(&level, &level);
    step.iter_mut().zip(&level).for_each(|(step, level)| *step -= overlap * level);
    let t = dot(&step, &data) / dot(&step, &step).sqrt();
    let of_level = dot(&level, &data).powi(2) / dot(&level, &level);
    StepFit { t, residual: dot(&data, &data) - of_level - t * t }
}

/// A weighted sum of independent standard scores.
#[derive(Debug, Default)]
pub(crate) struct Sum {
    total: f64,
    weights: f64,
    variance: f64,
}

impl Sum {
    pub fn add(&mut self, z: f64, weight: f64) {
        self.total += weight * z;
        self.weights += weight;
        self.variance += weight * weight;
    }

    pub fn mean(&self) -> f64 {
        self.total / self.weights
    }

    /// The sum in standard errors, allowing for a baseline mean that was estimated from this many
    /// sessions.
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
    fn three_values_that_correlate_at_a_half_are_worth_one_and_a_half() {
        let fit = |correlation: f64| {
            let cell = |a: usize, b: usize| match (a == b, b >= 4) {
                (true, _) => 1.0,
                (false, is_after) => f64::from(is_after) * correlation,
            };
            let covariance = (0..7).map(|a| (0..=a).map(|b| cell(a, b)).collect()).collect();
            contrast(&[1.0, -1.0, 2.0, -2.0, 2.0, 3.0, 4.0], 4, covariance)
        };
        near(fit(0.0).residual, 12.0, 1e-9);
        near(fit(0.0).t, 3.0 / (1.0 / 4.0 + 1.0 / 3.0_f64).sqrt(), 1e-9);
        near(fit(0.5).t, 3.0 / (1.0 / 4.0 + 1.0 / 1.5_f64).sqrt(), 1e-9);
    }

    #[test]
    fn scores_of_zero_and_one_give_the_g_test() {
        let scores = |bad: usize, of: usize| (0..of).map(|at| f64::from(at < bad)).collect();
        let [usual, worse]: [Vec<f64>; 2] = [scores(5, 50), scores(6, 12)];
        // 2 Σ observed × ln(observed / expected), over the four cells.
        let cell = |seen: f64, row: f64, column: f64| seen * (seen * 62.0 / (row * column)).ln();
        let cells = [(5., 50., 11.), (45., 50., 51.), (6., 12., 11.), (6., 12., 51.)];
        let g: f64 = cells.iter().map(|&(seen, row, column)| 2.0 * cell(seen, row, column)).sum();
        near(quasi_binomial_z(&usual, &worse, 0.5), g.sqrt(), 1e-9);
        near(quasi_binomial_z(&worse, &usual, 0.5), -g.sqrt(), 1e-9);
    }
}

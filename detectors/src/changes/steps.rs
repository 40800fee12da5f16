//! Finds the steps in a noisy series, by binary segmentation over windows of every size.

use std::ops::Range;

use crate::stats;

/// The fewest values on each side of a step.
const MIN_VALUES_PER_SIDE: usize = 3;
/// A step must exceed this many standard errors. It is high because every position in every window is tested.
const THRESHOLD: f64 = 4.5;
const MIN_WINDOW: usize = 32;
/// The 95% point of the likelihood ratio for a step's place, from Siegmund (1988).
const PLACE_LIMIT: f64 = 7.35;

/// A change of level in a series.
pub(super) struct Step {
    /// The index of the first value at the new level. `earliest` and `latest` bound its 95% interval.
    pub at: usize,
    pub earliest: usize,
    pub latest: usize,
    pub strength: f64,
}

/// Prefix sums, which give the mean of any stretch in constant time.
struct Sums(Vec<f64>);

impl Sums {
    fn of(values: &[f64]) -> Self {
        let mut sums = vec![0.0];
        let mut total = 0.0;
        for value in values {
            total += value;
            sums.push(total);
        }
        Self(sums)
    }

    /// The absolute difference of the means on the two sides of `at`, and its z-score if σ is 1.
    fn contrast(&self, within: &Range<usize>, at: usize) -> (f64, f64) {
        let (before, after) = ((at - within.start) as f64, (within.end - at) as f64);
        let difference = ((self.0[within.end] - self.0[at]) / after
            - (self.0[at] - self.0[within.start]) / before)
            .abs();
        (difference, difference / (1.0 / before + 1.0 / after).sqrt())
    }

    fn best(
        &self,
        within: &Range<usize>,
        is_allowed: impl Fn(usize) -> bool,
    ) -> Option<(usize, f64)> {
        let places = (within.start + MIN_VALUES_PER_SIDE
            ..(within.end + 1).saturating_sub(MIN_VALUES_PER_SIDE))
            .filter(|at| is_allowed(*at));
        places.map(|at| (at, self.contrast(within, at).1)).max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

pub(super) fn best_split(values: &[f64], is_allowed: impl Fn(usize) -> bool) -> Option<usize> {
    Sums::of(&without_spikes(values)).best(&(0..values.len()), is_allowed).map(|(at, _)| at)
}

/// Finds the steps, in order. `floor` is the minimum σ, and a step must be at least twice `floor`.
/// The `known` positions are taken as steps without a test.
pub(super) fn find(values: &[f64], floor: f64, known: impl Iterator<Item = usize>) -> Vec<Step> {
    if values.len() < 2 * MIN_VALUES_PER_SIDE {
        return Vec::new();
    }
    // Estimate σ from the differences between neighbours, which a few steps barely affect.
    let differences: Vec<f64> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let sigma = (stats::mean(differences.iter().map(|difference| difference * difference)) / 2.0)
        .sqrt()
        .max(floor);
    let sums = Sums::of(&without_spikes(values));
    let mut cuts = vec![0, values.len()];
    for at in known {
        if cuts.iter().all(|cut| cut.abs_diff(at) >= 2) {
            cuts.push(at);
        }
    }
    cuts.sort_unstable();
    let mut stretches: Vec<Range<usize>> = cuts.windows(2).map(|pair| pair[0]..pair[1]).collect();
    while let Some(stretch) = stretches.pop() {
        let candidates = windows(&stretch).filter_map(|window| {
            let (at, contrast) = sums.best(&window, |_| true)?;
            (contrast > THRESHOLD * sigma && sums.contrast(&window, at).0 >= 2.0 * floor)
                .then_some((at, contrast))
        });
        if let Some((at, _)) = candidates.max_by(|a, b| a.1.total_cmp(&b.1)) {
            cuts.push(at);
            stretches.extend([stretch.start..at, at..stretch.end]);
        }
    }
    cuts.sort_unstable();
    let step = |cuts: &[usize]| {
        let (within, at) = (cuts[0]..cuts[2], cuts[1]);
        let fit = |at| (sums.contrast(&within, at).1 / sigma).powi(2);
        let is_as_good = |other: &usize| fit(at) - fit(*other) < PLACE_LIMIT;
        let earliest = (within.start + 1..at).rev().take_while(is_as_good).last().unwrap_or(at);
        let latest = (at + 1..within.end).take_while(is_as_good).last().unwrap_or(at);
        Step { at, earliest, latest, strength: fit(at).sqrt() }
    };
    cuts.windows(3).map(step).collect()
}

/// The windows to search: the whole stretch, then shorter ones that overlap by half, so that two
/// steps cannot cancel out.
fn windows(stretch: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let lengths = std::iter::successors(Some(stretch.len()), |length| {
        Some(length / 2).filter(|half| *half >= MIN_WINDOW)
    });
    lengths.flat_map(move |length| {
        let starts = (stretch.start..stretch.end - length)
            .step_by((length / 2).max(1))
            .chain([stretch.end - length]);
        starts.map(move |start| start..start + length)
    })
}

/// A median filter of width three, which removes single spikes without moving a step.
fn without_spikes(values: &[f64]) -> Vec<f64> {
    let around = |at: usize| at.saturating_sub(1).min(values.len().saturating_sub(3));
    (0..values.len())
        .map(|at| stats::median(&mut values[around(at)..values.len().min(around(at) + 3)].to_vec()))
        .collect()
}

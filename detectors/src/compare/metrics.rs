//! How each metric differs between two sets of sessions, comparing like with like.

use std::collections::BTreeMap;

use driftgate_analysis::metrics::{self, Scale, Shape};
use driftgate_model::finding::{Direction, Severity};
use driftgate_model::{Basis, Digest, Session, float};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::baseline;
use crate::metric_key::{self, MetricKey};
use crate::settings::Settings;
use crate::stats::mean;
use crate::watch::{Point, Watch};

/// A metric is compared only if each side has at least this many sessions.
const MIN_SESSIONS: usize = 3;

/// How one metric differs between the base's sessions and the candidate's.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MetricChange {
    /// The metric's name.
    #[serde(deserialize_with = "metric_key::one")]
    pub metric: MetricKey,
    /// Whether the metric is watched, and so counts toward the verdict.
    pub watched: bool,
    /// The typical value in the base's sessions.
    pub base: f64,
    /// The typical value in the candidate's sessions.
    pub candidate: f64,
    /// How many of the base's sessions were compared.
    pub base_sessions: usize,
    /// How many of the candidate's sessions were compared.
    pub candidate_sessions: usize,
    /// On the log scale the estimate and its interval are factors, and on the raw one differences.
    pub scale: Scale,
    /// The factor or difference from the base to the candidate.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub estimate: f64,
    /// The lower end of the estimate's interval.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub lower: f64,
    /// The upper end of that interval.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub upper: f64,
    /// Whether the move is clear, and in which direction.
    pub movement: Movement,
    /// Whether it is worse by enough to matter, in a metric whose findings block. It is left out
    /// when false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocks: bool,
}

/// Whether a metric clearly moved, and in which direction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Movement {
    /// It moved in its bad direction.
    Worse,
    /// It moved in its good direction.
    Better,
    /// It moved, in a metric that is not watched and so has no good side.
    Changed,
    /// The difference could be chance.
    Unclear,
}

type Stratum<'a> = (Option<&'a Basis>, Digest);

struct MetricFit {
    watch: Watch,
    sides: [Vec<Point>; 2],
    difference: f64,
    error: f64,
    freedom: f64,
}

/// Compares each metric between the base's and the candidate's sessions. The chance that any
/// interval misses is at most `risk` (Bonferroni).
pub fn metric_changes(sides: [&[Session]; 2], settings: &Settings, risk: f64) -> Vec<MetricChange> {
    let all = metrics::of_sessions(sides.into_iter().flatten())
        .into_iter()
        .filter(|metric| metric.shape != Shape::TotalPerTask);
    let fits: Vec<MetricFit> =
        all.filter_map(|metric| fit(Watch::or_usual(metric, settings), sides)).collect();
    let change = |MetricFit { watch, sides, difference, error, freedom }: &MetricFit| {
        let half_width = error
            * StudentsT::new(0.0, 1.0, *freedom)
                .ok()?
                .inverse_cdf(1.0 - risk / 2.0 / fits.len() as f64);
        let (scale, [lower, estimate, upper]) = unscale_change(
            watch,
            [difference - half_width, *difference, difference + half_width],
            [&sides[0], &sides[1]],
        );
        let watched = Watch::of(watch.metric, settings).is_some();
        let side = if *difference > 0.0 { Direction::Rise } else { Direction::Fall };
        let movement = if difference.abs() <= half_width {
            Movement::Unclear
        } else if !watched {
            Movement::Changed
        } else if side == watch.side(*difference) {
            Movement::Worse
        } else {
            Movement::Better
        };
        let matters =
            difference.abs() >= 2.0 * watch.floor(mean(sides[0].iter().map(|point| point.scaled)));
        Some(MetricChange {
            metric: watch.metric.name,
            watched,
            base: baseline::centre(&sides[0], watch),
            candidate: baseline::centre(&sides[1], watch),
            base_sessions: sides[0].len(),
            candidate_sessions: sides[1].len(),
            scale,
            estimate,
            lower,
            upper,
            movement,
            blocks: movement == Movement::Worse && matters && watch.severity == Severity::Block,
        })
    };
    fits.iter().filter_map(change).collect()
}

/// Compares within each task if most sessions have a counterpart on the other side, else within
/// each project, else over all sessions.
fn fit(watch: Watch, sides: [&[Session]; 2]) -> Option<MetricFit> {
    let project = |session: &Session| Digest::of(session.project.as_deref().unwrap_or_default());
    let ways: [&dyn Fn(&Session) -> Digest; 3] =
        [&crate::tasks::of, &project, &|_| Digest::default()];
    let strata = |(way, place): (usize, &&dyn Fn(&Session) -> Digest)| {
        let mut strata = std::collections::HashMap::<Stratum<'_>, [Vec<Point>; 2]>::new();
        for (side, session) in
            (0..2).flat_map(|side| sides[side].iter().map(move |session| (side, session)))
        {
            let Some((point, basis)) = watch.point(0, session) else { continue };
            let stratum =
                if way == 0 { place(session).and_digest(project(session)) } else { place(session) };
            strata.entry((basis, stratum)).or_default()[side].push(point);
        }
        let size = |strata: &[[Vec<Point>; 2]], side: usize| {
            strata.iter().map(|stratum| stratum[side].len()).sum::<usize>()
        };
        // Sort the strata, so that floating-point sums come out the same on every run.
        let ordered: BTreeMap<_, _> = strata
            .into_iter()
            .map(|((basis, place), points)| ((basis.map(Basis::to_string), place), points))
            .collect();
        let (shared, lone): (Vec<_>, Vec<_>) =
            ordered.into_values().partition(|stratum| stratum.iter().all(|side| !side.is_empty()));
        let is_enough = (0..2).all(|side| size(&shared, side) >= MIN_SESSIONS)
            && (way == 2 || (0..2).any(|side| size(&shared, side) >= size(&lone, side)));
        is_enough.then_some(shared)
    };
    Some(additive(watch, ways.iter().enumerate().find_map(strata)?))
}

/// Fits a level for each stratum and one difference between the sides.
fn additive(watch: Watch, strata: Vec<[Vec<Point>; 2]>) -> MetricFit {
    let level = |points: &[Point]| mean(points.iter().map(|point| point.scaled));
    let weight = |[a, b]: &[Vec<Point>; 2]| (a.len() * b.len()) as f64 / (a.len() + b.len()) as f64;
    let sum = |term: &dyn Fn(&[Vec<Point>; 2]) -> f64| strata.iter().map(term).sum::<f64>();
    let weights = sum(&weight);
    let difference =
        sum(&|stratum| weight(stratum) * (level(&stratum[1]) - level(&stratum[0]))) / weights;
    let within = [0, 1].map(|side| {
        sum(&|stratum| {
            let level = level(&stratum[side]);
            stratum[side].iter().map(|point| (point.scaled - level).powi(2)).sum()
        })
    });
    let between = sum(&|stratum| {
        weight(stratum) * (level(&stratum[1]) - level(&stratum[0]) - difference).powi(2)
    });
    let sides = [0, 1].map(|side| {
        strata.iter().flat_map(|stratum| stratum[side].iter().copied()).collect::<Vec<_>>()
    });
    let freedom = (sides[0].len() + sides[1].len() - strata.len() - 1) as f64;

    // Use the largest of three variances: pooled, unequal between sides, and a floor for a metric
    // that has not varied yet.
    let own = |side: usize| within[side] / (sides[side].len() - strata.len()).max(1) as f64;
    let unequal = sum(&|stratum| {
        weight(stratum).powi(2)
            * (own(0) / stratum[0].len() as f64 + own(1) / stratum[1].len() as f64)
    }) / weights;
    let overall = level(&sides.concat());
    let least = if watch.metric.shape == Shape::Flag { overall * (1.0 - overall) } else { 0.0 }
        .max(watch.floor(overall).powi(2));
    let variance = ((within[0] + within[1] + between) / freedom).max(unequal).max(least);
    MetricFit { watch, sides, difference, error: (variance / weights).sqrt(), freedom }
}

/// Converts a change and its bounds from the judged scale to the metric's own units. On a log scale
/// they become factors, unless one side is usually zero, where no factor exists.
fn unscale_change(watch: &Watch, change: [f64; 3], sides: [&[Point]; 2]) -> (Scale, [f64; 3]) {
    let [before, after] = sides.map(|points| baseline::centre(points, watch));
    let level = mean(sides[0].iter().map(|point| point.scaled));
    let slope = (after - before) / change[1];
    match watch.scale {
        Scale::Raw => (Scale::Raw, change),
        Scale::Log if before * after == 0.0 && slope > 0.0 => {
            (Scale::Raw, change.map(|it| it * slope))
        }
        Scale::Log if before == 0.0 => (Scale::Log, change.map(f64::exp)),
        Scale::Log => {
            (Scale::Log, change.map(|it| watch.unscale(level + it).max(0.0) / watch.unscale(level)))
        }
    }
}

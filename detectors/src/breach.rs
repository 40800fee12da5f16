//! The metrics on which a cohort has drifted, and whether a session in progress clearly shares that drift.

use std::f64::consts::LN_10;

use driftgate_analysis::metrics::{self, Scale, Shape};
use driftgate_model::finding::Direction;
use driftgate_model::{Basis, Session};
use serde::{Deserialize, Serialize};

use crate::baseline::Baseline;
use crate::drift::weight_in_joint;
use crate::settings::Settings;
use crate::watch::{Point, Watch};

/// The extra σ, beyond the threshold for a finished session, that a running session must reach. It
/// is needed because a run is tested repeatedly, and real sessions have heavy tails. The margin is
/// smallest where a blocking finding has shown that the decline is real.
const MARGIN_IN_INCIDENT: f64 = 0.75;
const MARGIN_TOGETHER: f64 = 1.5;
const MARGIN_ALONE: f64 = 2.0;
/// The weight of a metric that the `joint` detector has no weight for.
const OTHER_WEIGHT: f64 = 0.7;
/// How much one call's cost, or one thought's length, varies as a multiple of its mean.
const RELATIVE_SPREAD: f64 = 1.5;
/// Added to the count of thoughts, so that a long run with no thinking still counts as evidence.
const PRIOR_THOUGHTS: f64 = 5.0;

/// One metric that a session in progress is judged on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Breach {
    pub(crate) metric: String,
    pub(crate) basis: Option<Basis>,
    pub(crate) baseline: Baseline,
    pub(crate) centre: f64,
    pub(crate) side: Direction,
    pub(crate) reason: BreachReason,
}

/// Why a metric is judged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum BreachReason {
    /// The metric is part of a blocking finding.
    Finding,
    /// One more session past the metric's limit would raise a finding.
    Streak,
    /// The metric is not in breach itself, but is a sign of carelessness during an incident. It can
    /// count for a run or against it.
    Sign,
}

/// How far a running session is from the baseline on one metric.
struct Distance {
    sigmas: f64,
    threshold: f64,
    weight: f64,
    reason: BreachReason,
    description: String,
}

/// Whether the distances, combined by Stouffer's weighted method, exceed their thresholds plus `margin`.
fn pass_together<'a>(distances: impl Iterator<Item = &'a Distance>, margin: f64) -> bool {
    let (mut total, mut squares) = (0.0, 0.0_f64);
    for distance in distances {
        total += distance.weight * distance.sigmas / (distance.threshold + margin);
        squares += distance.weight.powi(2);
    }
    total > squares.sqrt()
}

impl Breach {
    /// Describes how the session so far deviates on these metrics, or returns `None` if chance could explain it.
    pub fn shared_by(session: &Session, breaches: &[Self], settings: &Settings) -> Option<String> {
        if session.tool_calls() < f64::from(settings.cohort.min_tool_calls) {
            return None;
        }
        let mut distances: Vec<Distance> =
            breaches.iter().filter_map(|breach| breach.distance(session, settings)).collect();
        distances.sort_by(|a, b| b.sigmas.total_cmp(&a.sigmas));
        let in_breach =
            || distances.iter().filter(|distance| distance.reason != BreachReason::Sign);
        let in_finding =
            distances.iter().filter(|distance| distance.reason == BreachReason::Finding);
        let shares_incident =
            pass_together(in_finding, 0.0) && pass_together(distances.iter(), MARGIN_IN_INCIDENT);
        let is_clear = shares_incident
            || pass_together(in_breach(), MARGIN_TOGETHER)
            || in_breach().any(|distance| distance.sigmas > distance.threshold + MARGIN_ALONE);
        let telling = in_breach()
            .filter(|distance| distance.sigmas > 1.0)
            .map(|distance| distance.description.as_str());
        is_clear.then(|| telling.collect::<Vec<_>>().join("; "))
    }

    fn distance(&self, session: &Session, settings: &Settings) -> Option<Distance> {
        let watch = Watch::or_usual(metrics::named(&self.metric).ok()?, settings);
        let (point, _) = watch.point(0, session).filter(|(point, basis)| {
            *basis == self.basis.as_ref() && self.baseline.is_comparable(point)
        })?;
        // Cap the distance at a factor of 10, or a run with no thinking yet would be infinitely far
        // off on the log scale.
        let furthest = if (watch.metric.shape, watch.scale) == (Shape::Ratio, Scale::Log) {
            LN_10
        } else {
            f64::INFINITY
        };
        let sigmas = self.baseline.partial_sigmas(
            &point,
            chance_variance(&watch, &point, session)?,
            furthest,
            self.side,
        );
        let [now, usually] =
            [point.value, self.centre].map(|value| metrics::format_judged(&self.metric, value));
        let description = format!("{} is {now} and usually {usually} ({sigmas:.1}σ)", self.metric);
        Some(Distance {
            sigmas,
            threshold: watch.threshold,
            weight: weight_in_joint(&self.metric).unwrap_or(OTHER_WEIGHT),
            reason: self.reason,
            description,
        })
    }
}

/// How much a running session's value varies by chance, on the judged scale. It is `None` for a
/// total, which mostly measures the task, and for a metric that is known only at the end.
fn chance_variance(watch: &Watch, point: &Point, session: &Session) -> Option<f64> {
    let measure = session.readings.measure(watch.metric.name)?;
    let per = measure.per.unwrap_or(session.tool_calls());
    let of_logarithm = match watch.metric.shape {
        Shape::Total | Shape::TotalPerTask | Shape::Flag | Shape::Mean => return None,
        Shape::Odds => 1.0 / (measure.amount + 0.5) + 1.0 / (per + 0.5),
        Shape::Ratio => {
            // Thinking comes in a few bursts, so the sample size is the number of thoughts rather than of calls.
            let samples = match session.readings.measure("thinking_share") {
                Some(thoughts) if watch.metric.name == "thinking_depth" => {
                    per.min(thoughts.amount + PRIOR_THOUGHTS)
                }
                _ => per,
            };
            RELATIVE_SPREAD.powi(2) / samples.min(session.tool_calls())
        }
        Shape::Share | Shape::Count => {
            // Add two successes and two failures (Agresti–Coull), so that 0 of 3 does not give a variance of zero.
            let rate = (measure.amount.min(per) + 2.0) / (per + 4.0);
            let variance = rate * (1.0 - rate) / per;
            return Some(if watch.scale == Scale::Log {
                variance / rate.powi(2)
            } else {
                variance
            });
        }
    };
    Some(if watch.scale == Scale::Log { of_logarithm } else { of_logarithm * point.value.powi(2) })
}

//! The metrics on which a cohort is off, and whether a session in progress is clearly off with it.

use std::f64::consts::LN_10;

use driftgate_analysis::metrics::{self, Scale, Shape};
use driftgate_model::finding::Direction;
use driftgate_model::{Basis, Session};
use serde::{Deserialize, Serialize};

use crate::baseline::Baseline;
use crate::watch::Point;
use crate::{Settings, Watch};

/// How much further than a whole session a running one must be, in σ: on all the metrics together, or
/// on one alone. It is looked at again and again, and real sessions have heavy tails.
const MARGIN_TOGETHER: f64 = 1.5;
const MARGIN_ALONE: f64 = 2.0;
/// How much one call's cost, or one thought's length, varies as a multiple of its mean.
const SPREAD: f64 = 1.5;
/// Added to the number of thoughts, so that a long run with none still says something.
const PRIOR_THOUGHTS: f64 = 5.0;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Breach {
    pub(crate) metric: String,
    pub(crate) basis: Option<Basis>,
    pub(crate) baseline: Baseline,
    pub(crate) centre: f64,
    pub(crate) side: Direction,
}

struct Distance {
    sigmas: f64,
    threshold: f64,
    description: String,
}

impl Breach {
    /// Says how, if the session so far is in these breaches by more than chance explains.
    pub fn shared_by(session: &Session, breaches: &[Self], settings: &Settings) -> Option<String> {
        if session.tool_calls() < f64::from(settings.cohort.min_tool_calls) {
            return None;
        }
        let mut distances: Vec<Distance> =
            breaches.iter().filter_map(|breach| breach.distance(session, settings)).collect();
        distances.sort_by(|a, b| b.sigmas.total_cmp(&a.sigmas));
        // Stouffer's sum, with each metric as a share of its own limit.
        let shares = distances
            .iter()
            .map(|distance| distance.sigmas / (distance.threshold + MARGIN_TOGETHER));
        let is_clear = shares.sum::<f64>() > (distances.len() as f64).sqrt()
            || distances.iter().any(|distance| distance.sigmas > distance.threshold + MARGIN_ALONE);
        let telling = distances
            .iter()
            .filter(|distance| distance.sigmas > 1.0)
            .map(|distance| distance.description.as_str());
        is_clear.then(|| telling.collect::<Vec<_>>().join("; "))
    }

    fn distance(&self, session: &Session, settings: &Settings) -> Option<Distance> {
        let watch = Watch::or_usual(metrics::named(&self.metric).ok()?, settings);
        let (point, _) = watch.point(0, session).filter(|(point, basis)| {
            *basis == self.basis.as_ref() && self.baseline.has_like(point)
        })?;
        // A run that has not thought yet would otherwise be infinitely far off.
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
        Some(Distance { sigmas, threshold: watch.threshold, description })
    }
}

/// On the judged scale. `None` for a total, which mostly measures the task, and for what only the end can tell.
fn chance_variance(watch: &Watch, point: &Point, session: &Session) -> Option<f64> {
    let measure = session.readings.measure(watch.metric.name)?;
    let per = measure.per.unwrap_or(session.tool_calls());
    let of_logarithm = match watch.metric.shape {
        Shape::Total | Shape::TotalPerTask | Shape::Flag | Shape::Mean => return None,
        Shape::Odds => 1.0 / (measure.amount + 0.5) + 1.0 / (per + 0.5),
        Shape::Ratio => {
            // Thinking comes in a few bursts, however many calls there are.
            let thoughts = session
                .readings
                .measure("thinking_share")
                .filter(|_| watch.metric.name == "thinking_depth");
            let samples =
                thoughts.map_or(per, |thoughts| per.min(thoughts.amount + PRIOR_THOUGHTS));
            SPREAD.powi(2) / samples.min(session.tool_calls())
        }
        Shape::Share | Shape::Count => {
            // Two more of each kind, as Agresti and Coull add, so that 0 of 3 is no certainty.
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

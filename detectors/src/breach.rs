//! A metric on which a cohort is off, and whether a session in progress is clearly off with it.

use driftgate_analysis::metrics::{self, Scale, Shape};
use driftgate_model::finding::Direction;
use driftgate_model::{Basis, Measure, Session};
use serde::{Deserialize, Serialize};

use crate::baseline::Baseline;
use crate::watch::Point;
use crate::{Settings, Watch};

/// How much further than a whole session a running one must be, in σ. It is looked at again and
/// again, on several metrics, and real sessions have heavy tails.
const MARGIN: f64 = 1.5;
/// How much one call's cost or thinking varies, as a multiple of its mean.
const SPREAD_PER_CALL: f64 = 1.5;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Breach {
    pub(crate) metric: String,
    pub(crate) basis: Option<Basis>,
    pub(crate) baseline: Baseline,
    pub(crate) centre: f64,
    pub(crate) side: Direction,
}

/// How far a running session is into a breach.
#[derive(Debug, Clone, PartialEq)]
pub struct Excess {
    pub sigmas: f64,
    /// Such as `read_before_edit is 10% in this run, and usually 97%`.
    pub description: String,
}

impl Breach {
    /// `None` unless the session so far is past the baseline by more than chance explains.
    pub fn clearly_in(&self, session: &Session, settings: &Settings) -> Option<Excess> {
        let watch = Watch::of(metrics::named(&self.metric).ok()?, settings)?;
        if session.tool_calls() < f64::from(settings.cohort.min_tool_calls) {
            return None;
        }
        let (point, _) =
            watch.point(0, session).filter(|(_, basis)| *basis == self.basis.as_ref())?;
        let variance =
            chance_variance(&watch, &point, session.readings.measure(&self.metric)?, session)?;
        let sigmas = self.baseline.partial_sigmas(&point, variance, self.side);
        let write = |value| metrics::format_judged(&self.metric, value);
        (sigmas > watch.threshold + MARGIN).then(|| Excess {
            sigmas,
            description: format!(
                "{} is {} in this run, and usually {}",
                self.metric,
                write(point.value),
                write(self.centre)
            ),
        })
    }
}

/// On the judged scale. `None` for a total, which mostly measures the task, and for what only the end can tell.
fn chance_variance(
    watch: &Watch,
    point: &Point,
    measure: &Measure,
    session: &Session,
) -> Option<f64> {
    let per = measure.per.unwrap_or(session.tool_calls());
    let of_logarithm = match watch.metric.shape {
        Shape::Total | Shape::TotalPerTask | Shape::Flag | Shape::Mean => return None,
        Shape::Odds => 1.0 / (measure.amount + 0.5) + 1.0 / (per + 0.5),
        Shape::Ratio => SPREAD_PER_CALL.powi(2) / per.min(session.tool_calls()),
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

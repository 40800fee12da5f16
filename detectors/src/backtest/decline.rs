//! Simulates a decline in a metric by altering a session's readings.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use driftgate_analysis::metrics::{self, Metric, Shape};
use driftgate_model::Session;
use rand::{Rng, RngExt};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Metrics that count the same events, and so move together.
const TWINS: [[&str; 2]; 2] = [["read_edit_ratio", "read_rate"], ["cost_per_call", "cost_usd"]];

/// A change in one metric to simulate, written as `METRIC=-70%`, `METRIC=+100%` or, for a rate,
/// `METRIC=+10pt`.
#[derive(Debug, Clone, Copy)]
pub struct Decline {
    metric: &'static Metric,
    factor: f64,
    points: f64,
}

impl Decline {
    /// The regression reported for Claude Code in early 2026. The doubled cost is an assumption.
    pub const INCIDENT: [&str; 4] = [
        "read_edit_ratio=-70%",
        "read_before_edit=-29%",
        "thinking_depth=-67%",
        "cost_per_call=+100%",
    ];

    /// The name of the metric that declines.
    pub fn metric(&self) -> &'static str {
        self.metric.name
    }

    pub(super) fn times(metric: &'static Metric, factor: f64) -> Self {
        Self { metric, factor, points: 0.0 }
    }

    pub(super) fn plus(metric: &'static Metric, points: f64) -> Self {
        Self { metric, factor: 1.0, points }
    }

    pub(super) fn applied_to(&self, value: f64) -> f64 {
        let changed = value * self.factor + self.points;
        if is_rate(self.metric) { changed.clamp(0.0, 1.0) } else { changed }
    }
}

fn is_rate(metric: &Metric) -> bool {
    matches!(metric.shape, Shape::Share | Shape::Count | Shape::Flag)
}

/// A copy of the session with the declines applied. Events are dropped or added one at a time by
/// chance, so that a small session stays as noisy as it was.
pub(super) fn harm(session: &Session, declines: &[Decline], rng: &mut impl Rng) -> Session {
    let calls = session.tool_calls();
    let mut session = session.clone();
    let mut chosen = |among: f64, chance: f64| {
        (0..among as u64).filter(|_| rng.random::<f64>() < chance).count() as f64
    };
    for decline in declines {
        let twins = TWINS.iter().find(|twins| twins.contains(&decline.metric.name));
        let mut change = None;
        for (name, reading) in &mut session.readings.0 {
            let is_meant = name == decline.metric.name
                || twins.is_some_and(|twins| twins.contains(&name.as_str()));
            if !is_meant {
                continue;
            }
            let Ok(measure) = reading else { continue };
            let (amount, per) = (measure.amount, measure.per.unwrap_or(calls));
            let wanted = if is_rate(decline.metric) {
                decline.applied_to(amount / per) * per
            } else {
                decline.applied_to(amount)
            };
            measure.amount = *change.get_or_insert_with(|| match decline.metric.shape {
                Shape::Share | Shape::Count | Shape::Flag | Shape::Odds if wanted < amount => {
                    chosen(amount, wanted / amount)
                }
                Shape::Share | Shape::Count | Shape::Flag if wanted > amount => {
                    amount + chosen(per - amount, (wanted - amount) / (per - amount))
                }
                _ if wanted.is_finite() => wanted,
                _ => amount,
            });
        }
    }
    session
}

impl FromStr for Decline {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = "write it as METRIC=-50%, METRIC=+100%, or for a rate METRIC=+10pt";
        let (name, change) = text.split_once('=').ok_or(FORM)?;
        let metric = metrics::named(name)?;
        let share = |unit| {
            change
                .strip_suffix(unit)
                .filter(|number| number.starts_with(['+', '-']))?
                .parse::<f64>()
                .ok()
                .filter(|number| (-100.0..=1e6).contains(number))
        };
        match (share("%"), share("pt")) {
            (Some(percent), _) => Ok(Self::times(metric, 1.0 + percent / 100.0)),
            (_, Some(points)) if is_rate(metric) => Ok(Self::plus(metric, points / 100.0)),
            _ => Err(FORM.to_owned()),
        }
    }
}

impl fmt::Display for Decline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (share, unit) =
            if self.points == 0.0 { (self.factor - 1.0, "%") } else { (self.points, "pt") };
        write!(f, "{}={:+}{unit}", self.metric.name, (share * 1e4).round() / 100.0)
    }
}

impl Serialize for Decline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Decline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl JsonSchema for Decline {
    fn schema_name() -> Cow<'static, str> {
        "Decline".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A change in one metric, in percent or, for a rate, in points.",
            "type": "string",
            "examples": ["read_edit_ratio=-70%", "error_rate=+10pt"],
        })
    }
}

/// A decline to simulate: the metric's value is multiplied by `factor`, and `points` is added.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ExactDecline")]
pub(super) struct Exact {
    /// The name of the metric.
    metric: String,
    /// For example 0.3 for a fall of 70%.
    factor: f64,
    /// For example 0.1 for ten points more. It must be 0 unless the metric is a rate.
    points: f64,
}

impl TryFrom<Exact> for Decline {
    type Error = String;

    fn try_from(Exact { metric, factor, points }: Exact) -> Result<Self, String> {
        let metric = metrics::named(&metric)?;
        let is_in_range = |share: f64| (-1.0..=1e4).contains(&share);
        if !is_in_range(factor - 1.0) || !is_in_range(points) {
            return Err("a decline must be from -100% to +1000000%".to_owned());
        }
        if points != 0.0 && !is_rate(metric) {
            return Err(format!("`{}` is no rate, so it cannot move by points", metric.name));
        }
        Ok(Self { metric, factor, points })
    }
}

/// For `#[serde(with)]`: writes a plan's declines as exact numbers, as their text form rounds to two decimals.
pub(super) mod exact {
    use serde::de::Error as _;

    use super::{Decline, Deserialize, Deserializer, Exact, Serializer};

    pub fn serialize<S: Serializer>(all: &[Decline], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(all.iter().map(|&Decline { metric, factor, points }| Exact {
            metric: metric.name.to_owned(),
            factor,
            points,
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<Decline>, D::Error> {
        let all = Vec::<Exact>::deserialize(deserializer)?;
        all.into_iter().map(|exact| exact.try_into().map_err(D::Error::custom)).collect()
    }
}

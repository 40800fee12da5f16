//! The settings that tune detection, as the config file spells them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use driftgate_analysis::metrics::{self, Scale};
use driftgate_model::finding::{Direction, Severity};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// The largest number of sessions that a setting may name.
const MAX_COUNT: usize = 100_000;

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "DetectionSettings")]
pub struct Settings {
    pub cohort: CohortSettings,
    pub baseline: BaselineSettings,
    pub sigma: SigmaSettings,
    pub joint: DetectorSettings,
    pub switch: DetectorSettings,
    pub trouble: DetectorSettings,
    pub shift: DetectorSettings,
    pub trend: DetectorSettings,
    pub tool_mix: DetectorSettings,
    pub metrics: BTreeMap<MetricName, MetricSettings>,
}

/// Each threshold is `None` if its detector is off.
impl Settings {
    pub(crate) fn joint_threshold(&self) -> Option<f64> {
        self.joint.threshold_or(3.5)
    }

    pub(crate) fn switch_threshold(&self) -> Option<f64> {
        self.switch.threshold_or(3.0)
    }

    pub(crate) fn trouble_threshold(&self) -> Option<f64> {
        self.trouble.threshold_or(3.05)
    }

    pub(crate) fn shift_threshold(&self) -> Option<f64> {
        self.shift.threshold_or(4.5)
    }

    pub(crate) fn trend_threshold(&self) -> Option<f64> {
        self.trend.threshold_or(2.5)
    }

    pub(crate) fn tool_mix_threshold(&self) -> Option<f64> {
        self.tool_mix.threshold_or(4.0)
    }

    /// With the thresholds of the detectors that block multiplied, as they would be written in a file.
    pub(crate) fn scaled(&self, factor: f64) -> Self {
        let scale = |threshold: f64| Positive((100.0 * factor * threshold).round() / 100.0);
        let mut scaled = self.clone();
        scaled.sigma.threshold = scale(self.sigma.threshold.0);
        scaled.joint.threshold = self.joint_threshold().map(scale);
        scaled.switch.threshold = self.switch_threshold().map(scale);
        scaled.trouble.threshold = self.trouble_threshold().map(scale);
        scaled.shift.threshold = self.shift_threshold().map(scale);
        scaled
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DetectorSettings {
    pub(crate) enabled: Option<bool>,
    pub(crate) threshold: Option<Positive>,
}

impl DetectorSettings {
    fn threshold_or(&self, usual: f64) -> Option<f64> {
        self.enabled.unwrap_or(true).then(|| self.threshold.map_or(usual, |threshold| threshold.0))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CohortSettings {
    /// The labels that split an agent's sessions in a project further.
    pub labels: Vec<String>,
    pub idle_minutes: u32,
    pub min_tool_calls: u32,
}

impl Default for CohortSettings {
    fn default() -> Self {
        Self { labels: Vec::new(), idle_minutes: 30, min_tool_calls: 10 }
    }
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BaselineSettings {
    pub(crate) sessions: Option<AtLeast<2>>,
    pub(crate) min_sessions: Option<AtLeast<2>>,
}

impl BaselineSettings {
    pub fn most(&self) -> usize {
        self.wanted().max(self.least())
    }

    pub fn least(&self) -> usize {
        self.min_sessions.map_or(self.wanted().min(8), |least| least.0)
    }

    fn wanted(&self) -> usize {
        self.sessions.map_or(50, |most| most.0)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SigmaSettings {
    pub(crate) threshold: Positive,
    pub(crate) run_length: AtLeast<1>,
    /// Watch exactly these, in place of the default ones.
    pub(crate) metrics: Option<Vec<MetricName>>,
}

impl SigmaSettings {
    pub fn run_length(&self) -> usize {
        self.run_length.0
    }
}

impl Default for SigmaSettings {
    fn default() -> Self {
        Self { threshold: Positive(2.0), run_length: AtLeast(3), metrics: None }
    }
}

/// Departures from the registry for one metric.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MetricSettings {
    pub(crate) watch: Option<bool>,
    pub(crate) severity: Option<Severity>,
    pub(crate) direction: Option<Direction>,
    pub(crate) scale: Option<Scale>,
    pub(crate) threshold: Option<Positive>,
    pub(crate) floor: Option<Positive>,
}

/// The name of a metric that exists.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct MetricName(pub(crate) String);

impl TryFrom<String> for MetricName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        metrics::named(&name).map(|_| Self(name))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Positive(pub f64);

impl TryFrom<f64> for Positive {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        if number.is_finite() && number > 0.0 {
            Ok(Self(number))
        } else {
            Err("it must be a number above zero")
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub(crate) struct AtLeast<const LEAST: usize>(pub usize);

impl<const LEAST: usize> TryFrom<i64> for AtLeast<LEAST> {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let within =
            usize::try_from(number).ok().filter(|number| (LEAST..=MAX_COUNT).contains(number));
        within.map(Self).ok_or_else(|| format!("it must be from {LEAST} to {MAX_COUNT}"))
    }
}

impl JsonSchema for Positive {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Positive".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "number", "exclusiveMinimum": 0 })
    }
}

impl<const LEAST: usize> JsonSchema for AtLeast<LEAST> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("AtLeast{LEAST}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "integer", "minimum": LEAST, "maximum": MAX_COUNT })
    }
}

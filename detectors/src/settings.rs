//! The settings that tune detection, as the config file spells them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use driftgate_analysis::metrics::{self, Scale};
use driftgate_model::finding::{Direction, Severity};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// The largest number of sessions that a setting may name.
const MAX_COUNT: usize = 100_000;

/// The settings of drift detection. Each field is a table of the config file.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "DetectionSettings")]
pub struct Settings {
    /// Which sessions are compared with each other, and which are judged.
    pub cohort: CohortSettings,
    /// How many sessions make a baseline.
    pub baseline: BaselineSettings,
    /// The detector of one metric that is past its limit for several sessions in a row.
    pub sigma: SigmaSettings,
    /// The detector of several signs of carelessness together. Its default threshold is 3.5.
    pub joint: DetectorSettings,
    /// The detector of a decline since a change of setup. Its default threshold is 3.
    pub switch: DetectorSettings,
    /// The detector of more runs giving up or failing. Its default threshold is 3.05.
    pub trouble: DetectorSettings,
    /// The detector of a smaller change that lasts. Its default threshold is 4.5.
    pub shift: DetectorSettings,
    /// The detector of three declines in a row. Its default threshold is 2.5.
    pub trend: DetectorSettings,
    /// The detector of a change in which tools are called. Its default threshold is 4.
    pub tool_mix: DetectorSettings,
    /// Settings for single metrics, by name.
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

    /// A copy with the blocking detectors' thresholds multiplied by `factor`, and rounded to two
    /// decimals for a config file.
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

/// The settings of one drift detector.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DetectorSettings {
    /// Whether the detector runs. It does by default.
    pub(crate) enabled: Option<bool>,
    /// How much evidence the detector needs. A higher value gives fewer alarms.
    pub(crate) threshold: Option<Positive>,
}

impl DetectorSettings {
    fn threshold_or(&self, usual: f64) -> Option<f64> {
        self.enabled.unwrap_or(true).then(|| self.threshold.map_or(usual, |threshold| threshold.0))
    }
}

/// The `[cohort]` table: which sessions are compared with each other, and which are judged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CohortSettings {
    /// The labels that split an agent's sessions in a project further.
    pub labels: Vec<String>,
    /// A session with no event for this many minutes is taken to be over.
    pub idle_minutes: u32,
    /// A session with fewer tool calls is too small to judge. Half the cohort's median is used if
    /// that is lower.
    pub min_tool_calls: u32,
}

impl Default for CohortSettings {
    fn default() -> Self {
        Self { labels: Vec::new(), idle_minutes: 30, min_tool_calls: 10 }
    }
}

/// The `[baseline]` table: how many sessions make a baseline.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BaselineSettings {
    /// How many of the latest sessions a baseline takes. The default is 50.
    pub(crate) sessions: Option<AtLeast<2>>,
    /// How many sessions a baseline needs before anything is judged. The default is 8.
    pub(crate) min_sessions: Option<AtLeast<2>>,
}

impl BaselineSettings {
    /// The most sessions that a baseline uses.
    pub fn most(&self) -> usize {
        self.wanted().max(self.least())
    }

    /// The fewest sessions that a baseline needs.
    pub fn least(&self) -> usize {
        self.min_sessions.map_or(self.wanted().min(8), |least| least.0)
    }

    fn wanted(&self) -> usize {
        self.sessions.map_or(50, |most| most.0)
    }
}

/// The `[sigma]` table: when a single metric counts as off.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SigmaSettings {
    /// How many standard deviations from its baseline a session must be.
    pub(crate) threshold: Positive,
    /// How many sessions in a row must be past the threshold. Under 3, findings only warn.
    pub(crate) run_length: AtLeast<1>,
    /// Watch exactly these metrics, in place of the default ones.
    pub(crate) metrics: Option<Vec<MetricName>>,
}

impl SigmaSettings {
    /// How many sessions in a row must be past the threshold.
    pub fn run_length(&self) -> usize {
        self.run_length.0
    }
}

impl Default for SigmaSettings {
    fn default() -> Self {
        Self { threshold: Positive(2.0), run_length: AtLeast(3), metrics: None }
    }
}

/// A `[metrics.NAME]` table: overrides of how one metric is watched.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MetricSettings {
    /// Whether the metric is watched.
    pub(crate) watch: Option<bool>,
    /// Whether a finding on the metric warns or blocks.
    pub(crate) severity: Option<Severity>,
    /// The way in which the metric moves when the agent gets worse.
    pub(crate) direction: Option<Direction>,
    /// Whether changes are judged as factors (`log`) or as differences (`raw`).
    pub(crate) scale: Option<Scale>,
    /// Replaces `sigma.threshold` for this metric.
    pub(crate) threshold: Option<Positive>,
    /// The least standard deviation to assume, so that a very steady baseline does not flag tiny
    /// changes.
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

/// A finite number above zero.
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

/// A count from `LEAST` to [`MAX_COUNT`].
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

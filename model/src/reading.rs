//! The value of a metric in one session, or the reason why it has none.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::float;

/// A metric's value in one session, or the reason why it has none.
pub type Reading = Result<Measure, Gap>;

/// A total, or a ratio that keeps its two sides so that sessions can be pooled and weighed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measure {
    /// The total, or a ratio's numerator.
    #[serde(with = "float::exact")]
    #[schemars(with = "float::Exact")]
    pub amount: f64,
    /// A ratio's denominator. It is absent for a total.
    #[serde(default, with = "float::exact_option")]
    #[schemars(with = "Option<float::Exact>")]
    pub per: Option<f64>,
    /// How it was measured. Values on different bases cannot be compared.
    pub basis: Option<Basis>,
    /// What the log lacks, where the basis is `LowerBound` or `Partial`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<Gap>,
}

impl Measure {
    /// A total that is fully known.
    pub fn total(amount: f64) -> Self {
        Self { amount, per: None, basis: None, shortfall: None }
    }

    /// The ratio `amount / per`.
    pub fn ratio(amount: f64, per: f64) -> Self {
        Self { per: Some(per), ..Self::total(amount) }
    }

    /// Sets how the value was measured.
    #[must_use]
    pub fn on(self, basis: Option<Basis>) -> Self {
        Self { basis, ..self }
    }

    /// Says that the log lacks part of what this is made of. A total is then a lower bound, and a ratio is partial.
    #[must_use]
    pub fn short(self, lack: Gap) -> Self {
        let basis = if self.per.is_some() { Basis::Partial } else { Basis::LowerBound };
        Self { basis: Some(basis), shortfall: self.shortfall.or(Some(lack)), ..self }
    }

    /// The six numbers that are summed to pool this measure with others: the amount, the
    /// denominator, 1 (to count it), and then 1 or 0 for whether it is a ratio, an estimate and a
    /// lower bound.
    pub fn terms(&self) -> [f64; 6] {
        [
            self.amount,
            self.per.unwrap_or(0.0),
            1.0,
            self.per.is_some().into(),
            self.basis.as_ref().is_some_and(Basis::is_estimate).into(),
            (self.basis == Some(Basis::LowerBound)).into(),
        ]
    }

    /// The total or the quotient. It is `None` for a ratio with nothing to divide by.
    pub fn value(&self) -> Option<f64> {
        match self.per {
            None => Some(self.amount),
            Some(per) => (per > 0.0).then(|| self.amount / per),
        }
    }
}

/// How a value was measured, where there is more than one way.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Basis {
    /// Reasoning tokens as the provider counted them.
    Reported,
    /// Estimated from the length of the thinking text.
    Text,
    /// Estimated from the length of this model's thinking signatures.
    Signature(String),
    /// The log lacks part of what is counted, so the true value is at least this.
    LowerBound,
    /// Taken over only a part of the session's tool calls, so the true rate may be higher or lower.
    Partial,
}

impl Basis {
    /// Parses the name that `Display` writes.
    pub fn named(name: &str) -> Option<Self> {
        let plain = [Self::Reported, Self::Text, Self::LowerBound, Self::Partial]
            .into_iter()
            .find(|basis| basis.to_string() == name);
        plain.or_else(|| Some(Self::Signature(name.strip_prefix("signature:")?.to_owned())))
    }

    /// Whether the value is estimated rather than counted.
    pub fn is_estimate(&self) -> bool {
        matches!(self, Self::Text | Self::Signature(_))
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reported => f.write_str("reported"),
            Self::Text => f.write_str("text"),
            Self::Signature(model) => write!(f, "signature:{model}"),
            Self::LowerBound => f.write_str("lower-bound"),
            Self::Partial => f.write_str("partial"),
        }
    }
}

/// Why a metric is unknown, or is known only in part.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Gap {
    /// This agent's log does not record it.
    NotRecorded,
    /// The log holds no token counts.
    NoUsage,
    /// The log does not count reasoning tokens apart.
    NoReasoningCount,
    /// The log holds no thinking that can be measured.
    NoThinking,
    /// The log hides the tools' arguments.
    NoArguments,
    /// The agent wrote no message.
    NoMessage,
    /// The log has no times.
    NoTimes,
    /// There is no price for this model, or the log does not name the model.
    Unpriced(Option<String>),
    /// The session has no `task` label.
    NoTaskLabel,
    /// No outcome is recorded.
    NoOutcome,
    /// The log's output counts were taken before the responses ended.
    PartialOutput,
    /// The exporter dropped token counts at its limit of attributes.
    UsageDropped,
    /// The log does not say how commands ended.
    NoExitCodes,
    /// The log hides the tools' output.
    NoToolOutput,
    /// Only totals arrived, and no steps.
    OnlyTotals,
    /// A person led the session.
    Interactive,
    /// The log of a subagent, or of its parent, is missing.
    NoSubagentLog,
    /// The log does not say how some commands ended.
    SomeExitCodes,
    /// The log lacks token counts for some responses.
    SomeUsage,
    /// Some of the log's records could not be read.
    SkippedRecords,
    /// A release that did not look for test runs read the log, and it has not been read again.
    ReadByEarlierRelease,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotRecorded => "this agent's log does not record it",
            Self::ReadByEarlierRelease => "an earlier release read it, and its log is gone",
            Self::NoUsage => "the log holds no token counts",
            Self::NoReasoningCount => "the log does not count reasoning tokens apart",
            Self::NoThinking => "the log holds no thinking that can be measured",
            Self::NoArguments => "the log hides the tools' arguments",
            Self::NoMessage => "the agent wrote no message",
            Self::NoTimes => "the log has no times",
            Self::Unpriced(None) => "the log does not name the model, so it has no price",
            Self::Unpriced(Some(model)) => {
                return write!(f, "no price for {model}; add [prices.\"{model}\"] to your config");
            }
            Self::NoTaskLabel => "the session has no `task` label",
            Self::PartialOutput => "the log's output counts were taken before the responses ended",
            Self::UsageDropped => "the exporter dropped token counts at its limit of attributes",
            Self::NoExitCodes => "the log does not say how commands ended",
            Self::NoToolOutput => "the log hides the tools' output",
            Self::Interactive => "a person led the session",
            Self::OnlyTotals => "only totals arrived, and no steps",
            Self::NoSubagentLog => "the log of a subagent, or of its parent, is missing",
            Self::SomeExitCodes => "the log does not say how some commands ended",
            Self::SomeUsage => "the log lacks token counts for some responses",
            Self::SkippedRecords => "some of the log's records could not be read",
            Self::NoOutcome => "no outcome is recorded",
        })
    }
}

/// A session's readings by metric name, in the registry's order.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Readings(pub Vec<(String, Reading)>);

impl Readings {
    /// The reading of a metric, if the session has one.
    pub fn get(&self, metric: &str) -> Option<&Reading> {
        self.0.iter().find(|(name, _)| name == metric).map(|(_, reading)| reading)
    }

    /// The measure of a metric, if it is known.
    pub fn measure(&self, metric: &str) -> Option<&Measure> {
        self.get(metric)?.as_ref().ok()
    }

    /// The value of a metric, only if the log lacks no part of it.
    pub fn whole_value(&self, metric: &str) -> Option<f64> {
        self.measure(metric).filter(|measure| measure.shortfall.is_none())?.value()
    }

    /// The value of a metric, even if it is only a lower bound or partial.
    pub fn value(&self, metric: &str) -> Option<f64> {
        self.measure(metric)?.value()
    }
}

//! Metrics added up by time, model, version, project or label.

use std::fmt;
use std::str::FromStr;

use driftgate_model::{Session, Time};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// What sessions are grouped by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum By {
    /// Each session alone.
    Session,
    /// The day on which it started.
    Day,
    /// The ISO week in which it started.
    Week,
    /// The month in which it started.
    Month,
    /// Its agent.
    Agent,
    /// Its main model.
    Model,
    /// Its agent's version.
    Version,
    /// Its project.
    Project,
    /// One label, or with `None` each combination of labels.
    Label(Option<String>),
}

impl By {
    const PLAIN: [Self; 9] = [
        Self::Session,
        Self::Day,
        Self::Week,
        Self::Month,
        Self::Agent,
        Self::Model,
        Self::Version,
        Self::Project,
        Self::Label(None),
    ];

    /// Whether the groups follow one another in time.
    pub fn is_timeline(&self) -> bool {
        matches!(self, Self::Session | Self::Day | Self::Week | Self::Month)
    }

    /// The group that a session falls in. A session belongs to the day on which it started.
    pub fn key(&self, session: &Session, zone: &TimeZone) -> Option<String> {
        let date = |format| {
            let start = Some(session.started_at).filter(|start| *start != Time::UNKNOWN)?;
            Some(zone.to_datetime(start.timestamp()).strftime(format).to_string())
        };
        match self {
            Self::Session => Some(session.key.id.clone()),
            Self::Day => date("%Y-%m-%d"),
            Self::Week => date("%G-W%V"),
            Self::Month => date("%Y-%m"),
            Self::Agent => Some(session.key.agent.clone()),
            Self::Model => session.model.clone(),
            Self::Version => session.agent_version.clone(),
            Self::Project => session.project.clone(),
            Self::Label(Some(key)) => session.labels.get(key).cloned(),
            Self::Label(None) => {
                let pairs: Vec<String> =
                    session.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
                (!pairs.is_empty()).then(|| pairs.join(","))
            }
        }
    }
}

impl fmt::Display for By {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(Some(key)) => write!(f, "label:{key}"),
            Self::Label(None) => f.write_str("label"),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}

impl FromStr for By {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        if let Some(("label", key)) = text.split_once([':', '=']).filter(|(_, key)| !key.is_empty())
        {
            return Ok(Self::Label(Some(key.to_owned())));
        }
        let names = || Self::PLAIN.map(|by| by.to_string()).join(", ");
        Self::PLAIN
            .into_iter()
            .find(|by| by.to_string() == text)
            .ok_or_else(|| format!("use {} or label:KEY", names()))
    }
}

/// The time zone in which days begin and end, by its IANA name, POSIX rule or offset.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(with = "String")]
pub struct Zone(#[serde(with = "jiff::fmt::serde::tz::required")] pub TimeZone);

impl Serialize for Zone {
    /// A copied `/etc/localtime` has no name, so it can travel only if its offset no longer changes.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self(zone), now) = (self, jiff::Timestamp::now());
        if zone.iana_name().is_none() && zone.following(now).next().is_none() {
            return jiff::fmt::serde::tz::required::serialize(
                &zone.to_offset(now).to_time_zone(),
                serializer,
            );
        }
        jiff::fmt::serde::tz::required::serialize(zone, serializer)
    }
}

/// Some metrics, for each group of sessions.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rollup {
    /// The metrics' names.
    pub metrics: Vec<String>,
    /// The groups, in the order in which their first sessions started.
    pub groups: Vec<Group>,
    /// Says so if there were more scores than are listed.
    pub note: Option<String>,
}

/// The sessions that have one key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    /// Their day, model or other key, unless they have none.
    pub key: Option<String>,
    /// How many they are.
    pub sessions: usize,
    /// One for each metric.
    pub values: Vec<Pooled>,
}

/// One metric over a group. Totals are summed, and a ratio is the sum of one side over that of the other.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pooled {
    /// The value, unless no session knows it.
    pub value: Option<f64>,
    /// How many of the group's sessions it is known for.
    pub known: usize,
    /// Some of the sessions' values are estimates.
    pub is_estimate: bool,
    /// The true value is higher: logs undercount it, or it is a total that some sessions lack.
    pub is_lower_bound: bool,
}

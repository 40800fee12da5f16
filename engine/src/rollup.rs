//! Rolls metrics up by time, model, version, project or label.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use driftgate_analysis::metrics::{Metric, Shape};
pub use driftgate_frames::{Group, Pooled};
use driftgate_model::{Measure, Session};
use jiff::tz::TimeZone;

use crate::Result;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum By {
    Session,
    Day,
    Week,
    Month,
    Agent,
    Model,
    Version,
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
            Some(zone.to_datetime(session.started_at.timestamp()).strftime(format).to_string())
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

/// The groups, in the order in which their first sessions started.
pub fn roll_up(
    sessions: &[Session],
    by: &By,
    metrics: &[&Metric],
    zone: &TimeZone,
) -> Result<Vec<Group>> {
    let keys: Vec<Option<String>> = sessions.iter().map(|session| by.key(session, zone)).collect();
    let column = |metric: &&Metric| {
        let mut tasks_seen = HashSet::new();
        let measure = |(session, group): (&Session, &Option<String>)| {
            let measure = session.readings.measure(metric.name)?.clone();
            if metric.shape != Shape::TotalPerTask {
                return Some(measure);
            }
            let is_new_task =
                tasks_seen.insert((group.clone(), session.labels.get("task").cloned()));
            Some(Measure { per: Some(f64::from(is_new_task)), ..measure })
        };
        sessions.iter().zip(&keys).map(measure).collect()
    };
    Ok(driftgate_frames::roll_up(&keys, &metrics.iter().map(column).collect::<Vec<_>>())?)
}

//! Rolls metrics up by time, model, version, project or label.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::str::FromStr;

use driftgate_analysis::metrics::{self, Metric, Shape};
pub use driftgate_frames::{Group, Pooled};
use driftgate_model::{Measure, Session, Time};
use driftgate_store::{Grain, Tally};
use jiff::tz::TimeZone;

use crate::{Engine, Filter, Result};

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

    /// `None` where a store has nothing to add up, or cannot make the key.
    fn grain(&self) -> Option<Grain> {
        Some(match self {
            Self::Day | Self::Week | Self::Month => Grain::Time,
            Self::Agent => Grain::Agent,
            Self::Model => Grain::Model,
            Self::Version => Grain::Version,
            Self::Project => Grain::Project,
            Self::Label(key) => Grain::Label(key.clone()?),
            Self::Session => return None,
        })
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

impl Engine {
    /// The metrics, which are all unless some are named, and the groups. A store that can does the adding.
    pub fn roll_up(
        &mut self,
        filter: &Filter,
        by: &By,
        named: Vec<&'static Metric>,
        zone: &TimeZone,
    ) -> Result<(Vec<&'static Metric>, Vec<Group>)> {
        let filter = &self.follow(filter)?;
        let tallies = by.grain().map(|grain| self.store.tally(&filter.into(), &grain));
        let Some(tallies) = tallies.transpose()?.flatten() else {
            let sessions = self.stored_sessions(filter)?;
            let metrics = if named.is_empty() { metrics::of_sessions(&sessions) } else { named };
            return roll_up(&sessions, by, &metrics, zone).map(|groups| (metrics, groups));
        };
        let names: BTreeSet<&str> = tallies.iter().map(|tally| tally.metric.as_str()).collect();
        let metrics = if named.is_empty() { metrics::with_scores(names) } else { named };
        let groups = merge(&tallies, by, &metrics, zone);
        Ok((metrics, groups))
    }
}

/// Gives what [`roll_up`] would for the sessions that were tallied.
fn merge(tallies: &[Tally], by: &By, metrics: &[&Metric], zone: &TimeZone) -> Vec<Group> {
    let (mut members, mut dates) = (HashMap::<_, Vec<&Tally>>::new(), HashMap::new());
    for tally in tallies {
        let date = || by.key(&Session { started_at: tally.first, ..Session::default() }, zone);
        let key = if by.is_timeline() {
            &*dates.entry(tally.first).or_insert_with(date)
        } else {
            &tally.key
        };
        members.entry(key.clone()).or_default().push(tally);
    }
    let group = |(key, tallies): (Option<String>, Vec<&Tally>)| {
        let of = |name: &'static str| tallies.iter().filter(move |tally| tally.metric == name);
        // Every session has this metric, if only as unknown.
        let sessions: usize = of("tool_calls").map(|tally| tally.sessions).sum();
        let pool = |metric: &&Metric| {
            let add = |sums: [f64; 6], tally: &&Tally| {
                std::array::from_fn(|at| sums[at] + tally.terms[at])
            };
            let mut terms = of(metric.name).fold([0.0; 6], add);
            if metric.shape == Shape::TotalPerTask {
                let known = of(metric.name).filter(|tally| tally.terms[2] > 0.0);
                (terms[1], terms[3]) =
                    (known.map(|it| &it.task).collect::<HashSet<_>>().len() as f64, terms[2]);
            }
            driftgate_frames::pool(&terms, sessions as f64)
        };
        let first: Option<Time> = tallies.iter().map(|tally| tally.first).min();
        (first, Group { key, sessions, values: metrics.iter().map(pool).collect() })
    };
    let mut groups: Vec<_> = members.into_iter().map(group).collect();
    groups.sort_by(|(a, one), (b, other)| (a, &one.key).cmp(&(b, &other.key)));
    groups.into_iter().map(|(_, group)| group).collect()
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

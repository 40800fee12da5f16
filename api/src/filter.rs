//! Filters the sessions that a command looks at, and parses the labels and times that users filter by.

pub use driftgate_config::duration;
use driftgate_model::finding::Cohort;
use driftgate_model::{Labels, Session, Time};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// Which sessions to look at. The default is all.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// Only sessions of this agent.
    pub agent: Option<String>,
    /// Only sessions in this project.
    pub project: Option<String>,
    /// Only sessions whose main model has this name, in which `*` matches anything.
    pub model: Option<String>,
    /// Only sessions that have all of these labels.
    pub labels: Labels,
    /// Sessions that started at or after this.
    pub since: Option<Time>,
    /// Sessions that started before this.
    pub until: Option<Time>,
}

impl Filter {
    /// Whether a cohort has the filter's agent, project and labels. The model and the times are not checked.
    pub fn fits(&self, cohort: &Cohort) -> bool {
        self.agent.as_ref().is_none_or(|agent| *agent == cohort.agent)
            && (self.project.is_none() || self.project == cohort.project)
            && self.labels.iter().all(|(key, value)| cohort.labels.get(key) == Some(value))
    }

    /// Keeps the sessions that match the model, labels and times. The store applies `agent` and `project`.
    pub fn narrow(&self, sessions: &mut Vec<Session>) {
        let model = self.model.as_deref().map(WildMatch::new);
        sessions.retain(|session| {
            model.as_ref().is_none_or(|wanted| {
                session.model.as_deref().is_some_and(|model| wanted.matches(model))
            }) && self.labels.iter().all(|(key, value)| session.labels.get(key) == Some(value))
                && self.since.is_none_or(|since| session.started_at >= since)
                && self.until.is_none_or(|until| session.started_at < until)
        });
    }
}

/// The last `limit` rows, or all where there is no limit or it is zero.
pub fn newest<T>(rows: &[T], limit: Option<usize>) -> &[T] {
    &rows[limit.filter(|limit| *limit > 0).map_or(0, |limit| rows.len().saturating_sub(limit))..]
}

/// Parses a label that is written as `KEY=VALUE`.
pub fn label(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() && !value.is_empty() => {
            Ok((key.to_owned(), value.to_owned()))
        }
        _ => Err("write it as KEY=VALUE, such as task=login".to_owned()),
    }
}

/// Parses the start of a time range: a date, a time, a time ago such as `7d`, or `all` for no limit.
pub fn since(text: &str) -> Result<Time, String> {
    if text == "all" { Ok(Time::UNKNOWN) } else { moment(text, Edge::Start) }
}

/// Parses the end of a time range: a date, a time, or a time ago. A bare date includes that whole day.
pub fn until(text: &str) -> Result<Time, String> {
    moment(text, Edge::End)
}

/// Which end of a whole day a bare date means.
#[derive(Clone, Copy)]
enum Edge {
    Start,
    End,
}

fn moment(text: &str, edge: Edge) -> Result<Time, String> {
    let local = || {
        let time = match (text.parse::<Date>(), edge) {
            (Ok(day), Edge::End) if !text.contains(':') => day.tomorrow().ok()?.into(),
            _ => text.parse::<DateTime>().ok()?,
        };
        TimeZone::system().to_timestamp(time).ok()
    };
    let ago = || Timestamp::now().checked_sub(duration(text).ok()?).ok();
    let moment = text.parse::<Timestamp>().ok().or_else(local).or_else(ago);
    moment.map(Time::from).ok_or_else(|| {
        "write it as 2026-03-01, 2026-03-01T14:00, or a time ago such as 7d".to_owned()
    })
}

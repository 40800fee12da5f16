//! Chooses the sessions that a command looks at.

use driftgate_model::{Labels, Session, Time};
use wildmatch::WildMatch;

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Filter {
    pub agent: Option<String>,
    pub project: Option<String>,
    /// May hold `*`.
    pub model: Option<String>,
    pub labels: Labels,
    /// Sessions that started at or after this.
    pub since: Option<Time>,
    /// Sessions that started before this.
    pub until: Option<Time>,
}

impl Filter {
    /// Applies all but `agent` and `project`, which the store does.
    pub(crate) fn narrow(&self, sessions: &mut Vec<Session>) {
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

//! What is known of a session apart from how the agent behaved: its work, who ran it, when, and on which model.

use driftgate_model::{Digest, Session, Time, WorkKind};
use serde::{Deserialize, Serialize};

/// A field is `None` where the log, or a pinned baseline, does not give it.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Circumstances {
    pub started_at: Option<Time>,
    pub kind: Option<WorkKind>,
    /// The logarithm of its useful tool calls.
    pub size: Option<f64>,
    /// The logarithm of the tokens in its context at the start.
    pub context: Option<f64>,
    /// The user. The same user's unattended runs count as someone else's.
    pub who: Option<Digest>,
    pub is_unattended: bool,
    pub project: Option<Digest>,
    /// The model together with its effort.
    pub model: Option<Digest>,
    /// Shared by the forks of one conversation.
    pub conversation: Option<Digest>,
}

impl Circumstances {
    pub fn of(session: &Session) -> Self {
        let Session { work, labels, .. } = session;
        let is_unattended = session.is_unattended();
        let user = labels.get("user").map(String::as_str).or(is_unattended.then_some(""));
        let effort = session.effort.as_deref().unwrap_or_default();
        Self {
            started_at: Some(session.started_at).filter(|time| *time != Time::UNKNOWN),
            kind: work.kind,
            size: work.useful_calls.map(|calls| (calls as f64).ln_1p()),
            context: work.opening_tokens.map(|tokens| (tokens as f64).ln()),
            who: user.map(|user| Digest::of(user).and([u8::from(is_unattended)])),
            is_unattended,
            project: session.project.as_ref().map(Digest::of),
            model: session.model.as_ref().map(|model| Digest::of(model).and(effort)),
            conversation: work.conversation,
        }
    }
}

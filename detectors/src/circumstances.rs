//! What is known of a session apart from how the agent behaved: its work, who ran it, when, and on which model.

use driftgate_model::{Digest, Session, Time, WorkKind};
use serde::{Deserialize, Serialize};

use crate::causes::UNSET;

/// The facts about a session that can explain a change in its metrics. A field is `None` where the
/// log, or a pinned baseline, does not give it.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Circumstances {
    pub started_at: Option<Time>,
    pub kind: Option<WorkKind>,
    /// The logarithm of one plus the session's number of useful tool calls.
    pub size: Option<f64>,
    /// The logarithm of the number of tokens in the session's context at the start.
    pub context: Option<f64>,
    /// A digest of the user. A user's unattended runs count as a separate user.
    pub user: Option<Digest>,
    pub is_attended: bool,
    pub project: Option<Digest>,
    /// The model and its effort.
    pub model: Option<[String; 2]>,
    /// An id that all forks of one conversation share.
    pub conversation: Option<Digest>,
}

impl Circumstances {
    pub fn of(session: &Session) -> Self {
        let Session { work, labels, .. } = session;
        let is_attended = session.is_attended();
        let user = labels.get("user").or(labels.get("mode"));
        let effort = || session.effort.clone().unwrap_or(UNSET.to_owned());
        Self {
            started_at: Some(session.started_at).filter(|time| *time != Time::UNKNOWN),
            kind: work.kind,
            size: work.useful_calls.map(|calls| (calls as f64).ln_1p()),
            context: work.opening_tokens.map(|tokens| (tokens as f64).ln()),
            user: user.map(|user| Digest::of(user).and([u8::from(is_attended)])),
            is_attended,
            project: session.project.as_ref().map(Digest::of),
            model: session.model.clone().map(|model| [model, effort()]),
            conversation: work.conversation,
        }
    }
}

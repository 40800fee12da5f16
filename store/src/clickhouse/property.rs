//! The rows of `properties`, which hold everything about a session but its facts.

use driftgate_model::SessionKey;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::sql::Value;
use crate::{Result, codec};

/// What a property says. Its name tells apart a session's properties of one kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Nothing but its version, which rises after each change to the facts or outcomes that bear on the session.
    Changed,
    /// The key of the session's parent.
    Parent,
    /// The key of a session that is, or once was, a subagent of this one.
    Child,
    /// The key of one of the session's forks.
    Fork,
    /// The project that the user gave the session.
    Project,
    /// The value of the label that has the property's name.
    Label,
    /// The time up to which the session was marked as finished.
    Finished,
    /// A project and a start under which the session is, or once was, in `summaries`.
    Listed,
    /// The summary, if the session is worth listing.
    Summary,
    /// The version of the session's last pruned chunk, and a root's summary at that time.
    Pruned,
    /// The halt if there is one, and when the session was last resumed.
    Halt,
    /// The gate's working [`Memory`].
    Memory,
}

impl Kind {
    /// The kinds whose versions add up to a session's revision. Versions only rise, so any change
    /// gives another sum, in whichever order two writers' rows arrive.
    pub const IN_REVISION: &[Self] = &[
        Self::Changed,
        Self::Parent,
        Self::Child,
        Self::Fork,
        Self::Project,
        Self::Label,
        Self::Finished,
        Self::Listed,
    ];

    /// The name that is stored, which must never change.
    pub fn name(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Parent => "parent",
            Self::Child => "child",
            Self::Fork => "fork",
            Self::Project => "project",
            Self::Label => "label",
            Self::Finished => "finished",
            Self::Listed => "listed",
            Self::Summary => "summary",
            Self::Pruned => "pruned",
            Self::Halt => "halt",
            Self::Memory => "memory",
        }
    }
}

impl Value for Kind {
    fn write(&self, sql: &mut String) {
        self.name().write(sql);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memory {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Whether its daemon goes on answering before it stores the next one.
    pub is_buffered: bool,
}

#[derive(Debug, Clone, clickhouse::Row, Serialize, Deserialize)]
pub(super) struct Property {
    pub session_id: String,
    pub agent: String,
    pub kind: String,
    pub name: String,
    /// MessagePack.
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
    pub version: u64,
    /// For a summary, the revision and the analysis version that it was made of.
    pub revision: u64,
    pub analysis: u64,
    /// The process that stored it.
    pub writer: u64,
}

impl Property {
    pub fn new(
        session: &SessionKey,
        kind: Kind,
        name: &str,
        version: u64,
        value: impl Serialize,
    ) -> Result<Self> {
        Ok(Self {
            session_id: session.id.clone(),
            agent: session.agent.clone(),
            kind: kind.name().to_owned(),
            name: name.to_owned(),
            value: codec::encode(&value)?,
            version,
            revision: 0,
            analysis: 0,
            writer: 0,
        })
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind.name()
    }

    /// Whether the two are versions of one property.
    pub fn is_version_of(&self, other: &Self) -> bool {
        (&self.kind, &self.name, &self.agent, &self.session_id)
            == (&other.kind, &other.name, &other.agent, &other.session_id)
    }

    pub fn session(&self) -> SessionKey {
        SessionKey::new(&self.agent, &self.session_id)
    }

    /// Decodes the value.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        codec::decode(&self.value)
    }
}

/// The name of a property whose value is another session.
pub(super) fn name_of(other: &SessionKey) -> String {
    format!("{}/{}", other.agent, other.id)
}

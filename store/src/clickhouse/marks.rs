//! The rows of `marks`, which find sessions by something other than their id: a lineage mark, a run, a
//! task or a file.

use std::collections::{BTreeSet, HashMap};

use driftgate_model::batch::Lineage;
use driftgate_model::gate::RUN_LABEL;
use driftgate_model::{Digest, Labels, SessionKey};
use serde::{Deserialize, Serialize};

use super::clock::now_us;
use super::database::Database;
use super::database::TableRow;
use super::sql::sql;
use crate::{Result, codec, rules};

/// What a mark is of. The numbers are stored, and must never change.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Topic {
    /// A lineage mark that a session shares or holds.
    Lineage = 1,
    /// A lineage mark that a session seeks. These are few, so the many holders can search them
    /// cheaply.
    SoughtLineage = 2,
    /// The id of a `driftgate run`.
    Run = 3,
    /// A task. The mark's `detail` holds the task and the session's role in it.
    Task = 4,
    /// An edition of a file that the session has facts from.
    File = 5,
}

impl Topic {
    /// The topic under which a lineage mark is stored, and the one in which it looks for matches.
    fn of_lineage(lineage: Lineage) -> (Self, Self) {
        match lineage {
            Lineage::Shared(_) => (Self::Lineage, Self::Lineage),
            Lineage::Holding(_) => (Self::Lineage, Self::SoughtLineage),
            Lineage::Seeking(_) => (Self::SoughtLineage, Self::Lineage),
        }
    }
}

/// Says that a session is found under a digest.
#[derive(clickhouse::Row, Serialize, Deserialize)]
pub(super) struct Mark {
    topic: u8,
    mark: u64,
    session_id: String,
    agent: String,
    #[serde(with = "serde_bytes")]
    pub detail: Vec<u8>,
    version: u64,
}

impl TableRow for Mark {
    const TABLE: &'static str = "marks";
}

impl Mark {
    pub fn new(session: &SessionKey, topic: Topic, digest: Digest) -> Self {
        let SessionKey { agent, id: session_id } = session.clone();
        let version = now_us();
        Self { topic: topic as u8, mark: digest.0, session_id, agent, detail: Vec::new(), version }
    }

    pub fn of_lineage(session: &SessionKey, lineage: Lineage) -> Self {
        Self::new(session, Topic::of_lineage(lineage).0, Digest(rules::fork_keys(lineage).stored))
    }

    pub fn of_role(session: &SessionKey, task: &str, role: &str) -> Result<Self> {
        let detail = codec::encode(&(task, role))?;
        Ok(Self { detail, ..Self::new(session, Topic::Task, Digest::of(task)) })
    }

    /// The marks by which a session with these labels is found: by its run, and by its task.
    pub fn of_labels(session: &SessionKey, labels: &Labels) -> Result<Vec<Self>> {
        let run = labels.get(RUN_LABEL).map(|run| Self::new(session, Topic::Run, Digest::of(run)));
        let role =
            rules::task_and_role(labels).map(|(task, role)| Self::of_role(session, task, &role));
        Ok(run.into_iter().chain(role.transpose()?).collect())
    }

    pub fn session(&self) -> SessionKey {
        SessionKey::new(&self.agent, &self.session_id)
    }
}

/// The marks under these digests, oldest first.
pub(super) fn find(
    database: &Database,
    topic: Topic,
    digests: impl IntoIterator<Item = u64>,
) -> Result<Vec<Mark>> {
    let is_lineage = matches!(topic, Topic::Lineage | Topic::SoughtLineage);
    let limit = if is_lineage { rules::MAX_FORKS_PER_MARK } else { u32::MAX };
    let mut found: Vec<Mark> = database.sharded().look_up(digests, |digests| {
        sql!(
            "SELECT topic, mark, session_id, agent, detail, min(version) AS first FROM marks PREWHERE topic = ? AND mark IN ?
             GROUP BY topic, mark, session_id, agent, detail ORDER BY first DESC LIMIT ? BY mark",
            topic as u8,
            digests,
            limit
        )
    })?;
    found.sort_by_key(|mark| mark.version);
    Ok(found)
}

/// The pairs of sessions that these lineage marks make forks of each other.
///
/// The caller stores the marks first, so that of two concurrent writers at least one finds the
/// other.
pub(super) fn forks(
    database: &Database,
    lineage: &[(SessionKey, Lineage)],
) -> Result<BTreeSet<(SessionKey, SessionKey)>> {
    let mut pairs = BTreeSet::new();
    for topic in [Topic::Lineage, Topic::SoughtLineage] {
        let mut wanted: HashMap<u64, Vec<&SessionKey>> = HashMap::new();
        for (session, lineage) in lineage {
            if Topic::of_lineage(*lineage).1 == topic {
                wanted.entry(rules::fork_keys(*lineage).matches).or_default().push(session);
            }
        }
        for found in find(database, topic, wanted.keys().copied())? {
            let other = found.session();
            let seekers = wanted.get(&found.mark).into_iter().flatten().copied();
            pairs.extend(seekers.filter(|it| **it != other).map(|it| (it.clone(), other.clone())));
        }
    }
    Ok(pairs)
}

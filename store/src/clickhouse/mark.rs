//! Marks, by which sessions are found other than by their id: by lineage, run, task or file.

use std::collections::{BTreeSet, HashMap};

use driftgate_model::batch::Lineage;
use driftgate_model::{Digest, SessionKey};
use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, Row, tick};
use super::sql::sql;
use crate::{Result, codec};

/// The numbers are stored.
#[derive(Clone, Copy)]
pub(super) enum Topic {
    /// A mark of lineage that is shared, or held with its last bit clear.
    Had = 1,
    /// One that is sought, with its last bit set. They are few, so that the many who hold one look here cheaply.
    Sought = 2,
    Run = 3,
    /// Its detail is the task and the role.
    Task = 4,
    File = 5,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, clickhouse::Row, Serialize, Deserialize)]
pub(super) struct Mark {
    pub kind: u8,
    pub mark: u64,
    pub id: String,
    pub agent: String,
    #[serde(with = "serde_bytes")]
    pub detail: Vec<u8>,
    /// It falls with time, so that a mark keeps its place.
    pub version: u64,
}

impl Row for Mark {
    const TABLE: &'static str = "mark";

    fn place(&self) -> u64 {
        place(&self.mark)
    }
}

fn place(mark: &u64) -> u64 {
    mark >> 1
}

impl Mark {
    pub fn new(session: &SessionKey, topic: Topic, mark: Digest) -> Self {
        let SessionKey { agent, id } = session.clone();
        Self { kind: topic as u8, mark: mark.0, id, agent, detail: Vec::new(), version: !tick() }
    }

    pub fn of_lineage(session: &SessionKey, lineage: Lineage) -> Self {
        match lineage {
            Lineage::Shared(mark) => Self::new(session, Topic::Had, mark),
            Lineage::Holding(mark) => Self::new(session, Topic::Had, Digest(mark.0 & !1)),
            Lineage::Seeking(mark) => Self::new(session, Topic::Sought, Digest(mark.0 | 1)),
        }
    }

    pub fn of_role(session: &SessionKey, task: &str, role: &str) -> Result<Self> {
        let detail = codec::encode(&(task, role.to_ascii_lowercase()))?;
        Ok(Self { detail, ..Self::new(session, Topic::Task, Digest::of(task)) })
    }

    pub fn session(&self) -> SessionKey {
        SessionKey::new(&self.agent, &self.id)
    }
}

/// Oldest first.
pub(super) fn find(
    cluster: &Cluster,
    topic: Topic,
    marks: impl IntoIterator<Item = u64>,
) -> Result<Vec<Mark>> {
    // A proxy may give the same id in every session. Then the newest are the likely kin.
    let most = if matches!(topic, Topic::Had | Topic::Sought) { 256 } else { u32::MAX };
    let mut found: Vec<Mark> = cluster.look_up(marks, place, |marks| {
        sql!(
            "SELECT kind, mark, id, agent, detail, max(version) AS first FROM mark PREWHERE kind = ? AND mark IN ?
             GROUP BY kind, mark, id, agent, detail ORDER BY first LIMIT ? BY mark",
            topic as u8,
            marks,
            most
        )
    })?;
    found.sort_by_key(|mark| !mark.version);
    Ok(found)
}

/// The pairs of sessions that these marks make kin. They are stored first, so that of two writers at least one finds the other.
pub(super) fn kin(
    cluster: &Cluster,
    lineage: &[(&SessionKey, Lineage)],
) -> Result<BTreeSet<(SessionKey, SessionKey)>> {
    let mut wanted: [HashMap<u64, Vec<&SessionKey>>; 2] = Default::default();
    for (session, lineage) in lineage {
        let (side, mark) = match *lineage {
            Lineage::Shared(mark) => (0, mark.0),
            Lineage::Seeking(mark) => (0, mark.0 & !1),
            Lineage::Holding(mark) => (1, mark.0 | 1),
        };
        wanted[side].entry(mark).or_default().push(session);
    }
    let mut pairs = BTreeSet::new();
    for (topic, wanted) in [Topic::Had, Topic::Sought].into_iter().zip(&wanted) {
        for found in find(cluster, topic, wanted.keys().copied())? {
            let other = found.session();
            let seekers = wanted.get(&found.mark).into_iter().flatten().copied();
            pairs.extend(seekers.filter(|it| **it != other).map(|it| (it.clone(), other.clone())));
        }
    }
    Ok(pairs)
}

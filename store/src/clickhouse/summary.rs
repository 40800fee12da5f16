//! Saves each summary twice: as a versioned row to be found by id, and in the `summary` table to be
//! found by project and time.

use std::collections::BTreeSet;

use driftgate_model::{Basis, Digest, Measure, Session, SessionKey, Time};
use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, shard_key_of};
use super::row::{Kind, VersionedRow};
use super::session_tree::SessionTrees;
use super::shard::TableRow;
use super::stale;
use crate::{Result, Summary, codec};

/// The project and start time by which the `summary` table is sorted, or `None` for a session that
/// is not worth listing. When these change, the row at the old position must be marked as unlisted.
type Position = Option<(String, Time)>;

/// The body of a [`Kind::Summary`] row.
type Body = (Position, Option<Session>);

/// A row of the `summary` table.
#[derive(Default, clickhouse::Row, Serialize, Deserialize)]
struct Listing {
    project: String,
    agent: String,
    started_ms: i64,
    id: String,
    version: u64,
    is_listed: bool,
    digest: u64,
    ended_ms: i64,
    model: Option<String>,
    agent_version: Option<String>,
    label_keys: Vec<String>,
    label_values: Vec<String>,
    tool_calls: Option<f64>,
    error_rate: Option<f64>,
    cost_usd: Option<f64>,
    is_cost_low: bool,
    metrics: Vec<String>,
    amounts: Vec<f64>,
    pers: Vec<f64>,
    /// For each metric, from the lowest bit: whether it is known, a ratio, an estimate and a lower
    /// bound.
    flags: Vec<u8>,
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

impl TableRow for Listing {
    const TABLE: &'static str = "summary";

    fn shard_key(&self) -> u64 {
        shard_key_of(&self.id)
    }
}

impl Listing {
    fn unlisted(key: &SessionKey, (project, start): (String, Time), version: u64) -> Self {
        let SessionKey { agent, id } = key.clone();
        Self { project, agent, started_ms: start.0, id, version, ..Self::default() }
    }

    fn listed(self, session: &Session) -> Result<Self> {
        let body = codec::encode(session)?;
        let readings = &session.readings;
        let terms = || {
            readings.0.iter().map(|(_, reading)| reading.as_ref().map_or([0.0; 6], Measure::terms))
        };
        let bits =
            |terms: [f64; 6]| terms[2..].iter().rfold(0, |bits, term| 2 * bits + *term as u8);
        let cost = readings.measure("cost_usd");
        Ok(Self {
            is_listed: true,
            digest: Digest::of(&body).0,
            ended_ms: session.ended_at.0,
            model: session.model.clone(),
            agent_version: session.agent_version.clone(),
            label_keys: session.labels.keys().cloned().collect(),
            label_values: session.labels.values().cloned().collect(),
            tool_calls: readings.value("tool_calls"),
            error_rate: readings.value("error_rate"),
            cost_usd: cost.and_then(Measure::value),
            is_cost_low: cost.is_some_and(|cost| cost.basis == Some(Basis::LowerBound)),
            metrics: readings.0.iter().map(|(name, _)| name.clone()).collect(),
            amounts: terms().map(|terms| terms[0]).collect(),
            pers: terms().map(|terms| terms[1]).collect(),
            flags: terms().map(bits).collect(),
            body,
            ..self
        })
    }
}

/// The rows of one save, in the order in which they are inserted.
///
/// A new position is recorded in `first_rows` before its listing exists. If the save is cut off,
/// the next one therefore still finds the listing and can unlist it.
#[derive(Default)]
struct SummaryWriter {
    first_rows: Vec<VersionedRow>,
    listings: Vec<Listing>,
    rows: Vec<VersionedRow>,
}

impl SummaryWriter {
    /// Lists a session at its current position, and unlists it at all others.
    fn add(
        &mut self,
        trees: &SessionTrees<'_>,
        key: &SessionKey,
        session: Option<&Session>,
        revision_share: u64,
    ) -> Result<()> {
        let version = trees.next_version(key, Kind::Summary);
        let row_at = |position: &Position, version, session: Option<&Session>| {
            VersionedRow::new(key, Kind::Summary, key_of(position)?, version, &(position, session))
        };
        let position = session.map(|it| (it.project.clone().unwrap_or_default(), it.started_at));
        let mut has_row = false;
        for old in trees.of(key, Kind::Summary) {
            let (other, _): Body = old.read()?;
            if other == position {
                has_row = true;
            } else {
                self.rows.push(row_at(&other, version, None)?);
                self.listings.extend(other.map(|other| Listing::unlisted(key, other, version)));
            }
        }
        if let Some((session, taken)) = session.zip(position.clone()) {
            if !has_row {
                self.first_rows.push(row_at(&position, 0, None)?);
            }
            self.listings.push(Listing::unlisted(key, taken, version).listed(session)?);
        }
        self.rows.push(VersionedRow { revision_share, ..row_at(&position, version, session)? });
        Ok(())
    }

    fn commit(self, cluster: &Cluster) -> Result<()> {
        cluster.insert(self.first_rows)?;
        cluster.insert(self.listings)?;
        cluster.insert(self.rows)
    }
}

pub(super) fn key_of(position: &Position) -> Result<Digest> {
    codec::encode(position).map(Digest::of)
}

/// The row that holds a session's current summary.
fn newest<'a>(trees: &'a SessionTrees<'_>, key: &SessionKey) -> Option<&'a VersionedRow> {
    trees.of(key, Kind::Summary).filter(|row| row.revision_share != 0).max_by_key(|row| row.version)
}

/// The summary of a session's root. [`Kind::Summary`] must have been loaded.
pub(super) fn of(trees: &SessionTrees<'_>, key: &SessionKey) -> Result<Option<Session>> {
    let body: Option<Body> = newest(trees, &trees.root(key)).map(VersionedRow::read).transpose()?;
    Ok(body.and_then(|(_, session)| session))
}

pub(super) fn load(cluster: &Cluster, keys: &[SessionKey]) -> Result<Vec<Session>> {
    let trees = SessionTrees::load(cluster, keys, &[Kind::Summary])?;
    keys.iter().filter_map(|key| of(&trees, key).transpose()).collect()
}

/// Saves summaries. One of an older revision never replaces a current one, and a session that has
/// become a subagent loses its summary.
pub(super) fn save(
    cluster: &Cluster,
    analysis_version: Digest,
    summaries: &[Summary],
) -> Result<()> {
    let keys = summaries.iter().map(|summary| &summary.key);
    let trees = SessionTrees::load(cluster, keys.clone(), &[Kind::Summary, Kind::Finished])?;
    let current = stale::current_shares(cluster, keys, analysis_version)?;
    let mut writer = SummaryWriter::default();
    for Summary { key, revision, session } in summaries {
        let share = stale::summary_share(*revision as u64, analysis_version);
        let stored = newest(&trees, key).map(|row| row.revision_share);
        if !trees.is_root(key) {
            writer.add(&trees, key, None, 0)?;
        } else if share == current[key] || stored != Some(current[key]) {
            let mut session = session.clone();
            if let Some(session) = &mut session {
                session.finished |= trees.read(key, Kind::Finished)? >= Some(session.ended_at);
            }
            writer.add(&trees, key, session.as_ref(), share)?;
        }
    }
    writer.commit(cluster)
}

pub(super) fn finish(cluster: &Cluster, sessions: &[SessionKey]) -> Result<()> {
    let trees = SessionTrees::load(cluster, sessions, &[Kind::Summary, Kind::Finished])?;
    let roots: BTreeSet<_> = sessions.iter().map(|key| trees.root(key)).collect();
    let mut writer = SummaryWriter::default();
    for root in roots {
        let Some(session) = of(&trees, &root)?.filter(|session| !session.finished) else {
            continue;
        };
        let version = trees.next_version(&root, Kind::Finished);
        let row = VersionedRow::single(&root, Kind::Finished, version, session.ended_at)?;
        writer.first_rows.push(row);
        let revision_share = newest(&trees, &root).map_or(0, |row| row.revision_share);
        writer.add(&trees, &root, Some(&Session { finished: true, ..session }), revision_share)?;
    }
    writer.commit(cluster)
}

//! Saves each summary twice: as a property, to be found by its session's id, and in `summaries`, to be
//! found by project and time.

use driftgate_model::{Basis, Digest, Measure, Session, SessionKey, Time};
use serde::Serialize;

use super::clock::next_version;
use super::database::{Database, TableRow};
use super::property::{Kind, Property};
use super::session_tree::SessionTrees;
use crate::{Result, Summary, codec};

/// The project and start by which `summaries` is sorted. When these change, the session's row at the old
/// position is replaced by one that is not listed.
type Position = (String, Time);

/// A row of `summaries`.
#[derive(Default, clickhouse::Row, Serialize)]
struct Listing {
    project: String,
    agent: String,
    started_ms: i64,
    session_id: String,
    version: u64,
    is_listed: bool,
    /// A checksum of `body`.
    digest: u64,
    ended_ms: i64,
    model: Option<String>,
    agent_version: Option<String>,
    effort: Option<String>,
    sources: Vec<String>,
    label_keys: Vec<String>,
    label_values: Vec<String>,
    tool_calls: Option<f64>,
    error_rate: Option<f64>,
    cost_usd: Option<f64>,
    is_cost_low: bool,
    names: Vec<String>,
    amounts: Vec<f64>,
    pers: Vec<f64>,
    /// For each metric, from the lowest bit: whether it is known, a ratio, an estimate and a lower
    /// bound.
    flags: Vec<u8>,
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

impl TableRow for Listing {
    const TABLE: &'static str = "summaries";
}

impl Listing {
    fn unlisted(key: &SessionKey, (project, start): Position, version: u64) -> Self {
        let SessionKey { agent, id: session_id } = key.clone();
        Self { project, agent, started_ms: start.0, session_id, version, ..Self::default() }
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
            effort: session.effort.clone(),
            sources: session.sources.iter().map(|source| source.name().to_owned()).collect(),
            label_keys: session.labels.keys().cloned().collect(),
            label_values: session.labels.values().cloned().collect(),
            tool_calls: readings.value("tool_calls"),
            error_rate: readings.value("error_rate"),
            cost_usd: cost.and_then(Measure::value),
            is_cost_low: cost.is_some_and(|cost| cost.basis == Some(Basis::LowerBound)),
            names: readings.0.iter().map(|(name, _)| name.clone()).collect(),
            amounts: terms().map(|terms| terms[0]).collect(),
            pers: terms().map(|terms| terms[1]).collect(),
            flags: terms().map(bits).collect(),
            body,
            ..self
        })
    }
}

/// Whether a session's summary is of its present revision. [`Kind::Summary`] and
/// [`Kind::IN_REVISION`] must have been loaded.
pub(super) fn is_current(trees: &SessionTrees<'_>, key: &SessionKey, analysis: Digest) -> bool {
    let made_of = trees.one(key, Kind::Summary).map(|row| (row.revision, row.analysis));
    made_of == Some((trees.revision(key), analysis.0))
}

/// Saves summaries. One of an older revision never replaces a current one, and a session that has
/// become a subagent loses its summary.
pub(super) fn save(database: &Database, analysis: Digest, summaries: &[Summary]) -> Result<()> {
    let kinds = [&[Kind::Summary], Kind::IN_REVISION].concat();
    let trees = SessionTrees::load(database, summaries.iter().map(|it| &it.key), &kinds)?;
    let (mut positions, mut listings, mut rows) = (Vec::new(), Vec::new(), Vec::new());
    for Summary { key, revision, session } in summaries {
        let (mut revision, mut session) = match trees.is_root(key) {
            true => (*revision as u64, session.clone()),
            false => (trees.revision(key), None),
        };
        if revision != trees.revision(key) && is_current(&trees, key, analysis) {
            continue;
        }
        let version = next_version(trees.one(key, Kind::Summary).map(|row| row.version));
        let mut others: Vec<Position> =
            trees.of(key, Kind::Listed).map(Property::read).collect::<Result<_>>()?;
        if let Some(session) = &mut session {
            session.finished |= trees.read(key, Kind::Finished)? >= Some(session.ended_at);
            let own = (session.project.clone().unwrap_or_default(), session.started_at);
            if !others.contains(&own) {
                // Positions count in the revision. If another process adds one that this save does not
                // unlist, the summary is therefore stale, and the next save unlists it.
                let name = format!("{} {}", own.1.0, own.0);
                positions.push(Property::new(key, Kind::Listed, &name, 1, &own)?);
                revision = revision.wrapping_add(1);
            }
            others.retain(|other| *other != own);
            listings.push(Listing::unlisted(key, own, version).listed(session)?);
        }
        listings.extend(others.into_iter().map(|other| Listing::unlisted(key, other, version)));
        let row = Property::new(key, Kind::Summary, "", version, session)?;
        rows.push(Property { revision, analysis: analysis.0, ..row });
    }
    // A position is recorded before it is used, so that a save which is cut off leaves no listing unknown.
    database.insert_properties(positions)?;
    database.insert(&listings)?;
    database.insert_properties(rows)
}

/// Marks sessions as finished, which makes their summaries stale.
pub(super) fn finish(database: &Database, sessions: &[SessionKey]) -> Result<()> {
    let mut trees = SessionTrees::load(database, sessions, &[Kind::Summary, Kind::Finished])?;
    for key in sessions {
        if let Some(session) = trees.summary(key)?.filter(|session| !session.finished) {
            trees.set(&trees.root(key), Kind::Finished, "", session.ended_at)?;
        }
    }
    database.insert_properties(trees.changes)
}

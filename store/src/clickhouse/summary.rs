//! Saves summaries twice: as a note, to be found by id, and as a row of the list, to be found by project and time.

use driftgate_model::{Basis, Digest, Measure, Session, SessionKey, Time};
use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, Row, after, place_of};
use super::family::Family;
use super::note::{Kind, Note};
use super::stale;
use crate::{Result, Summary, codec};

/// A project and a start. A session that is not worth listing has none.
type Place = Option<(String, Time)>;

/// The body of a note of [`Kind::Summary`].
type Body = (Place, Option<Session>);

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
    /// From the lowest bit: it is known, a ratio, an estimate, a lower bound.
    flags: Vec<u8>,
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

impl Row for Listing {
    const TABLE: &'static str = "summary";

    fn place(&self) -> u64 {
        place_of(&self.id)
    }
}

impl Listing {
    fn vacant(key: &SessionKey, (project, start): (String, Time), version: u64) -> Self {
        let SessionKey { agent, id } = key.clone();
        Self { project, agent, started_ms: start.0, id, version, ..Self::default() }
    }

    fn filled(self, session: &Session) -> Result<Self> {
        let (body, readings) = (codec::encode(session)?, &session.readings);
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

/// The rows of a save. A place is noted before it is taken, so that whoever saves next can vacate it.
#[derive(Default)]
struct Saving {
    intents: Vec<Note>,
    listings: Vec<Listing>,
    notes: Vec<Note>,
}

impl Saving {
    fn add(
        &mut self,
        family: &Family<'_>,
        key: &SessionKey,
        session: Option<&Session>,
        weight: u64,
    ) -> Result<()> {
        let version = after(family.of(key, Kind::Summary).map(|note| note.version).max());
        let note = |place: &Place, version, session: Option<&Session>| {
            Note::new(key, Kind::Summary, key_of(place)?, version, &(place, session))
        };
        let place = session.map(|it| (it.project.clone().unwrap_or_default(), it.started_at));
        let mut is_noted = false;
        for old in family.of(key, Kind::Summary) {
            let (other, _): Body = old.read()?;
            if other == place {
                is_noted = true;
            } else {
                self.notes.push(note(&other, version, None)?);
                self.listings.extend(other.map(|other| Listing::vacant(key, other, version)));
            }
        }
        if let Some((session, taken)) = session.zip(place.clone()) {
            self.intents.extend((!is_noted).then(|| note(&place, 0, None)).transpose()?);
            self.listings.push(Listing::vacant(key, taken, version).filled(session)?);
        }
        self.notes.push(Note { weight, ..note(&place, version, session)? });
        Ok(())
    }

    fn commit(self, cluster: &Cluster) -> Result<()> {
        cluster.insert(self.intents)?;
        cluster.insert(self.listings)?;
        cluster.insert(self.notes)
    }
}

pub(super) fn key_of(place: &Place) -> Result<Digest> {
    codec::encode(place).map(Digest::of)
}

fn newest<'a>(family: &'a Family<'_>, key: &SessionKey) -> Option<&'a Note> {
    family.of(key, Kind::Summary).filter(|note| note.weight != 0).max_by_key(|note| note.version)
}

/// That of its root. The family must have been loaded with [`Kind::Summary`].
pub(super) fn of(family: &Family<'_>, key: &SessionKey) -> Result<Option<Session>> {
    let body: Option<Body> = newest(family, &family.root(key)).map(Note::read).transpose()?;
    Ok(body.and_then(|(_, session)| session))
}

pub(super) fn load(cluster: &Cluster, keys: &[SessionKey]) -> Result<Vec<Session>> {
    let family = Family::load(cluster, keys, &[Kind::Summary])?;
    keys.iter().filter_map(|key| of(&family, key).transpose()).collect()
}

pub(super) fn save(cluster: &Cluster, stamp: Digest, summaries: &[Summary]) -> Result<()> {
    let keys = summaries.iter().map(|summary| &summary.key);
    let family = Family::load(cluster, keys.clone(), &[Kind::Summary, Kind::Finished])?;
    let (revisions, mut saving) = (stale::revisions(cluster, keys)?, Saving::default());
    for Summary { key, revision, session } in summaries {
        let weight = stale::weight(*revision as u64, stamp);
        let current = stale::weight(revisions.get(key).copied().unwrap_or(0), stamp);
        if !family.is_root(key) {
            saving.add(&family, key, None, 0)?;
        } else if weight == current || newest(&family, key).is_none_or(|it| it.weight != current) {
            let through: Option<Time> =
                family.one(key, Kind::Finished).map(Note::read).transpose()?;
            let session = session.clone().map(|session| Session {
                finished: session.finished || through >= Some(session.ended_at),
                ..session
            });
            saving.add(&family, key, session.as_ref(), weight)?;
        }
    }
    saving.commit(cluster)
}

pub(super) fn finish(cluster: &Cluster, sessions: &[SessionKey]) -> Result<()> {
    let family = Family::load(cluster, sessions, &[Kind::Summary, Kind::Finished])?;
    let (mut saving, roots) = (Saving::default(), sessions.iter().map(|key| family.root(key)));
    for root in roots.collect::<std::collections::BTreeSet<_>>() {
        let Some(session) = of(&family, &root)?.filter(|session| !session.finished) else {
            continue;
        };
        let version = after(family.one(&root, Kind::Finished).map(|note| note.version));
        let note = Note::new(&root, Kind::Finished, Digest::default(), version, &session.ended_at)?;
        saving.intents.push(note.weighed());
        let weight = newest(&family, &root).map_or(0, |note| note.weight);
        saving.add(&family, &root, Some(&Session { finished: true, ..session }), weight)?;
    }
    saving.commit(cluster)
}

//! Checkpoints and shelves in ClickHouse.
//!
//! A checkpoint holds the sum of the digests of the summaries in it, and counts for as long as they still have that sum.

use std::collections::BTreeSet;

use driftgate_model::{Digest, Session, SessionKey, Time};
use serde::{Deserialize, Serialize};

use super::family::Family;
use super::mark::{self, Mark, Topic};
use super::sql::sql;
use super::{ClickHouseStore, browse, document};
use crate::{Backlog, Collection, Error, Filing, Group, JudgingStore, Result, Selection, codec};

const CHECKPOINTS: &str = ".checkpoints";
/// Each set of settings that a group is judged under has a checkpoint of its own, as far as these places go.
const PLACES: u64 = 16;

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    rules: Digest,
    through: Time,
    sum: i64,
    #[serde(with = "serde_bytes")]
    state: Vec<u8>,
}

#[derive(clickhouse::Row, Deserialize)]
struct Listed {
    digest: u64,
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

fn key(group: &Group, rules: Digest) -> String {
    let project = group.project.as_deref().unwrap_or_default();
    Digest::of(&group.agent).and(project).and_number(rules.0 % PLACES).to_string()
}

fn selection(group: &Group) -> Selection {
    let Group { agent, project } = group.clone();
    Selection { agent: Some(agent), project: Some(project), ..Selection::default() }
}

impl ClickHouseStore {
    /// Each with its digest, in the order in which they started.
    pub(super) fn listed(&self, selection: &Selection) -> Result<(Vec<Session>, Vec<i64>)> {
        let rows: Vec<Listed> =
            self.cluster.gather(&sql!("SELECT digest, body ?", browse::from(selection)))?;
        let decode =
            |row: Listed| Ok((codec::decode::<Box<Session>>(&row.body)?, row.digest as i64));
        let mut rows = rows.into_iter().map(decode).collect::<Result<Vec<_>>>()?;
        rows.sort_by(|(a, _), (b, _)| (a.started_at, &a.key).cmp(&(b.started_at, &b.key)));
        Ok(rows.into_iter().map(|(session, digest)| (*session, digest)).unzip())
    }

    fn checkpoint(&self, group: &Group, rules: Digest) -> Result<Option<Checkpoint>> {
        let stored = document::get(&self.cluster, CHECKPOINTS, [&*key(group, rules)])?.pop();
        let stored = stored.map(|it| codec::decode::<Checkpoint>(&it.body)).transpose()?;
        let Some(stored) = stored.filter(|stored| stored.rules == rules) else { return Ok(None) };
        let covered = Selection { until: Some(Time(stored.through.0 + 1)), ..selection(group) };
        let sums: Vec<i64> =
            self.cluster.gather(&sql!("SELECT sum(digest) ?", browse::from(&covered)))?;
        Ok((sums.into_iter().fold(0, i64::wrapping_add) == stored.sum).then_some(stored))
    }
}

impl JudgingStore for ClickHouseStore {
    fn groups(&self, agent: Option<&str>, project: Option<&str>) -> Result<Vec<Group>> {
        let from = browse::from(&Selection::of(agent, project));
        let rows: Vec<(String, String)> =
            self.cluster.gather(&sql!("SELECT agent, project ? GROUP BY agent, project", from))?;
        let group = |(agent, project): (_, String)| Group {
            agent,
            project: (!project.is_empty()).then_some(project),
        };
        Ok(Vec::from_iter(rows.into_iter().map(group).collect::<BTreeSet<_>>()))
    }

    fn backlog(&self, group: &Group, rules: Option<Digest>) -> Result<Backlog> {
        let stored = rules.map(|rules| self.checkpoint(group, rules)).transpose()?.flatten();
        let since = stored.as_ref().map(|stored| Time(stored.through.0 + 1));
        let (sessions, revisions) = self.listed(&Selection { since, ..selection(group) })?;
        let covered = stored.as_ref().map_or(0, |stored| stored.sum);
        let checkpoint = stored.map(|stored| (stored.through, stored.state));
        Ok(Backlog { checkpoint, sessions, revisions, covered })
    }

    fn save_checkpoint(
        &mut self,
        group: &Group,
        rules: Digest,
        backlog: &Backlog,
        sessions: usize,
        state: &[u8],
    ) -> Result<()> {
        let Some(last) = backlog.sessions[..sessions].last() else { return Ok(()) };
        let sum =
            backlog.revisions[..sessions].iter().copied().fold(backlog.covered, i64::wrapping_add);
        let checkpoint = Checkpoint { rules, through: last.started_at, sum, state: state.to_vec() };
        document::put(
            &self.cluster,
            vec![(CHECKPOINTS, &key(group, rules), codec::encode(&checkpoint)?)],
        )
    }

    fn shelf(&self, shelf: Collection) -> Result<Vec<(String, String)>> {
        self.shelf_under(shelf, "")
    }

    fn shelf_under(&self, shelf: Collection, prefix: &str) -> Result<Vec<(String, String)>> {
        let text =
            |body| String::from_utf8(body).map_err(|error| Error::Damaged(error.to_string()));
        let found = document::under(&self.cluster, shelf.name(), prefix)?.into_iter();
        found.map(|document| Ok((document.key, text(document.body)?))).collect()
    }

    fn roles(&self, task: Option<&str>) -> Result<Vec<(String, SessionKey, String)>> {
        let marks: Vec<Mark> = match task {
            Some(task) => mark::find(&self.cluster, Topic::Task, [Digest::of(task).0])?,
            None => self.cluster.gather(&sql!(
                "SELECT kind, mark, id, agent, detail, version FROM mark WHERE kind = ?",
                Topic::Task as u8
            ))?,
        };
        let keys: Vec<SessionKey> = marks.iter().map(Mark::session).collect();
        let (family, mut roles) = (Family::load(&self.cluster, &keys, &[])?, BTreeSet::new());
        for (mark, key) in marks.iter().zip(&keys) {
            let (task, role) = codec::decode(&mark.detail)?;
            roles.insert((task, family.root(key), role));
        }
        Ok(Vec::from_iter(roles))
    }

    fn file(&mut self, filings: &[Filing]) -> Result<()> {
        let documents = filings.iter().map(|(shelf, key, document)| {
            (shelf.name(), key.as_str(), document.clone().unwrap_or_default().into_bytes())
        });
        document::put(&self.cluster, documents.collect())
    }
}

//! Implements [`JudgingStore`] for ClickHouse.
//!
//! A checkpoint holds the sum of the digests of the summaries that it covers. It is valid for as
//! long as those summaries still have that sum.

use std::collections::BTreeSet;

use driftgate_model::{Digest, SessionKey, Time};
use serde::{Deserialize, Serialize};

use super::database::Database;
use super::handle::ClickHouseStore;
use super::live::Live;
use super::marks::{self, Mark, Topic};
use super::session_tree::SessionTrees;
use super::sql::sql;
use super::{browse, document};
use crate::{Backlog, Collection, DocumentChange, Group, JudgingStore, Result, Selection, codec};

const CHECKPOINTS: &str = ".checkpoints";
/// The most checkpoints kept for a group. The digest of the detectors' settings chooses the slot.
const CHECKPOINT_SLOTS: u64 = 16;

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    rules: Digest,
    through: Time,
    sum: i64,
    #[serde(with = "serde_bytes")]
    state: Vec<u8>,
}

fn key(group: &Group, rules: Digest) -> String {
    let project = group.project.as_deref().unwrap_or_default();
    Digest::of(&group.agent).and(project).and_number(rules.0 % CHECKPOINT_SLOTS).to_string()
}

fn selection(group: &Group) -> Selection {
    let Group { agent, project } = group.clone();
    Selection { agent: Some(agent), project: Some(project), ..Selection::default() }
}

/// The checkpoint that was saved under these rules, if it is still valid.
fn checkpoint(database: &Database, group: &Group, rules: Digest) -> Result<Option<Checkpoint>> {
    let stored = document::get(database, CHECKPOINTS, [&*key(group, rules)])?.pop();
    let stored = stored.map(|it| codec::decode::<Checkpoint>(&it.body)).transpose()?;
    let Some(stored) = stored.filter(|stored| stored.rules == rules) else { return Ok(None) };
    let covered = Selection { until: Some(Time(stored.through.0 + 1)), ..selection(group) };
    let sums: Vec<i64> = database.rows(&sql!("SELECT sum(digest) ?", browse::from(&covered)))?;
    Ok((sums == [stored.sum]).then_some(stored))
}

fn backlog(database: &Database, group: &Group, rules: Option<Digest>) -> Result<Backlog> {
    let stored = rules.map(|rules| checkpoint(database, group, rules)).transpose()?.flatten();
    let since = stored.as_ref().map(|stored| Time(stored.through.0 + 1));
    let later = Selection { since, ..selection(group) };
    // The digests are read first. If a session changes before it is read, its checkpoint is then never valid.
    let query = sql!("SELECT started_ms, digest ? ORDER BY started_ms", browse::from(&later));
    let rows = database.rows::<(i64, i64)>(&query)?.into_iter();
    let revisions = Vec::from_iter(rows.map(|(start, digest)| (Time(start), digest)));
    let read = || browse::listed(database, &later);
    let sessions = (revisions.len() <= Backlog::MAX_SESSIONS).then(read).transpose()?;
    let checkpoint_sum = stored.as_ref().map_or(0, |stored| stored.sum);
    let checkpoint = stored.map(|stored| (stored.through, stored.state));
    Ok(Backlog { checkpoint, sessions, revisions, checkpoint_sum })
}

impl JudgingStore for ClickHouseStore {
    fn groups(&self, agent: Option<&str>, project: Option<&str>) -> Result<Vec<(Group, i64)>> {
        let query = sql!(
            "SELECT agent, project, sum(digest) ? GROUP BY agent, project ORDER BY agent, project",
            browse::from(&Selection::of(agent, project))
        );
        let group = |(agent, project, revision): (_, String, _)| {
            (Group { agent, project: (!project.is_empty()).then_some(project) }, revision)
        };
        let rows = self.memo(|| query.text().to_owned(), || self.database.rows(&query))?;
        Ok(rows.into_iter().map(group).collect())
    }

    fn backlog(&self, group: &Group, rules: Option<Digest>) -> Result<Backlog> {
        self.memo(
            || format!("backlog {group:?} {rules:?}"),
            || backlog(&self.database, group, rules),
        )
    }

    fn save_checkpoint(
        &mut self,
        group: &Group,
        rules: Digest,
        backlog: &Backlog,
        sessions: usize,
        state: &[u8],
    ) -> Result<()> {
        let Some((through, sum)) = backlog.through(sessions) else { return Ok(()) };
        let checkpoint = Checkpoint { rules, through, sum, state: state.to_vec() };
        let body = codec::encode(&checkpoint)?;
        self.live().into_iter().for_each(Live::forget_memos);
        document::put(&self.database, vec![(CHECKPOINTS, &key(group, rules), body)])
    }

    fn documents(&self, collection: Collection, prefix: &str) -> Result<Vec<(String, String)>> {
        let read = || {
            let found = document::under(&self.database, collection.0, prefix)?.into_iter();
            found
                .map(|it| Ok((it.key, String::from_utf8(it.body).map_err(codec::damaged)?)))
                .collect()
        };
        self.memo(|| format!("documents {} {prefix}", collection.0), read)
    }

    fn roles(&self, task: Option<&str>) -> Result<Vec<(String, SessionKey, String)>> {
        let entries: Vec<Mark> = match task {
            Some(task) => marks::find(&self.database, Topic::Task, [Digest::of(task).0])?,
            None => self.database.sharded().rows(&sql!(
                "SELECT topic, mark, session_id, agent, detail, version FROM marks WHERE topic = ?",
                Topic::Task as u8
            ))?,
        };
        let keys: Vec<SessionKey> = entries.iter().map(Mark::session).collect();
        let trees = SessionTrees::load(&self.database, &keys, &[])?;
        let mut roles = BTreeSet::new();
        for (entry, key) in entries.iter().zip(&keys) {
            let (task, role) = codec::decode(&entry.detail)?;
            roles.insert((task, trees.root(key), role));
        }
        Ok(Vec::from_iter(roles))
    }

    fn change_documents(&mut self, changes: &[DocumentChange]) -> Result<()> {
        let documents = changes.iter().map(|(collection, key, document)| {
            (collection.0, key.as_str(), document.clone().unwrap_or_default().into_bytes())
        });
        document::put(&self.database, documents.collect())?;
        self.live().into_iter().for_each(Live::forget_memos);
        Ok(())
    }
}

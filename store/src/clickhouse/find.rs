//! Answers a [`Lookup`] in ClickHouse.

use std::collections::BTreeSet;

use driftgate_model::gate::RUN_LABEL;
use driftgate_model::{Digest, SessionKey};

use super::database::Database;
use super::marks::{self, Mark, Topic};
use super::property::Kind;
use super::session_tree::{self, SessionTrees};
use super::sql::sql;
use super::{document, stale};
use crate::{Lookup, Result};

pub(super) fn keys(database: &Database, lookup: Lookup<'_>) -> Result<Vec<SessionKey>> {
    match lookup {
        Lookup::Id(id) => session_tree::with_ids(database, [id]),
        Lookup::IdPrefix(prefix) => with_prefix(database, prefix),
        Lookup::Run(run_id) => of_run(database, run_id),
        Lookup::Roots { files, others } => {
            let files = document::files(database, files.iter().map(String::as_str))?;
            let editions = files.iter().map(|(path, file)| file.digest(path).0);
            let marks = marks::find(database, Topic::File, editions)?;
            let in_files = marks.iter().map(Mark::session);
            roots(database, &Vec::from_iter(in_files.chain(others.iter().cloned())))
        }
        Lookup::Stale(analysis_version) => stale::sessions(database, analysis_version),
        // In a fleet most changed sessions are still running, and every new session's first hook
        // call would summarise them again.
        Lookup::Changed { .. } => Ok(Vec::new()),
    }
}

pub(super) fn roots(database: &Database, sessions: &[SessionKey]) -> Result<Vec<SessionKey>> {
    let trees = SessionTrees::load(database, sessions, &[])?;
    let roots: BTreeSet<_> = sessions.iter().map(|session| trees.root(session)).collect();
    Ok(Vec::from_iter(roots))
}

/// A summary's value is one byte if the session is not worth listing.
fn with_prefix(database: &Database, prefix: &str) -> Result<Vec<SessionKey>> {
    let query = sql!(
        "SELECT agent, session_id FROM properties PREWHERE session_id >= ? AND session_id < ? AND kind = ?
         GROUP BY session_id, agent HAVING argMax(length(value), version) > 1 ORDER BY agent, session_id",
        prefix,
        format!("{prefix}{}", char::MAX),
        Kind::Summary
    );
    database.rows(&query).map(session_tree::keys)
}

fn of_run(database: &Database, run_id: &str) -> Result<Vec<SessionKey>> {
    let marks = marks::find(database, Topic::Run, [Digest::of(run_id).0])?;
    let keys: Vec<SessionKey> = marks.iter().map(Mark::session).collect();
    let trees = SessionTrees::load(database, &keys, &[Kind::Label])?;
    let mut sessions = Vec::new();
    for key in keys.into_iter().filter(|key| trees.is_root(key)) {
        // The marks also list sessions whose label has changed since.
        if trees.attributes(&key)?.labels.get(RUN_LABEL).is_some_and(|id| id == run_id) {
            sessions.push(key);
        }
    }
    Ok(sessions)
}

//! Answers a [`Lookup`] in SQLite.

use std::collections::BTreeSet;

use driftgate_model::SessionKey;
use rusqlite::{Connection, params};

use super::query::{all, first, key};
use super::read;
use crate::{Lookup, Result};

pub(super) fn keys(db: &Connection, lookup: Lookup<'_>) -> Result<Vec<SessionKey>> {
    match lookup {
        Lookup::Id(id) => {
            // Listing the agents lets SQLite use the index on `(agent, name)`. Every agent that has
            // a session also has source activity.
            let sql = "SELECT agent, name FROM session WHERE agent IN (SELECT agent FROM sighting) AND name = ?";
            all(db, sql, [id], key)
        }
        Lookup::IdPrefix(prefix) => {
            let sql = "SELECT agent, name FROM session WHERE agent IN (SELECT agent FROM summary_group) AND name >= ? AND name < ?
                       AND EXISTS (SELECT 1 FROM summary WHERE session = id)";
            all(db, sql, [prefix, &format!("{prefix}{}", char::MAX)], key)
        }
        Lookup::Run(run_id) => {
            let sql = "SELECT agent, name FROM label JOIN session ON id = label.session
                       WHERE key = 'run_id' AND value = ? AND parent IS NULL ORDER BY id";
            all(db, sql, [run_id], key)
        }
        Lookup::Roots { files, others } => roots(db, files, others),
        Lookup::Stale(analysis_version) => {
            // These are three ranges of the index, whereas `stamp IS NOT ?1` would scan all of it.
            let sql = "SELECT agent, name FROM session WHERE parent IS NULL AND stamp IS NULL
                       UNION ALL SELECT agent, name FROM session WHERE parent IS NULL AND stamp < ?1
                       UNION ALL SELECT agent, name FROM session WHERE parent IS NULL AND stamp > ?1";
            all(db, sql, [analysis_version.0 as i64], key)
        }
        Lookup::Changed { agent, limit } => {
            let sql = "SELECT agent, name FROM session INDEXED BY session_by_stamp
                       WHERE parent IS NULL AND stamp IS NULL AND (?1 IS NULL OR agent = ?1) ORDER BY id DESC LIMIT ?2";
            all(db, sql, params![agent, limit as i64], key)
        }
    }
}

fn roots(db: &Connection, files: &[String], others: &[SessionKey]) -> Result<Vec<SessionKey>> {
    let sql = "SELECT DISTINCT session FROM file JOIN chunk ON chunk.file = file.id AND chunk.file != 0 WHERE path = ?";
    let mut roots = read::roots(db, others)?;
    for path in files {
        for session in all(db, sql, [path], first)? {
            roots.insert(read::root(db, session)?);
        }
    }
    let keys = roots.into_iter().filter_map(|id| read::key_of(db, id).transpose());
    Ok(Vec::from_iter(keys.collect::<Result<BTreeSet<_>>>()?))
}

//! Finds the sessions whose summaries are stale, among those that have had a property written lately.

use driftgate_model::{Digest, SessionKey};

use super::database::Database;
use super::document::Document;
use super::property::Kind;
use super::servers::INSERT_TIMEOUT;
use super::sql::sql;
use crate::Result;

/// The collection that holds, for each analysis version, a time on the server's clock before which every
/// change has been summarised. A search starts from there.
const SWEEPS: &str = ".sweeps";
/// How far that time stays behind the clock. A row has the time at which its insert began, but is
/// visible only once the insert has ended.
pub(super) const MARGIN_S: u32 = 2 * INSERT_TIMEOUT.as_secs() as u32;

pub(super) fn sessions(database: &Database, analysis_version: Digest) -> Result<Vec<SessionKey>> {
    let key = analysis_version.to_string();
    let query = sql!(
        "SELECT toUInt32(max(version)), toUInt32(now()) FROM
         (SELECT version FROM documents WHERE collection = ? AND key = ? UNION ALL SELECT toUInt64(0) AS version)",
        SWEEPS,
        key
    );
    let (swept, now): (u32, u32) = database.rows(&query)?.pop().unwrap_or_default();
    // A subagent needs no summary, unless one from the time when it was a root has to be taken back.
    let rows: Vec<(String, String, u32)> = database.rows(&sql!(
        "SELECT agent, session_id, toUInt32(max(latest)) FROM (
             SELECT session_id, agent, kind, max(version) AS newest, argMax(revision, version) AS summarized,
                    argMax(analysis, version) AS analyzed, max(stored_at) AS latest
             FROM properties
             WHERE (kind IN ? OR kind = 'summary')
               AND session_id IN (SELECT session_id FROM properties WHERE stored_at >= toDateTime(?))
             GROUP BY session_id, agent, kind, name
         ) GROUP BY session_id, agent
         HAVING (sum(summarized) != sumIf(newest, kind != 'summary') OR sum(analyzed) != ?)
            AND (countIf(kind = 'parent') = 0 OR countIf(kind IN ('summary', 'listed')) > 0)
         ORDER BY session_id, agent",
        Kind::IN_REVISION,
        swept,
        analysis_version.0
    ))?;
    let through = rows.iter().map(|(.., at)| *at).fold(now.saturating_sub(MARGIN_S), u32::min);
    if through > swept + MARGIN_S {
        let collection = SWEEPS.to_owned();
        // This only shortens later searches, so a failure can be ignored.
        let _ = database.insert(&[Document {
            collection,
            key,
            version: through.into(),
            body: vec![0],
        }]);
    }
    Ok(rows.into_iter().map(|(agent, id, _)| SessionKey { agent, id }).collect())
}

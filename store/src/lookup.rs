//! The ways in which a store finds the keys of sessions.

use driftgate_model::{Digest, SessionKey};

/// What [`Store::find`](crate::Store::find) looks for. The gate's lookups, `Id`, `Run` and
/// `Changed`, do not slow down as the store grows.
#[derive(Debug, Clone, Copy)]
pub enum Lookup<'a> {
    /// The sessions of any agent that have exactly this id, subagents included.
    Id(&'a str),
    /// The sessions that have a summary, and whose ids start with this.
    IdPrefix(&'a str),
    /// The root sessions that one `driftgate run` started.
    Run(&'a str),
    /// The roots of the sessions in these files and of the `others`, sorted and without repeats.
    Roots {
        /// The paths under which the files were stored.
        files: &'a [String],
        /// Further sessions, which may be subagents.
        others: &'a [SessionKey],
    },
    /// The sessions that have no summary of their current revision under this analysis version.
    Stale(Digest),
    /// The newest sessions that have changed since they were summarised. A store whose
    /// daemons keep the summaries current returns none.
    Changed {
        /// Only this agent's.
        agent: Option<&'a str>,
        /// The most sessions to return.
        limit: usize,
    },
}

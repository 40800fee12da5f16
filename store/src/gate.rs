//! The part of the store's interface that the gate uses. None of it slows down as a session grows.

use std::sync::MutexGuard;

use driftgate_model::SessionKey;
use driftgate_model::batch::Batch;
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, GateState, Logged};

use crate::Result;

pub trait GateStore {
    /// Waits for this process's other calls on a session, if the store cannot compare and write in one step.
    /// Keep it from before a hold is read until it is saved.
    fn take_turn(&self, _root: &SessionKey) -> Option<MutexGuard<'static, ()>> {
        None
    }

    /// The session at the top of this one's tree, and what the gate keeps of it.
    fn gate_state(&self, session: &SessionKey) -> Result<(SessionKey, GateState)>;

    /// Stores all of it, unless the hold has changed since it was read. Says whether it did.
    ///
    /// If there is any entry, it is on disk when this returns.
    fn save_gate_state(
        &mut self,
        session: &SessionKey,
        hold: &GateState,
        batch: Option<&Batch>,
        entries: &[Entry],
    ) -> Result<bool>;

    /// The facts from files and OTLP that were stored after `cursor`, which this moves on.
    fn logged_since(&self, session: &SessionKey, cursor: &mut i64) -> Result<Vec<Fact>>;

    /// One session's decisions, or all, oldest first.
    fn decisions(&self, session: Option<&SessionKey>) -> Result<Vec<Logged>>;

    /// The decisions that were recorded after `cursor`, which this moves on. It may stay behind the newest
    /// of them, and the next call then gives those again.
    fn decisions_since(&self, cursor: &mut i64) -> Result<Vec<Logged>>;

    /// The sessions of any agent that have exactly this id.
    fn with_id(&self, id: &str) -> Result<Vec<SessionKey>>;

    /// The sessions of one `driftgate run`.
    fn of_run(&self, run_id: &str) -> Result<Vec<SessionKey>>;

    /// The agent's newest sessions that have changed since they were summarised, if nothing else looks after them.
    fn newest_changed(&self, agent: &str, most: usize) -> Result<Vec<SessionKey>>;

    /// How many sessions the project has summaries of, or all projects if `everywhere`.
    fn session_count(&self, project: Option<&str>, everywhere: bool) -> Result<u64>;
}

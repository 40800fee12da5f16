//! The part of the store's interface that the gate uses.

use driftgate_model::SessionKey;
use driftgate_model::batch::Batch;
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, GateState, Logged};

use crate::Result;

/// Keeps the gate's state and decisions. An agent waits on these calls, so the ones made for every
/// event do not slow down as a session grows.
pub trait GateStore {
    /// The root of this session's tree, and the root's gate state. An unknown session is its own
    /// root and has the default state.
    fn gate_state(&self, session: &SessionKey) -> Result<(SessionKey, GateState)>;

    /// Stores the state, the batch and the decisions, and returns true. If another caller has saved
    /// the state since `state` was read, it stores nothing and returns false.
    ///
    /// If there are any decisions, they are on disk when this returns.
    fn save_gate_state(
        &mut self,
        session: &SessionKey,
        state: &GateState,
        batch: Option<&Batch>,
        entries: &[Entry],
    ) -> Result<bool>;

    /// The facts of this session's tree that were stored after `cursor`, except those that came
    /// through the gate. Start `cursor` at 0; each call advances it.
    fn logged_since(&self, session: &SessionKey, cursor: &mut i64) -> Result<Vec<Fact>>;

    /// Up to `limit` of the newest decisions on one session's tree, or on all sessions, oldest first.
    /// Each has a number, which as `before` selects the decisions before it.
    fn decisions(
        &self,
        session: Option<&SessionKey>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<(i64, Logged)>>;

    /// The decisions that were recorded after `cursor`. Start `cursor` at 0; each call advances it.
    ///
    /// The cursor may stay behind the newest decisions, and the next call then returns those again.
    fn decisions_since(&self, cursor: &mut i64) -> Result<Vec<Logged>>;
}

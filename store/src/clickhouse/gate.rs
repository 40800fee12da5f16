//! Implements [`GateStore`] for ClickHouse.
//!
//! ClickHouse cannot compare and write in one step. A process's threads take turns, but two processes
//! may both save over one revision, and then only one's memory is kept. The halt is a property of its own
//! that is written only when it changes, so that such a race cannot lose a halt.

use std::sync::{Mutex, PoisonError};

use driftgate_model::batch::Batch;
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, GateState, Logged};
use driftgate_model::{Digest, SessionKey};

use super::handle::ClickHouseStore;
use super::property::{Kind, Memory, Property};
use super::session_tree::SessionTrees;
use super::{decision, record, write};
use crate::{GateStore, Result};

/// Sessions share these locks by the hash of their id.
static TURNS: [Mutex<()>; 1024] = [const { Mutex::new(()) }; 1024];

impl ClickHouseStore {
    fn gate_trees(&self, session: &SessionKey) -> Result<SessionTrees<'_>> {
        match self.live() {
            Some(live) => live.trees(&self.database, [session]),
            None => SessionTrees::load(&self.database, [session], &[Kind::Halt, Kind::Memory]),
        }
    }
}

impl GateStore for ClickHouseStore {
    fn gate_state(&self, session: &SessionKey) -> Result<(SessionKey, GateState)> {
        let trees = self.gate_trees(session)?;
        let root = trees.root(session);
        let mut state = trees.gate_state(&root)?;
        // What this process has buffered is whole, unless the run's events also go elsewhere.
        let is_own =
            trees.one(&root, Kind::Memory).is_some_and(|it| it.writer == self.database.writer);
        let is_contested = self.live().is_some_and(|live| live.cache().is_contested(&root));
        state.may_lack_events &= !is_own || is_contested;
        Ok((root, state))
    }

    fn save_gate_state(
        &mut self,
        session: &SessionKey,
        state: &GateState,
        batch: Option<&Batch>,
        entries: &[Entry],
    ) -> Result<bool> {
        let turn = &TURNS[Digest::of(&session.id).0 as usize % TURNS.len()];
        let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
        let mut trees = self.gate_trees(session)?;
        let root = trees.root(session);
        let stored = trees.gate_state(&root)?;
        if stored.revision != state.revision {
            return Ok(false);
        }
        let batches = Vec::from_iter(batch.cloned());
        let decisions = decision::rows(&root, entries)?;
        let changes_halt = state.halt != stored.halt || state.resumed_at != stored.resumed_at;
        if let Some(live) = self.live() {
            if !changes_halt && !live.cache().is_contested(&root) {
                live.write(&self.database, &batches, decisions)?;
                let version = trees.one(&root, Kind::Memory).map_or(0, |row| row.version);
                // The version rises only by one, so a memory that another process stores meanwhile, as for
                // a resume, has a higher one and wins.
                let memory = Memory { bytes: state.memory.clone(), is_buffered: true };
                let row = Property::new(&root, Kind::Memory, "", version + 1, memory)?;
                live.cache().remember(Property { writer: self.database.writer, ..row });
                return Ok(true);
            }
            // No run is halted on a memory that another daemon has moved past.
            live.refresh(&self.database, std::slice::from_ref(&root.id))?;
            trees = self.gate_trees(session)?;
            if trees.gate_state(&root)?.revision != state.revision {
                return Ok(false);
            }
        }
        if changes_halt {
            trees.set(&root, Kind::Halt, "", (&state.halt, state.resumed_at))?;
        }
        trees.set(
            &root,
            Kind::Memory,
            "",
            Memory { bytes: state.memory.clone(), is_buffered: false },
        )?;
        // The decisions are stored first, so that no run is halted without a record of why.
        self.database.insert(&decisions)?;
        self.database.insert_properties(trees.changes)?;
        match self.live() {
            Some(live) => live.write(&self.database, &batches, Vec::new())?,
            None => drop(write::batches(&self.database, &batches)?),
        }
        Ok(true)
    }

    fn logged_since(&self, session: &SessionKey, cursor: &mut i64) -> Result<Vec<Fact>> {
        match self.live() {
            Some(live) => live.logged_since(&self.database, session, cursor),
            None => record::logged_since(&self.database, session, cursor),
        }
    }

    fn decisions(
        &self,
        session: Option<&SessionKey>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<(i64, Logged)>> {
        decision::newest(&self.database, session, before, limit)
    }

    fn decisions_since(&self, cursor: &mut i64) -> Result<Vec<Logged>> {
        decision::since(&self.database, cursor)
    }
}

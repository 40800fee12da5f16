//! A thread's handle on a ClickHouse store. The handles of one process share connections and live runs.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use super::address::Address;
use super::database::Database;
use super::live::{GateBuffer, Live};
use crate::Result;

/// The runs that a process gates from memory, once it is a daemon.
type LiveSlot = OnceLock<Arc<Live>>;

/// The stores that this process has open.
static OPEN: Mutex<Vec<(Weak<Database>, Arc<LiveSlot>)>> = Mutex::new(Vec::new());

/// A store in ClickHouse, which many machines can use at once.
pub struct ClickHouseStore {
    pub(super) database: Arc<Database>,
    live: Arc<LiveSlot>,
    is_for_gate: bool,
}

impl ClickHouseStore {
    pub(super) fn share(database: Database) -> Self {
        let (database, live) = (Arc::new(database), Arc::<LiveSlot>::default());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|(other, _)| other.strong_count() > 0);
        open.push((Arc::downgrade(&database), live.clone()));
        Self { database, live, is_for_gate: false }
    }

    pub(super) fn already_open(address: &Address) -> Option<Self> {
        let open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.iter().find_map(|(database, live)| {
            let database = database.upgrade().filter(|database| database.address == *address)?;
            Some(Self { database, live: live.clone(), is_for_gate: false })
        })
    }

    /// Makes this a store for a caller that an agent is waiting on. While the process has a
    /// [`GateBuffer`], it then answers from memory, and its writes are stored later.
    #[must_use]
    pub fn for_gate(self) -> Self {
        Self { is_for_gate: true, ..self }
    }

    /// Starts to gate from memory. The spool is kept in `folder`, and what an earlier daemon left there is
    /// flushed first. `on_flush` is called after each flush that has stored facts.
    pub fn start_buffer(
        &self,
        folder: Option<&Path>,
        on_flush: impl Fn() + Send + 'static,
    ) -> Result<GateBuffer> {
        GateBuffer::start(self.database.clone(), &self.live, folder, on_flush)
    }

    /// The live runs, if this store is to use them for more than the gate's own state.
    pub(super) fn buffer(&self) -> Option<&Live> {
        self.live().filter(|_| self.is_for_gate)
    }

    pub(super) fn live(&self) -> Option<&Live> {
        self.live.get().map(Arc::as_ref)
    }

    /// Reads something of a cohort. The gate of a daemon reuses the answer for a moment, as each of the
    /// cohort's runs asks the same.
    pub(super) fn memo<T: Clone + Send + Sync + 'static>(
        &self,
        question: impl FnOnce() -> String,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match self.buffer() {
            Some(live) => live.memo(question(), read),
            None => read(),
        }
    }
}

//! Moves what a daemon's gate has buffered into the database, every second and when the daemon stops.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use driftgate_model::Digest;

use super::spool::Spool;
use super::{Live, lock};
use crate::clickhouse::clock::now_us;
use crate::clickhouse::database::Database;
use crate::clickhouse::{document, property, write};
use crate::{Error, Result};

const INTERVAL: Duration = Duration::from_secs(1);

/// While it lives, the process gates the runs of a store from memory. To drop it flushes what is left.
pub struct GateBuffer {
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

impl GateBuffer {
    pub(in crate::clickhouse) fn start(
        database: Arc<Database>,
        slot: &OnceLock<Arc<Live>>,
        folder: Option<&Path>,
        on_flush: impl Fn() + Send + 'static,
    ) -> Result<Self> {
        let opened = match folder {
            Some(folder) => Spool::open(folder, identity(&database)?),
            None => Err(Error::Refused("there is no home folder".to_owned())),
        };
        let spool = opened.or_else(|error| {
            tracing::warn!(
                "the gate's spool is in memory, so a crash loses its last second: {error}"
            );
            Spool::in_memory()
        })?;
        let live = slot.get_or_init(|| Arc::new(Live::new(spool))).clone();
        let listener = live.clone();
        database.listen(Box::new(move |rows| listener.cache().absorb(rows)));
        let (stop, stopped) = mpsc::channel();
        let work = move || {
            let mut goes_on = true;
            while goes_on {
                goes_on = stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout);
                if live.is_lagging() {
                    // Halted runs make no more polls, and their resumes must still be seen.
                    let _ = live.poll(&database);
                }
                live.save_memories(&database);
                if live.flush(&database) {
                    on_flush();
                }
                live.cache().forget_idle();
                live.forget_memos();
            }
        };
        let thread = std::thread::Builder::new().name("gate-flush".to_owned()).spawn(work);
        Ok(Self { thread: Some((stop, thread.map_err(|it| Error::Refused(it.to_string()))?)) })
    }
}

/// What a store's spools are named by, however its address is spelt: when a daemon first started on it.
fn identity(database: &Database) -> Result<Digest> {
    const STARTS: &str = ".starts";
    let first =
        || document::under(database, STARTS, "").map(|all| all.into_iter().map(|it| it.key).min());
    if first()?.is_none() {
        document::put(database, vec![(STARTS, &now_us().to_string(), vec![0])])?;
    }
    Ok(Digest::of(first()?.unwrap_or_default()))
}

impl Drop for GateBuffer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Live {
    /// Flushes now, unless flushes are failing. A query must not wait for a quorum that is not there.
    pub fn flush_for_query(&self, database: &Database) {
        if !self.is_failing.load(Ordering::Relaxed) {
            self.flush(database);
        }
    }

    /// Stores the rules' memories, from which another daemon goes on after a failover.
    fn save_memories(&self, database: &Database) {
        let rows = self.cache().take_unsaved();
        let roots = Vec::from_iter(rows.iter().map(property::Property::session));
        if let Err(error) = database.insert_properties(rows) {
            tracing::debug!("cannot store the gate's memory: {error}");
            roots.iter().for_each(|root| self.cache().note_unsaved(root));
        }
    }

    /// Empties the spool, and returns whether it held anything. After a failure, the rest stays in it.
    fn flush(&self, database: &Database) -> bool {
        let _turn = lock(&self.flushing);
        let flushed = self.empty_spool(database);
        let was_failing = self.is_failing.swap(flushed.is_err(), Ordering::Relaxed);
        match &flushed {
            Err(error) if !was_failing => {
                tracing::warn!(
                    "the gate's events wait in its spool until they can be stored: {error}"
                );
            }
            Ok(_) if was_failing => tracing::info!("the gate's events have been stored"),
            _ => {}
        }
        flushed.unwrap_or(false)
    }

    fn empty_spool(&self, database: &Database) -> Result<bool> {
        loop {
            let front = lock(&self.spool).front()?;
            if front.last == 0 {
                return Ok(false);
            }
            let (batches, decisions) = front.decode()?;
            database.insert(&decisions)?;
            write::batches(database, &batches)?;
            lock(&self.spool).remove_through(front.last)?;
            if front.is_all {
                return Ok(true);
            }
        }
    }
}

//! Stores batches durably. Requests that wait together are committed together.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use driftgate_api::writes::Batches;
use driftgate_api::{Api, Caller, Sender};
use driftgate_model::batch::Batch;

use crate::body::Claim;
use crate::health::Health;
use crate::pool::Pool;
use crate::refusal::{Kind, Refusal};
use crate::summarizer::Summarizer;

/// Commits batches to the store. Its pool must have exactly one thread.
#[derive(Clone)]
pub(crate) struct Writer {
    pool: Pool,
    /// The writes that are waiting for a commit. The references are weak, so a refused or abandoned write drops out.
    waiting: Arc<Mutex<Vec<Weak<Write>>>>,
    summarizer: Summarizer,
    health: Arc<Health>,
}

struct Write {
    batches: Mutex<Vec<Batch>>,
    sender: Sender,
    outcome: OnceLock<Result<(), Refusal>>,
    /// The batches' share of the memory budget. It is held until they are dropped, even if their sender has stopped
    /// waiting.
    _claim: Claim,
}

impl Writer {
    pub fn new(pool: Pool, summarizer: Summarizer, health: Arc<Health>) -> Self {
        Self { pool, waiting: Arc::default(), summarizer, health }
    }

    /// Returns `Ok` only once the batches are on disk. After an error they may still get there, which
    /// does no harm, as storing them again adds nothing.
    pub async fn store(
        &self,
        batches: Vec<Batch>,
        sender: Sender,
        claim: Claim,
    ) -> Result<(), Refusal> {
        let write = Arc::new(Write {
            batches: Mutex::new(batches),
            sender,
            outcome: OnceLock::new(),
            _claim: claim,
        });
        {
            let mut waiting = lock(&self.waiting);
            waiting.retain(|other| other.strong_count() > 0);
            waiting.push(Arc::downgrade(&write));
        }
        let writer = self.clone();
        let commit = move |api: &mut dyn Api| {
            if write.outcome.get().is_none() {
                writer.commit_waiting(api);
            }
            // A write has no outcome only if the commit that included it panicked.
            write
                .outcome
                .get()
                .cloned()
                .unwrap_or(Err(Kind::Unavailable.because("the write failed; try again")))
        };
        self.pool.run(Caller::default(), commit).await
    }

    fn commit_waiting(&self, api: &mut dyn Api) {
        let writes: Vec<Arc<Write>> =
            lock(&self.waiting).drain(..).filter_map(|it| it.upgrade()).collect();
        for same in writes.chunk_by(|a, b| a.sender == b.sender) {
            let batches = same.iter().flat_map(|write| std::mem::take(&mut *lock(&write.batches)));
            api.act_for(same[0].sender.into());
            let outcome = api.write(Batches(batches.collect())).map_err(Refusal::from);
            self.health.wrote(outcome.as_ref().err());
            for write in same {
                let _ = write.outcome.set(outcome.clone());
            }
        }
        self.summarizer.data_changed();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

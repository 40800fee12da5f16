//! The one thread that reads the store. It answers queries, and between them keeps metrics current.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use driftgate_engine::Engine;
use tokio::sync::oneshot;

use crate::refusal::{Kind, Refusal};

const MAX_WAITING: usize = 32;
/// Summaries are rebuilt whole, so that waits for a pause in the data, but not for ever.
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(30);

type Job = Box<dyn FnOnce(&mut Engine) + Send>;

#[derive(Clone)]
pub(crate) struct Analyst {
    jobs: SyncSender<Job>,
    changed: Arc<AtomicBool>,
}

impl Analyst {
    pub fn start(engine: Engine) -> io::Result<Self> {
        let (sender, jobs) = mpsc::sync_channel(MAX_WAITING);
        let changed = Arc::new(AtomicBool::new(true));
        let analyst = Self { jobs: sender, changed: changed.clone() };
        crate::spawn("analyst", move || run(engine, &jobs, &changed))?;
        Ok(analyst)
    }

    pub fn data_changed(&self) {
        if !self.changed.swap(true, Ordering::SeqCst) {
            // An empty job wakes the thread. If the queue is full, it is awake.
            let _ = self.jobs.try_send(Box::new(|_| {}));
        }
    }

    pub async fn ask<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Engine) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.submit(query)?.await.map_err(|_| failed())?
    }

    /// For threads outside the async runtime.
    pub fn ask_and_wait<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Engine) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.submit(query)?.blocking_recv().map_err(|_| failed())?
    }

    fn submit<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Result<oneshot::Receiver<T>, Refusal> {
        let (reply, answer) = oneshot::channel();
        let job = move |engine: &mut Engine| {
            if !reply.is_closed() {
                let _ = reply.send(query(engine));
            }
        };
        self.jobs
            .try_send(Box::new(job))
            .map_err(|_| Kind::Unavailable.because("too many queries are waiting; try again"))?;
        Ok(answer)
    }
}

fn failed() -> Refusal {
    Kind::Unavailable.because("the query failed; the daemon's log says why")
}

/// With nothing new and nothing asked, it sleeps without a timer.
fn run(mut engine: Engine, jobs: &Receiver<Job>, changed: &AtomicBool) {
    let mut run_job = |job: Job| drop(catch_unwind(AssertUnwindSafe(|| job(&mut engine))));
    // Since when the summaries have been behind, and when to look next whether the data has paused.
    let mut behind: Option<(Instant, Instant)> = None;
    loop {
        if behind.is_none() && changed.swap(false, Ordering::SeqCst) {
            behind = Some((Instant::now(), Instant::now() + PAUSE));
        }
        let job = match behind {
            Some((_, look)) => jobs.recv_timeout(look.saturating_duration_since(Instant::now())),
            None => jobs.recv().map_err(RecvTimeoutError::from),
        };
        match (job, behind) {
            (Ok(job), _) => run_job(job),
            (Err(RecvTimeoutError::Disconnected), _) => return,
            (Err(_), Some((since, _)))
                if changed.swap(false, Ordering::SeqCst) && since.elapsed() < LONGEST_DELAY =>
            {
                behind = Some((since, Instant::now() + PAUSE));
            }
            (Err(_), _) => {
                behind = None;
                run_job(Box::new(|engine| {
                    engine.refresh().unwrap_or_else(|error| {
                        tracing::warn!("cannot update the metrics: {error}")
                    })
                }));
            }
        }
    }
}
